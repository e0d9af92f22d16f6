package config

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"kld/internal/testkit/must"
)

func sourceOf(name string, text []byte) (*Source, error) {
	file, err := parseFile(name, text)
	if err != nil {
		return nil, err
	}
	return assemble(&Source{Dir: "modules/m", Files: []*File{file}})
}

func TestReferences(t *testing.T) {
	source := must.Get(sourceOf("main.tf", []byte(`resource "t" "n" {
  provider = p.alias[var.key]
  a        = [module.m.out, module.m[0].out, module.m[*].out, module.m[each.key].out, data.d.e.f, resource.r.s, self.id]
  b        = [for local in var.list : local.shadowed]
  dynamic "rule" {
    for_each = rule.outer
    content { v = "${rule.value}${provider::p::f(local.x)}" }
  }
  depends_on = ["t.quoted"]
  lifecycle { ignore_changes = [tags.name] }
}`)))(t)
	var got []string
	for _, item := range source.Decls[0].Items {
		for _, ref := range item.Refs {
			got = append(got, strings.TrimSuffix(ref.Symbol.String()+">"+ref.Output, ">"))
		}
		for _, provider := range item.Functions {
			got = append(got, "::"+provider.Name)
		}
	}
	must.Equal(t, got, strings.Fields("var.key module.m>out module.m>out module.m module.m data.d.e r.s var.list rule.outer local.x ::p t.quoted"))
	must.Equal(t, source.Decls[0].Provider, ProviderRef{"p", "alias"})
}

// FuzzCut keeps a random set of declarations. The cut must parse, and hold exactly those on their original lines.
func FuzzCut(f *testing.F) {
	for _, path := range must.Get(filepath.Glob("../../testdata/scenarios/*.txtar"))(f) {
		for _, file := range must.Get(txtar.ParseFile(path))(f).Files {
			if IsConfigFile(file.Name) {
				f.Add(file.Data, strings.HasSuffix(file.Name, ".json"), uint64(0b0101))
			}
		}
	}
	f.Add([]byte(`[{"locals": [{"a": 1, "b": "${file(path.module)}"}, {"c": 3}], "provider": {"p": [{}, {"alias": "x"}]}, "module": {"m": {"source": "./m", "a": 1}}}]`), true, uint64(0b110010))
	f.Fuzz(func(t *testing.T, text []byte, isJSON bool, kept uint64) {
		name := map[bool]string{false: "main.tf", true: "main.tf.json"}[isJSON]
		source, err := sourceOf(name, text)
		if err != nil {
			return
		}
		keeps := func(d *Decl) bool { return d.Kind == Settings || kept>>(d.Index%64)&1 == 1 }
		cut := source.Cut(Cut{Keeps: keeps, KeepsArgument: func(_ *Decl, name string) bool { return MetaArgument(name) },
			Relocation: Relocation{Dirs: Dirs{Root: "/root"}, Mirror: "/scratch"}})[name]
		if cut == nil {
			return
		}
		after, err := sourceOf(name, cut)
		if err != nil {
			t.Fatalf("%v in\n%s", err, cut)
		}
		type place struct {
			symbol string
			line   int
		}
		places := func(s *Source, wanted func(*Decl) bool) (found []place) {
			for _, piece := range s.Files[0].Pieces {
				if wanted(piece.Decl) {
					found = append(found, place{piece.Decl.Symbol.String(), piece.Line})
				}
			}
			return found
		}
		must.Equal(t, places(after, func(*Decl) bool { return true }), places(source, keeps))
		must.Equal(t, bytes.Count(cut, []byte("\n")), bytes.Count(text, []byte("\n")))
	})
}
