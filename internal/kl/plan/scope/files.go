package scope

import (
	"bytes"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/reason"
	"kld/pkg/addr"
)

// mention is a path that a node names.
type mention struct {
	config.Mention
	node *refgraph.Node
	item *config.Item
}

// visitItems visits a node's own items, and for a variable the caller's argument, each with the source that it is written in.
func visitItems(node *refgraph.Node, visit func(*config.Source, *config.Item)) {
	if node.Argument != nil {
		visit(node.Module.Parent.Source, node.Argument)
	}
	for _, item := range node.Decl.Items {
		if node.Opens == nil || config.MetaArgument(item.Name) {
			visit(node.Module.Source, item)
		}
	}
}

func mentionsOf(nodes []*refgraph.Node, dirs config.Dirs, withStrings bool) (found []mention) {
	known := map[*config.Item][]config.Mention{}
	for _, node := range nodes {
		visitItems(node, func(source *config.Source, item *config.Item) {
			mentions, seen := known[item]
			if !seen && (withStrings || item.ReadsFiles) {
				mentions = source.Mentions(item, dirs, withStrings)
				known[item] = mentions
			}
			for _, m := range mentions {
				found = append(found, mention{m, node, item})
			}
		})
	}
	return found
}

// templateHolds reports whether a template that a mention may name holds one of some words.
// A path that begins with something computed is looked for in the root module's directory.
func (m mention) templateHolds(dirs config.Dirs, words ...string) bool {
	if m.Function != "templatefile" {
		return false
	}
	files := []string{m.Glob()}
	if strings.HasPrefix(files[0], "*") {
		files[0] = dirs.Root + "/" + files[0]
	}
	if !m.Static() {
		files, _ = filepath.Glob(files[0]) // a path that is no pattern matches nothing
		files = slices.DeleteFunc(files, func(file string) bool { return config.IsConfigFile(file) || filepath.Ext(file) == ".md" })
	}
	return slices.ContainsFunc(files, func(file string) bool {
		text, _ := os.ReadFile(file) // the binary reports a missing template
		return slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(text, []byte(word)) })
	})
}

// fileReaders finds the nodes that read a file.
type fileReaders struct {
	dirs                 config.Dirs
	byFunction, anywhere func() []mention
	// nested are the templates that read further files, by paths that kl does not follow.
	nested func() []mention
	// assigned holds what variable files give to variables, which may be paths.
	assigned func() map[*refgraph.Node]string
}

func newFileReaders(graph *refgraph.Graph, request Request) *fileReaders {
	dirs := request.Dirs
	var nodes []*refgraph.Node
	for _, module := range graph.Modules {
		nodes = append(nodes, module.Nodes...)
	}
	r := &fileReaders{
		dirs:       dirs,
		assigned:   sync.OnceValue(func() map[*refgraph.Node]string { return request.assignedTexts(graph.Root) }),
		byFunction: sync.OnceValue(func() []mention { return mentionsOf(nodes, dirs, false) }),
		anywhere:   sync.OnceValue(func() []mention { return withLinkTargets(mentionsOf(nodes, dirs, true)) }),
	}
	r.nested = sync.OnceValue(func() []mention {
		return slices.DeleteFunc(slices.Clone(r.byFunction()), func(m mention) bool {
			return !m.templateHolds(dirs, "file(", "fileset(", "fileexists(", "filebase64", "filesha", "filemd5(")
		})
	})
	return r
}

// withLinkTargets lets an edit to a file be seen by what reads it through a symbolic link.
func withLinkTargets(mentions []mention) []mention {
	aliases := map[config.Mention][]config.Mention{}
	for _, m := range mentions {
		if _, known := aliases[m.Mention]; !known {
			aliases[m.Mention] = m.Aliases()
		}
		for _, alias := range aliases[m.Mention] {
			mentions = append(mentions, mention{alias, m.node, m.item})
		}
	}
	return mentions
}

// of errs on the side of too many, except that a configuration file counts only where a path clearly means one.
func (r *fileReaders) of(file string, isConfig bool) (nodes []*refgraph.Node) {
	absolute, mentions := path.Join(r.dirs.Root, file), r.anywhere
	if isConfig {
		mentions = r.byFunction
	} else {
		for _, m := range r.nested() {
			nodes = append(nodes, m.node)
		}
		for variable, text := range r.assigned() {
			if strings.Contains(text, path.Base(file)+`"`) {
				nodes = append(nodes, variable)
			}
		}
	}
	for _, m := range mentions() {
		if m.Matches(absolute) && (!isConfig || m.Function == "fileset" || config.IsConfigFile(m.Glob())) {
			nodes = append(nodes, m.node)
		}
	}
	return nodes
}

// PathHazard returns a reason if the scope uses paths in a way that would give other values in a scratch directory.
// linkedCwd says that the working directory was reached through a symbolic link, which abspath then shows.
func (s *Scope) PathHazard(dirs config.Dirs, linkedCwd, providersSeeRealDirectory bool) error {
	hazard := func(item *config.Item, remedy, message string) error {
		file, line := item.Position()
		return &reason.Reason{Code: reason.PathSensitive, Message: message, File: file, Line: line, Remedy: remedy}
	}
	nodes := s.Nodes()
	for _, m := range mentionsOf(nodes, dirs, true) {
		readsNow := !providersSeeRealDirectory && m.Function == "" && m.node.IsResource(addr.Data) && m.item.Name != "working_dir"
		switch {
		case m.templateHolds(dirs, "abspath("):
			return hazard(m.item, "call abspath outside the template, and pass its result in", "a template calls abspath")
		case readsNow && m.Static() && (m.MayBeConfigIn(dirs.Root) || m.Glob() == dirs.Root):
			return hazard(m.item, "keep what it reads in a subdirectory", "a data source reads the root module's own files, which a slice cuts")
		}
	}
	var err error
	for _, node := range nodes {
		visitItems(node, func(_ *config.Source, item *config.Item) {
			if linkedCwd && err == nil && item.Calls("abspath") {
				err = hazard(item, "run `cd -P .` first", "abspath is used in a directory that was entered through a symbolic link")
			}
		})
	}
	return err
}
