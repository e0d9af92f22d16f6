package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"kld/internal/api"
	"kld/internal/kl/config"
	"kld/internal/kl/config/git"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/scope"
	"kld/internal/reason"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// Load reads the configuration into its graph.
func (p Planner) Load() (*refgraph.Graph, error) {
	config, err := config.Loader{Root: p.Workspace.Root, DataDir: p.Workspace.DataDir, IsOpenTofu: p.Binary.IsOpenTofu}.Load()
	if err != nil {
		return nil, err
	}
	return refgraph.Build(config), nil
}

func (r *run) dirs() config.Dirs {
	return config.Dirs{Root: filepath.ToSlash(r.Workspace.Root), Cwd: filepath.ToSlash(r.Workspace.Cwd)}
}

// analyse chooses the first scope.
func (r *run) analyse(ctx context.Context) error {
	var fallback error
	if r.Full {
		fallback = &reason.Reason{Code: reason.Requested, Message: "--full was given"}
	} else if os.Getenv("TF_ENCRYPTION") != "" {
		fallback = &reason.Reason{Code: reason.Encryption, Message: "TF_ENCRYPTION is set, so kld cannot see inside the state", Remedy: "encrypt the database's storage instead, to get slices"}
	}
	selected, err := r.resolveSelection(ctx)
	if err != nil {
		return err
	}
	request := scope.Request{Targets: slices.Clone(r.Targets), Dirs: r.dirs(), Destroy: r.Destroy}
	for _, instance := range r.Replace {
		request.Targets = append(request.Targets, instance.Resource.Block().Target())
	}
	edits := sync.OnceValue(func() []git.Past { return r.pastOf(ctx, selected, false) })
	go edits()
	defer edits()
	if r.graph, err = r.Load(); err != nil {
		return err
	}
	request.Paths = withLinks(selected.paths, linksIn(r.graph))
	if encryption := r.graph.Root.Source.Encryption; encryption != nil && fallback == nil {
		fallback = encryption
	}
	request.VarFiles = r.varFiles()
	request.Stored, err = r.survey(ctx, request.Paths)
	if model.HasCode(err, model.CodeOpaqueState) {
		request.Stored.Unknown = true
		fallback = cmp.Or(fallback, error(&reason.Reason{Code: reason.OpaqueState, Message: err.Error(), Remedy: "slices need a state in format 4 that is not encrypted"}))
	} else if err != nil {
		return err
	}
	request.Former, request.Earlier = r.originsIn(edits()), map[string][]byte{}
	for _, old := range edits() {
		if !old.IsLink {
			request.Earlier[r.relative(old.Path)] = old.Text
		}
	}
	if selected.base != "" {
		request.Stored.Search = sync.OnceValue(func() []model.Origin { return r.originsIn(r.pastOf(ctx, selected, true)) })
	}
	r.scope = scope.New(r.graph)
	err = r.scope.Select(request)
	if _, widens := errors.AsType[*reason.Reason](err); err != nil && !widens {
		return err
	}
	r.result.Resumes = r.scope.Resume(r.unfinished, r.Destroy)
	return cmp.Or(fallback, err)
}

// survey sends kld each module's declarations once, and gets back what the state holds beyond them.
func (r *run) survey(ctx context.Context, paths scope.Paths) (scope.Stored, error) {
	var query api.SurveyRequest
	for _, selected := range paths.List {
		if !selected.Implied || config.IsConfigFile(selected.Name) {
			query.Paths = append(query.Paths, selected.Name)
		}
	}
	// Calls of one directory can still differ, in the versions installed below them.
	known := map[string]int{}
	var describe func(*refgraph.Module) api.DeclaredModule
	describe = func(module *refgraph.Module) (declared api.DeclaredModule) {
		for _, node := range module.Nodes {
			declared.Blocks = append(declared.Blocks, node.Decl.Blocks...)
			if node.IsRootOutput() {
				query.Outputs = append(query.Outputs, node.Decl.Name)
			}
			if node.Opens == nil {
				continue
			}
			child := describe(node.Opens)
			key := node.Opens.Source.Dir
			if len(child.Calls) > 0 {
				key += fmt.Sprint(child.Calls)
			}
			if known[key] == 0 {
				known[key], query.Modules = len(query.Modules), append(query.Modules, child)
			}
			if declared.Calls == nil {
				declared.Calls = map[string]int{}
			}
			declared.Calls[node.Decl.Name] = known[key]
		}
		return declared
	}
	query.Modules = make([]api.DeclaredModule, 1)
	root := describe(r.graph.Root)
	query.Modules[0] = root
	found, err := r.State.Survey(ctx, query)
	if model.HasCode(err, model.CodeNoState) {
		err = nil
	}
	r.unfinished = found.Unfinished
	return scope.Stored{Orphans: found.Orphans, Outputs: found.OrphanOutputs, Origins: found.Origins}, err
}

// pastOf returns earlier texts of configuration files: from before the present edits, or from recent commits.
// Git is only evidence here, so when it cannot answer there is simply less of it.
func (r *run) pastOf(ctx context.Context, selected selection, committed bool) (past []git.Past) {
	isConfig := func(file string) bool { return config.IsConfigFile(filepath.Base(file)) }
	switch {
	case selected.base == "":
	case committed:
		past, _ = selected.repo.Recent(ctx, isConfig)
	default:
		past, _ = selected.repo.Before(ctx, selected.base, func(file string) bool {
			return isConfig(file) || scope.IsVarFile(file) || filepath.Base(file) == config.LockFile
		})
	}
	return past
}

// originsIn returns what earlier texts declared, in every module that their directory now serves.
func (r *run) originsIn(past []git.Past) (origins []model.Origin) {
	if len(past) == 0 {
		return nil
	}
	served := map[string][]addr.Module{}
	for _, module := range r.graph.Modules {
		served[module.Source.Path] = append(served[module.Source.Path], module.Path)
	}
	links := linksIn(r.graph)
	for _, old := range past {
		name := r.relative(old.Path)
		for _, file := range append([]string{name}, links[name]...) {
			origins = append(origins, originsInText(file, old.Text, served[path.Dir(file)])...)
		}
	}
	return origins
}

func originsInText(file string, text []byte, modules []addr.Module) (origins []model.Origin) {
	if len(modules) == 0 || !config.IsConfigFile(file) {
		return nil
	}
	decls, _ := config.Declarations(file, text) // a text that never parsed was never applied
	for _, decl := range decls {
		for _, module := range modules {
			origins = append(origins, originsOf(decl, module)...)
		}
	}
	return origins
}
