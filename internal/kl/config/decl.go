package config

import (
	"cmp"
	"slices"
	"strings"

	"kld/internal/reason"
	"kld/pkg/addr"
)

// assemble merges the pieces of a source's files into declarations, override files last.
func assemble(s *Source) (*Source, error) {
	s.bySymbol, s.providerSources = map[addr.Symbol]*Decl{}, map[string]string{}
	for _, overrides := range []bool{false, true} {
		for _, file := range s.Files {
			if file.Override != overrides {
				continue
			}
			for _, piece := range file.Pieces {
				if err := s.add(piece); err != nil {
					return s, err
				}
			}
		}
	}
	return s, nil
}

func (s *Source) add(piece *Piece) error {
	// A second piece outside an override file is an error, which the binary reports since both are kept.
	if earlier := s.bySymbol[piece.Decl.Symbol]; earlier != nil {
		piece.Decl, earlier.Pieces = earlier, append(earlier.Pieces, piece)
	} else {
		piece.Decl.Index, s.Decls = len(s.Decls), append(s.Decls, piece.Decl)
		if piece.Decl.Symbol != (addr.Symbol{}) {
			s.bySymbol[piece.Decl.Symbol] = piece.Decl
		}
		if piece.Decl.Kind == Provider {
			s.Providers = append(s.Providers, piece.Decl)
		}
	}
	d, children := piece.Decl, []element{piece.element}
	if d.Kind != Local {
		children = piece.element.children()
	}
	for _, child := range children {
		item := &Item{Name: child.name(), element: child, piece: piece}
		if labels := child.labels(); item.Name == "dynamic" && len(labels) == 1 {
			item.Name = labels[0]
		}
		if err := s.read(d, item); err != nil {
			return err
		}
		piece.items = append(piece.items, item)
	}
	if piece.File.Override {
		// A lifecycle block merges argument by argument, and an empty depends_on changes nothing. Anything else is replaced.
		d.Items = slices.DeleteFunc(d.Items, func(old *Item) bool {
			return old.Name != "lifecycle" && old.Name != "dynamic" && slices.ContainsFunc(piece.items, func(item *Item) bool {
				return item.Name == old.Name && (item.Name != "depends_on" || len(item.Refs) > 0)
			})
		})
	}
	d.Items = append(d.Items, piece.items...)
	if needsFrom, needsTo := d.Kind == Moved || d.Kind == Removed, d.Kind == Moved || d.Kind == Import; needsFrom && d.From == (addr.Target{}) || needsTo && d.To == (addr.Target{}) {
		return piece.File.problem(reason.UnknownConstruct, piece.element.removal().start, fixTheFile, "kl cannot read the addresses of this %s block", piece.element.name())
	}
	return nil
}

// read notes the references of an item, and what it says about its declaration.
func (s *Source) read(d *Decl, item *Item) error {
	e := item.element
	is := func(name string, kinds ...Kind) bool { return item.Name == name && slices.Contains(kinds, d.Kind) }
	switch {
	case d.Kind == Settings:
		return s.readSetting(item)
	case is("depends_on", Resource, Call, Output):
		item.noteStatic(e.static()...)
	case is("provider", Resource, Import, Action):
		for _, syntax := range e.static() {
			d.Provider = item.providerRef(syntax)
		}
	case is("providers", Call):
		for i, pair := range e.pairs() {
			if i == 0 {
				d.Passed = map[ProviderRef]ProviderRef{}
			}
			d.Passed[item.providerRef(pair[0])] = item.providerRef(pair[1])
		}
	case is("_", Call):
		return item.piece.File.problem(reason.UnknownConstruct, e.removal().start, "rename the variable, and pass it as an ordinary argument", "kl does not follow the arguments of an escaping block")
	case is("from", Moved, Removed):
		d.From = item.target()
	case is("to", Moved, Import):
		d.To = item.target()
	case is("lifecycle", Resource):
		return d.readLifecycle(item)
	case is("data", Check):
		s.readScopedData(d, item)
	case is("type", Variable), is("default", Variable), is("description", Variable, Output):
	default:
		e.expressions(item.note)
		switch {
		case is("source", Call):
			d.ModuleSource = textOf(e.constant())
		case is("ephemeral", Variable):
			d.Ephemeral = textOf(e.constant()) == "true"
		case is("validation", Variable), is("precondition", Output), is("assert", Check):
			d.Conditions = true
		}
	}
	return nil
}

func (d *Decl) readLifecycle(item *Item) error {
	for _, child := range item.element.children() {
		switch child.name() {
		case "ignore_changes":
		case "replace_triggered_by":
			item.noteStatic(child.static()...)
		case "create_before_destroy":
			value := textOf(child.constant())
			if value != "true" && value != "false" {
				return item.piece.File.problem(reason.UnknownConstruct, child.removal().start, "write true or false", "create_before_destroy is not a constant")
			}
			d.CreateBeforeDestroy = value == "true"
		default:
			d.Conditions = d.Conditions || strings.HasSuffix(child.name(), "condition")
			child.expressions(item.note)
			for _, inner := range child.children() {
				if inner.name() == "actions" {
					item.noteStatic(inner.static()...)
				}
			}
		}
	}
	return nil
}

func (s *Source) readScopedData(check *Decl, item *Item) {
	item.element.expressions(item.note)
	for _, block := range item.element.blocks(2) {
		check.addBlock(block)
		s.bySymbol[check.Blocks[len(check.Blocks)-1].Symbol()] = check
		for _, child := range block.children() {
			for _, syntax := range child.static() {
				switch child.name() {
				case "provider":
					check.Provider = item.providerRef(syntax)
				case "depends_on":
					item.noteStatic(syntax)
				}
			}
		}
	}
}

func (s *Source) readSetting(item *Item) error {
	file, at := item.piece.File, item.element.removal().start
	switch item.Name {
	case "required_providers":
		for _, entry := range item.element.children() {
			file.Requires[entry.name()] += file.textOf(entry)
			s.providerSources[entry.name()] = textOf(entry.field("source"))
		}
	case "encryption":
		s.Encryption = file.problem(reason.Encryption, at, "encrypt the database's storage instead, to get slices", "the configuration encrypts its state or plans, so kld cannot see inside them")
	case "backend":
		var backend Item
		item.element.expressions(backend.note)
		item.piece.Decl.BackendRefs = append(item.piece.Decl.BackendRefs, backend.Refs...)
	case "required_version", "cloud", "provider_meta", "experiments", "language", "edition", "compatible_with":
	default:
		return file.problem(reason.UnknownConstruct, at, upgradeKl, "kl does not know the setting %q", item.Name)
	}
	return nil
}

// ProviderID identifies a provider configuration across modules, which may each have their own name for it.
type ProviderID struct {
	Source, Alias string
}

// ProviderID resolves a module's own name for a provider configuration.
func (s *Source) ProviderID(ref ProviderRef) ProviderID {
	return NewProviderID(cmp.Or(s.providerSources[ref.Name], ref.Name), ref.Alias)
}

// NewProviderID drops the host of a source, since each binary has its own default.
func NewProviderID(source, alias string) ProviderID {
	parts := strings.Split(strings.ToLower(source), "/")
	if len(parts) == 1 && parts[0] == "terraform" {
		return ProviderID{"builtin/terraform", alias}
	}
	if len(parts) == 1 || parts[len(parts)-2] == "-" {
		return ProviderID{"hashicorp/" + parts[len(parts)-1], alias}
	}
	return ProviderID{strings.Join(parts[len(parts)-2:], "/"), alias}
}
