package scope

import (
	"path"
	"slices"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/pkg/addr"
)

// selectTouched covers what may have been taken out of a selected file without a trace in the state: a local,
// a variable, an output of a module. What still refers to it joins the scope, so that the binary reports it.
func (s *Scope) selectTouched(r Request) {
	files := map[string]string{}
	for _, selected := range r.Paths.List {
		if config.IsConfigFile(selected.Name) {
			files[path.Dir(selected.Name)] = selected.Name
		}
	}
	for _, module := range s.Graph.Modules {
		file := files[module.Source.Path]
		if file == "" && r.Paths.HasDir(module.Source.Path) {
			file = module.Source.Path
		}
		if file == "" || r.Destroy {
			continue
		}
		for _, ref := range module.Dangling() {
			if s.mayHaveBeenDeclared(ref.To, module) {
				s.include(ref.From, &Cause{Subject: ref.From, Relation: "refers to something that " + file + " may have declared"})
			}
		}
		if module.Call != nil {
			s.include(module.Call, &Cause{Subject: module.Call, Relation: "loads " + file})
		}
		if whole := module.Whole(); whole != nil {
			s.follow(whole, &Cause{Subject: whole, Relation: "may have lost an output in " + file}, false)
		}
	}
}

// mayHaveBeenDeclared asks the state about what looks like a resource, since other names have that form too: an iterator in JSON, a provider.
func (s *Scope) mayHaveBeenDeclared(symbol addr.Symbol, in *refgraph.Module) bool {
	call, parts := symbol.Split()
	if symbol == (addr.Symbol{}) || !call.IsRoot() || len(parts) != 2 || parts[0] == "var" || parts[0] == "local" {
		return true
	}
	return slices.Contains(s.undeclaredIn[in.Path], in.Path.Block(addr.Managed, parts[0], parts[1]))
}
