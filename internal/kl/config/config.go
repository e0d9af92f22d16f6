// Package config reads a Terraform configuration as far as slicing needs: what
// is declared, where, and what it refers to. It evaluates nothing. It also
// writes cut copies of the files, with every line where it was.
package config

import (
	"slices"

	"kld/pkg/addr"
)

// Kind is the kind of a declaration.
type Kind int

// Resource covers managed, data and ephemeral resources. Settings is a terraform block.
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
	// Encryption is the *reason.Reason for an encryption block, if there is one.
	Encryption error

	bySymbol map[addr.Symbol]*Decl
	// providerSources maps local names to sources, as required_providers gives them.
	providerSources map[string]string
}

// Lookup returns the declaration of a symbol as this module writes it, or nil.
func (s *Source) Lookup(symbol addr.Symbol) *Decl { return s.bySymbol[symbol] }

// File is one configuration file.
type File struct {
	// Path is relative to the root module, as are Targets, which a symbolic link leads through and to.
	Path     string
	Targets  []string
	Override bool
	Pieces   []*Piece
	// Requires holds the text of each entry in its required_providers, by local name.
	Requires map[string]string

	name string
	text []byte
	json bool
}

// Piece is the text of a declaration in one file. Override files add pieces.
type Piece struct {
	File *File
	Decl *Decl
	Line int

	element element
	items   []*Item
}

// Text returns the piece as it is written.
func (p *Piece) Text() string { return p.File.textOf(p.element) }

// Item is one argument or nested block of a declaration.
type Item struct {
	Name string
	Refs []Ref
	// Functions are the providers whose functions it calls.
	Functions []ProviderRef
	// ReadsFiles is set if it calls file, templatefile or one of their kin.
	ReadsFiles bool

	element element
	piece   *Piece
}

// Decl is a declaration, with its overrides merged.
type Decl struct {
	Kind Kind
	// Index is its position in the Decls of its source.
	Index int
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
	// CreateBeforeDestroy is the argument as written, not as inherited.
	CreateBeforeDestroy bool
	// Conditions is set if it has validations, assertions or pre- or postconditions.
	Conditions bool
	Ephemeral  bool

	// Passed maps the providers of a called module to the caller's.
	Passed map[ProviderRef]ProviderRef
	// ModuleSource is the source of a call, where it is constant.
	ModuleSource string

	// BackendRefs are the references of the backend blocks in a terraform block.
	BackendRefs []Ref

	// From and To are the ends of a moved, removed or import block, relative to its module.
	From, To addr.Target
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

// Repeated reports whether the number of a call's instances is computed.
func (d *Decl) Repeated() bool {
	return d.Item("count") != nil || d.Item("for_each") != nil || d.Item("lifecycle") != nil
}

// ComputesSource reports whether a call's source or version refers to anything.
func (d *Decl) ComputesSource() bool {
	return slices.ContainsFunc(d.Items, func(item *Item) bool { return (item.Name == "source" || item.Name == "version") && len(item.Refs) > 0 })
}

// SourceIsOverridden reports whether a call's source comes from an override file.
func (d *Decl) SourceIsOverridden() bool {
	source := d.Item("source")
	return source != nil && source.piece.File.Override
}

// ProviderRef names a provider configuration as one module writes it.
type ProviderRef struct {
	Name, Alias string
}

// Ref is a reference to a declaration of the same module. It may match none.
type Ref struct {
	Symbol addr.Symbol
	// Output is set for a reference to one output of a module call. Indexed says that a key came before it.
	Output  string
	Indexed bool
}

// Module is a module call, or the root, with its source.
type Module struct {
	Path     addr.Module
	Source   *Source
	Children map[string]*Module
	// Record is how `init` installed it.
	Record Record
}

var local addr.Module

// VariableSymbol returns the symbol by which a module knows one of its variables.
func VariableSymbol(name string) addr.Symbol { return local.Symbol("var", name) }

// OutputSymbol returns the symbol by which a module knows one of its outputs.
func OutputSymbol(name string) addr.Symbol { return local.Symbol("output", name) }
