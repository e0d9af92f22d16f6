package cut

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/config/values"
	"kld/internal/kl/plan/planfile"
	"kld/internal/kl/plan/scope"
	"kld/internal/reason"
)

// FileUse is what a scope asks of the mirror.
type FileUse struct {
	// Paths are what the binary may read through the mirror, unless it may read any path.
	Paths   []string
	AnyPath bool
	// ReadRealFiles are the items that must go past the mirror, since it holds cut files in place of what they read.
	ReadRealFiles map[*config.Item]bool

	// Hazard is set if the binary would get another value in the mirror, whatever the cut does.
	Hazard *reason.Reason
	// ProviderHazard is set if a provider would, should it run there.
	ProviderHazard *reason.Reason

	reads []values.FileRead
}

// FilesUsedBy finds out how a scope reads the file system.
func FilesUsedBy(planned *scope.Scope, evaluator *values.Evaluator) FileUse {
	finder := &useFinder{root: evaluator.Dirs.Root, use: FileUse{ReadRealFiles: map[*config.Item]bool{}}}
	for _, name := range evaluator.Graph.Root.Source.NamesInCut() {
		finder.cutFiles = append(finder.cutFiles, path.Join(finder.root, name))
	}

	sources := map[*config.Source]bool{}
	for _, module := range planned.Modules()[1:] {
		if !sources[module.Source] {
			sources[module.Source] = true
			for _, name := range module.Source.NamesInCut() {
				finder.cutFiles = append(finder.cutFiles, path.Join(finder.root, planfile.CutDir(0), name))
			}
		}
	}

	for _, node := range planned.Nodes() {
		finder.noteNode(node, evaluator)
	}

	slices.Sort(finder.use.Paths)
	finder.use.Paths = slices.Compact(finder.use.Paths)
	return finder.use
}

type useFinder struct {
	root string
	// cutFiles are the files that the mirror may have and the real directory may not, or the other way round.
	cutFiles []string
	use      FileUse
}

func (f *useFinder) noteNode(node *refgraph.Node, evaluator *values.Evaluator) {
	// The backends of the built-in provider run inside the binary, and read files of their own choosing.
	if node.Is(config.Resource) && node.Decl.Pieces[0].Labels[0] == "terraform_remote_state" || node.Is(config.Check) {
		f.use.AnyPath = true
	}

	if evaluator.Working != f.root {
		for _, item := range slices.Concat(node.Items(), []*config.Item{node.Argument}) {
			if item != nil && item.Uses.Any(config.UsesAbspath) {
				f.fail(item, "abspath is used in a directory that was entered through a symbolic link", "run `cd -P .` first")
			}
		}
	}

	for _, reader := range evaluator.ReadersIn(node) {
		if reader.InTemplates.Any(config.UsesAbspath) {
			f.fail(reader.Item, "a template calls abspath", "call abspath outside the template, and pass its result in")
		}

		f.use.reads = append(f.use.reads, reader.Files...)
		for _, read := range reader.Files {
			if read.ByProvider() {
				f.noteProviderRead(reader.Item, read)
			} else {
				f.noteRead(reader.Item, read)
			}
		}
		f.checkPatterns(reader)
	}
}

func (f *useFinder) noteProviderRead(item *config.Item, read values.FileRead) {
	holdsRoot := read.MayBeDir && strings.HasPrefix(f.root+"/", strings.TrimSuffix(read.Path, "/")+"/")
	if f.isRootConfig(read.Path) || holdsRoot {
		hazard := hazardAt(item, "a provider is given the root module's own files, which a slice cuts",
			"keep what it reads in a subdirectory, or let kl's provider host run")
		f.use.ProviderHazard = cmp.Or(f.use.ProviderHazard, hazard)
	}
}

func (f *useFinder) noteRead(item *config.Item, read values.FileRead) {
	seesCut := f.isRootConfig(read.Path) || read.IsPattern() && read.Known() && slices.ContainsFunc(f.cutFiles, read.MayRead)

	switch {
	case seesCut && read.InTemplate:
		f.fail(item, "a template reads the root module's own files, which a slice cuts", "read them outside the template, and pass them in")
	case seesCut:
		f.use.ReadRealFiles[item] = true
	case !read.Known():
		// If it is a template, it may read further files.
		f.use.ReadRealFiles[item] = true
		f.use.AnyPath = f.use.AnyPath || read.InTemplate || read.Function == "templatefile"
	case read.IsPattern():
		base, _ := doublestar.SplitPattern(read.Path)
		f.use.Paths = append(f.use.Paths, base)
	default:
		f.use.Paths = append(f.use.Paths, read.Path)
	}
}

// checkPatterns catches a fileset that would go past the mirror by a path which is a pattern itself.
func (f *useFinder) checkPatterns(reader values.Reader) {
	hasPattern := slices.ContainsFunc(reader.Files, func(read values.FileRead) bool { return read.IsPattern() && !read.InTemplate })
	if hasPattern && f.use.ReadRealFiles[reader.Item] && values.HasGlobSpecials(f.root) {
		f.fail(reader.Item, "fileset may match the root module's own files, and the path of that directory holds brackets or wildcards",
			"give fileset a subdirectory, or rename the checkout")
	}
}

func (f *useFinder) isRootConfig(file string) bool {
	return path.Dir(file) == f.root && config.IsConfigFile(file)
}

func (f *useFinder) fail(item *config.Item, message, remedy string) {
	if f.use.Hazard == nil {
		f.use.Hazard = hazardAt(item, message, remedy)
	}
}

func hazardAt(item *config.Item, message, remedy string) *reason.Reason {
	file, line := item.Position()
	return &reason.Reason{Code: reason.PathSensitive, Message: message, File: file, Line: line, Remedy: remedy}
}
