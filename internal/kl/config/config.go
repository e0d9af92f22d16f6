// Package config reads a Terraform configuration as far as slicing needs: what is declared, where,
// and what it refers to. It also writes cut copies of the files, with every line where it was.
//
// A directory of files is a Source. Each File falls into Pieces, one for each declaration that it
// writes, and each piece into Items, its arguments and nested blocks. Override files merge several
// pieces into one Decl.
//
// All of that is a summary, which is cached on disk by the file's content. No syntax tree is kept:
// an item is parsed again if someone asks for its expressions. Nothing here evaluates them.
//
// To teach kl a new block type, add it to blockTypes in summary.go, say what its arguments mean in
// facts.go, and give it its edges in refgraph.
package config

import (
	"slices"

	"kld/internal/reason"
	"kld/pkg/addr"
)

// Kind is the kind of a declaration.
type Kind uint8

// Resource covers managed, data and ephemeral resources. Call is a module block, and Settings a terraform block.
const (
	Resource Kind = iota + 1
	Local
	Variable
	Output
	Call
	Provider
	Check
	Action
	Moved
	Removed
	Import
	Settings
)

// Module is a module call, or the root, with its source.
type Module struct {
	Path     addr.Module
	Source   *Source
	Children map[string]*Module
	// Installed is how `init` installed it.
	Installed Installed
}

// Source is one directory of configuration files. Several module calls may share it.
type Source struct {
	// Dir is the value of path.module.
	Dir string
	// Path is the directory relative to the root module, with symbolic links resolved.
	Path  string
	Files []*File
	Decls []*Decl
	// Providers are the provider blocks among Decls.
	Providers []*Decl
	// Encryption is set if a terraform block encrypts states or plans.
	Encryption *reason.Reason

	bySymbol map[addr.Symbol]*Decl
	// providerSources maps local names to sources, as required_providers gives them.
	providerSources map[string]string
}

// Lookup returns the declaration of a symbol as this module writes it, or nil.
func (s *Source) Lookup(symbol addr.Symbol) *Decl { return s.bySymbol[symbol] }

// Piece is the text of a declaration in one file. Its exported fields are its summary.
type Piece struct {
	// Keyword is the type of the block, such as "data". For a local, it is "locals".
	Keyword string
	// Labels are those of the block, or the name of a local.
	Labels []string
	Line   int
	Items  []*Item
	// Removal takes the piece out of its file.
	Removal Edit

	file *File
	decl *Decl
}

// File returns the file that holds the piece.
func (p *Piece) File() *File { return p.file }

// Decl returns the declaration that the piece is a part of.
func (p *Piece) Decl() *Decl { return p.decl }

// Decl is a declaration, with its overrides merged.
type Decl struct {
	// Symbol is local to the module. It is zero for moved, removed, import and terraform blocks.
	Symbol addr.Symbol
	Name   string
	Pieces []*Piece
	// Items leaves out those that an override replaces.
	Items []*Item
	// Blocks are what the state may hold for it: a resource, or the data source of a check.
	Blocks []addr.Block
	// Provider is the configuration that it uses, or that a provider block declares.
	Provider ProviderRef
	// Index is its position in the Decls of its source.
	Index int
	Kind  Kind

	// CreateBeforeDestroy is the argument as written, not as inherited.
	CreateBeforeDestroy bool
	// Conditions is set if it has validations, assertions, preconditions or postconditions.
	Conditions bool
}

// Item returns the argument or first nested block with a name, or nil.
func (d *Decl) Item(name string) *Item {
	for _, item := range d.Items {
		if item.Name == name {
			return item
		}
	}
	return nil
}

// Constant returns the text of one of the few arguments that kl reads, such as a call's source.
// It is empty if the argument is missing or refers to anything.
func (d *Decl) Constant(name string) string {
	item := d.Item(name)
	if item == nil || item.Facts == nil {
		return ""
	}
	return item.Facts.Constant
}

// Passed returns the providers that a call hands to its module.
func (d *Decl) Passed() []PassedProvider {
	item := d.Item("providers")
	if item == nil || item.Facts == nil {
		return nil
	}
	return item.Facts.Passed
}

// From returns the address that a moved or removed block starts from, relative to its module.
func (d *Decl) From() addr.Target { return parseAddress(d.Constant("from")) }

// To returns the address that a moved or import block leads to, relative to its module.
func (d *Decl) To() addr.Target { return parseAddress(d.Constant("to")) }

// Repetition returns the count or for_each argument of a resource or call, or nil.
func (d *Decl) Repetition() *Item {
	if d.Kind != Resource && d.Kind != Call {
		return nil
	}
	if item := d.Item("for_each"); item != nil {
		return item
	}
	return d.Item("count")
}

// HasForEach reports whether the instances of a resource or call have strings for keys.
func (d *Decl) HasForEach() bool {
	repetition := d.Repetition()
	return repetition != nil && repetition.Name == "for_each"
}

// ComputesInstances reports whether an expression decides how many instances a call has.
// OpenTofu's lifecycle block can turn a call off.
func (d *Decl) ComputesInstances() bool { return d.Repetition() != nil || d.Item("lifecycle") != nil }

// ComputesSource reports whether a call's source or version refers to anything.
func (d *Decl) ComputesSource() bool {
	return slices.ContainsFunc(d.Items, func(item *Item) bool {
		return (item.Name == "source" || item.Name == "version") && len(item.Refs) > 0
	})
}

// SourceIsOverridden reports whether a call's source comes from an override file.
func (d *Decl) SourceIsOverridden() bool {
	source := d.Item("source")
	return source != nil && source.piece.file.Override
}

// MetaArgument reports whether an argument of a module call is the binary's, rather than a variable of the module.
func MetaArgument(name string) bool {
	switch name {
	case "source", "version", "count", "for_each", "depends_on", "providers", "lifecycle":
		return true
	}
	return false
}

// here stands for whichever module a symbol is written in.
var here addr.Module

// VariableSymbol returns the symbol by which a module knows one of its variables.
func VariableSymbol(name string) addr.Symbol { return here.Symbol("var", name) }

// OutputSymbol returns the symbol by which a module knows one of its outputs.
func OutputSymbol(name string) addr.Symbol { return here.Symbol("output", name) }
