package values

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
)

// FileRead is a file that an expression reads, or gives a provider to read. It need not exist.
type FileRead struct {
	// Function is the function that reads it, or "" for an argument of a provider.
	Function string
	// Path is absolute, with slashes. For fileset it is a pattern. It is empty if only the binary can tell.
	Path string
	// Suffix is then what the file's name is known to end in.
	Suffix string

	// MayBeDir says that a provider may read everything below Path. It is false for
	// an absolute path far from the checkout, such as "/", which is seldom one of this machine.
	MayBeDir bool
	// InTemplate is set if the call is written in a template.
	InTemplate bool
	// Transient is as in config.Expression.
	Transient bool
}

// Known reports whether kl can tell which file is read.
func (r FileRead) Known() bool { return r.Path != "" }

// IsPattern reports whether Path is a pattern.
func (r FileRead) IsPattern() bool { return r.Function == "fileset" }

// ByProvider reports whether a provider does the reading, and not the binary.
func (r FileRead) ByProvider() bool { return r.Function == "" }

// Aliases returns the read under each path that symbolic links give it, starting with its own.
func (r FileRead) Aliases() []FileRead {
	if !r.Known() {
		return []FileRead{r}
	}

	paths := []string{r.Path}
	if r.IsPattern() {
		base, rest := doublestar.SplitPattern(r.Path)
		if resolved, err := filepath.EvalSymlinks(base); err == nil && !HasGlobSpecials(resolved) {
			paths = append(paths, resolved+"/"+rest)
		}
	} else {
		paths = append(paths, config.WithRealDir(r.Path))
		paths = append(paths, config.LinkChain(r.Path)...)
	}

	var aliases []FileRead
	for _, other := range slices.Compact(paths) {
		r.Path = filepath.ToSlash(other)
		aliases = append(aliases, r)
	}
	return aliases
}

// MayRead reports whether the read may be of a file, given by its absolute path.
func (r FileRead) MayRead(file string) bool {
	switch {
	case !r.Known():
		return strings.HasSuffix(file, r.Suffix)
	case r.IsPattern():
		return doublestar.MatchUnvalidated(r.Path, file)
	}
	return file == r.Path || r.MayBeDir && isBelow(file, r.Path)
}

// MayReadBelow reports whether a known read may be of anything below a directory, also of what is no longer there.
func (r FileRead) MayReadBelow(dir string) bool {
	if !r.IsPattern() {
		return r.Known() && (isBelow(r.Path, dir) || r.MayRead(dir))
	}

	// The pattern can reach into the directory if some of its leading steps match that.
	for lead := r.Path; lead != path.Dir(lead); lead = path.Dir(lead) {
		isWholeName := lead == r.Path && !strings.HasSuffix(lead, "**")
		if !isWholeName && doublestar.MatchUnvalidated(lead, dir) {
			return true
		}
	}

	// Braces may hold a slash, so that the steps above were none.
	base, rest := doublestar.SplitPattern(r.Path)
	return strings.Contains(rest, "{") && isBelow(dir, base)
}

func isBelow(file, dir string) bool { return strings.HasPrefix(file, strings.TrimSuffix(dir, "/")+"/") }

// Reader is an item that reads files, under the keys for which it reads these.
type Reader struct {
	Place refgraph.Place
	Item  *config.Item
	Effects
}

// ReadersIn returns what a node reads in every instance of its module.
func (e *Evaluator) ReadersIn(node *refgraph.Node) []Reader {
	opensFiles := func(item *config.Item) bool {
		return item != nil && item.Uses.Any(config.UsesFiles|config.UsesPathArgument)
	}
	if !opensFiles(node.Argument) && (node.Decl == nil || !slices.ContainsFunc(node.Decl.Items, opensFiles)) {
		return nil
	}

	var readers []Reader
	add := func(item *config.Item, where Context, keys refgraph.Keys) {
		if opensFiles(item) {
			readers = append(readers, Reader{Place: refgraph.Place{Node: node, Keys: keys}, Item: item, Effects: where.Effects(item)})
		}
	}

	for _, instance := range e.InstancesOf(node.Module) {
		add(node.Argument, instance.Caller, instance.Keys)

		for _, item := range node.Items() {
			if !opensFiles(item) {
				continue
			}
			for _, where := range instance.ContextsOf(node, item) {
				add(item, where, where.KeysOf(node))
			}
		}
	}

	// The binaries validate an item that has no instance too, and then open the files that it names outright.
	for _, item := range slices.Concat(node.Items(), []*config.Item{node.Argument}) {
		if !opensFiles(item) || slices.ContainsFunc(readers, func(reader Reader) bool { return reader.Item == item }) {
			continue
		}

		where := Context{Instance: e.standIn(node.Module)}
		if item == node.Argument {
			where = where.Caller
		}
		effects := where.Effects(item)
		effects.Files = slices.DeleteFunc(effects.Files, func(read FileRead) bool { return !read.Known() })
		readers = append(readers, Reader{Place: refgraph.Place{Node: node}, Item: item, Effects: effects})
	}
	return readers
}

// standIn returns an instance of a module whose keys are all unknown.
func (e *Evaluator) standIn(module *refgraph.Module) *Instance {
	if module.Parent == nil {
		return e.Root
	}
	return &Instance{Module: module, Caller: Context{Instance: e.standIn(module.Parent)}, evaluator: e}
}

// ContextsOf returns each context in which one of a node's own items is evaluated.
func (i *Instance) ContextsOf(node *refgraph.Node, item *config.Item) []Context {
	if item == node.Decl.Repetition() {
		return []Context{{Instance: i}}
	}

	elements, known := i.Elements(node)
	if !known {
		return []Context{{Instance: i}}
	}

	contexts := make([]Context, len(elements))
	for index, each := range elements {
		contexts[index] = Context{Instance: i, Each: each}
	}
	return contexts
}

// KeysOf returns the keys of a node of the context's module. Each, if set, must be one of that node's elements.
func (c Context) KeysOf(node *refgraph.Node) refgraph.Keys {
	if c.Each == nil || c.Each.isCount {
		return c.Keys
	}
	return c.Keys.With(node.Module.Depth, c.Each.Key)
}
