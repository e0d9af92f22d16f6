package plan

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/config/values"
	"kld/internal/kl/engine"
	"kld/internal/reason"
)

// Analysis is a configuration with its inputs, as kl understands it.
type Analysis struct {
	Graph  *refgraph.Graph
	Values *values.Evaluator
	// VarFiles are the variable files that the binary loads, in its order.
	VarFiles []*config.VarFile
	// Locked holds the versions in the lock file. It is nil if that cannot be read.
	Locked map[string]string

	// Fallback says why the configuration cannot be sliced, if it cannot.
	Fallback *reason.Reason
	// Unreadable is set if that is because kl cannot read it. The Graph is then empty.
	Unreadable bool
}

// analyse reads the configuration, its variable files and its lock file.
func (p Planner) analyse() (*Analysis, error) {
	loader := config.Loader{
		Root:       p.Workspace.Root,
		DataDir:    p.Workspace.DataDir,
		IsOpenTofu: p.Binary.Version.Product == engine.OpenTofu,
		Cache:      config.OpenCache(),
	}

	root, unreadable, err := loader.Load()
	if err != nil {
		return nil, err
	}

	analysis := &Analysis{Graph: refgraph.Empty()}
	inputs := values.Inputs{
		Dirs:    config.Dirs{Root: filepath.ToSlash(p.Workspace.Root), Cwd: filepath.ToSlash(p.Workspace.Cwd)},
		Working: filepath.ToSlash(p.Workspace.Root),
		Given:   map[string]values.Given{},
	}
	if p.Workspace.LinkedCwd() {
		inputs.Working = inputs.Cwd
	}

	unreadableValues, err := p.readVariables(loader, analysis, inputs.Given)
	if err != nil {
		return nil, err
	}

	analysis.Fallback = cmp.Or(unreadable, unreadableValues)
	analysis.Unreadable = analysis.Fallback != nil
	if !analysis.Unreadable {
		analysis.Graph = refgraph.Build(root)
		analysis.Fallback = cmp.Or(encryptionInEnvironment(), root.Source.Encryption)
	}

	analysis.Values = values.New(analysis.Graph, inputs)
	analysis.Locked, err = readLockFile(p.Workspace.Root)
	return analysis, err
}

// readVariables fills in the value that wins for each variable. The reason, if any, says why only the binary can read a file.
func (p Planner) readVariables(loader config.Loader, into *Analysis, given map[string]values.Given) (*reason.Reason, error) {
	for _, source := range p.Invocation.Variables {
		if !source.IsFile() {
			given[source.Name] = values.Given{Text: source.Text}
			continue
		}

		file, unreadable, err := loader.LoadVarFile(source.Path)
		if err != nil {
			return nil, fmt.Errorf("a variable file cannot be read: %w", err)
		}
		if unreadable != nil {
			return unreadable, nil
		}

		into.VarFiles = append(into.VarFiles, file)
		for name, assignment := range file.Assignments {
			given[name] = values.Given{Assignment: assignment}
		}
	}
	return nil, nil
}

func encryptionInEnvironment() *reason.Reason {
	if os.Getenv("TF_ENCRYPTION") == "" {
		return nil
	}
	return &reason.Reason{
		Code:    reason.Encryption,
		Message: "TF_ENCRYPTION is set, so kld cannot see inside the state",
		Remedy:  "encrypt the database's storage instead, to get slices",
	}
}

// readLockFile returns nil for a file that does not parse, which the binary reports. A missing one locks nothing.
func readLockFile(root string) (map[string]string, error) {
	text, err := os.ReadFile(filepath.Join(root, config.LockFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}

	versions, readable := config.LockedVersions(text)
	if !readable {
		return nil, nil
	}
	return versions, nil
}

// nodes returns every declaration, in every call of its module.
func (a *Analysis) nodes() []*refgraph.Node {
	var nodes []*refgraph.Node
	for _, module := range a.Graph.Modules {
		nodes = append(nodes, module.Nodes...)
	}
	return nodes
}

// sources returns each directory of the configuration once.
func (a *Analysis) sources() []*config.Source {
	var sources []*config.Source
	seen := map[*config.Source]bool{}

	for _, module := range a.Graph.Modules {
		if !seen[module.Source] {
			seen[module.Source] = true
			sources = append(sources, module.Source)
		}
	}
	return sources
}

// links returns the configuration files that are symbolic links, by each path that they lead through or to.
func (a *Analysis) links() map[string][]string {
	links := map[string][]string{}
	for _, source := range a.sources() {
		for _, file := range source.Files {
			for _, target := range file.Targets {
				links[target] = append(links[target], file.Path)
			}
		}
	}
	return links
}

// hasEphemeralVariables is true of a configuration that kl cannot read, which may have some.
func (a *Analysis) hasEphemeralVariables() bool {
	return a.Unreadable || slices.ContainsFunc(a.Graph.Root.Nodes, func(node *refgraph.Node) bool {
		return node.Is(config.Variable) && values.IsEphemeral(node.Decl)
	})
}
