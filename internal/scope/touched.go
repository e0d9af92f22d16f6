package scope

import (
	"path"

	"kld/internal/tfconfig"
)

// selectTouched covers what may have been taken out of a selected file without a trace in the state: a local,
// a variable, an output of a module. What still refers to it joins the scope, so that the binary reports it.
func (s *Scope) selectTouched(r Request) {
	files := map[string]string{}
	for _, selected := range r.Paths.List {
		if tfconfig.IsConfigFile(selected.Name) {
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
		for _, node := range module.Dangling() {
			s.include(node, &Cause{Subject: node, Relation: "refers to something that " + file + " may have declared"})
		}
		if module.Call != nil {
			s.include(module.Call, &Cause{Subject: module.Call, Relation: "loads " + file})
		}
		if whole := module.Whole(); whole != nil {
			s.follow(whole, &Cause{Subject: whole, Relation: "may have lost an output in " + file}, false)
		}
	}
}
