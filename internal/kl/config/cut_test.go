package config

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"kld/internal/testkit/must"
)

// FuzzCut keeps a random set of declarations, and rewrites them in every way that a cut can.
// The cut must parse, and hold exactly those declarations on their original lines.
func FuzzCut(f *testing.F) {
	scenarios := must.Get(filepath.Glob("../../../testdata/scenarios/*.txtar"))(f)
	if len(scenarios) == 0 {
		f.Fatal("there are no scenarios to start from")
	}
	for _, path := range scenarios {
		for _, file := range must.Get(txtar.ParseFile(path))(f).Files {
			if IsConfigFile(file.Name) {
				f.Add(file.Data, strings.HasSuffix(file.Name, ".json"), uint64(0b0101))
			}
		}
	}
	f.Add([]byte(`[{"locals": [{"a": 1, "b": "${file(path.module)}"}, {"c": 3}], "provider": {"p": [{}, {"alias": "x"}]},
		"module": {"m": {"source": "./m", "for_each": "${fileset(path.module, \"*\")}"}}}]`), true, uint64(0b110010))

	f.Fuzz(func(t *testing.T, text []byte, isJSON bool, kept uint64) {
		name := "main.tf"
		if isJSON {
			name += ".json"
		}
		source := ParseText(name, text)
		source.Dir = "modules/m"

		isKept := func(decl *Decl) bool { return kept>>(decl.Index%64)&1 == 1 }
		cut := must.Get(source.Cut(cutOfEverything(source, isKept)))(t)[name]
		if cut == nil {
			return
		}

		if problem := summarise(cut, format{JSON: isJSON}).Problem; problem != nil {
			t.Fatalf("%s in\n%s", problem.Message, cut)
		}
		must.Equal(t, placesIn(ParseText(name, cut), func(*Decl) bool { return true }), placesIn(source, isKept))
		must.Equal(t, bytes.Count(cut, []byte("\n")), bytes.Count(text, []byte("\n")))
	})
}

// cutOfEverything narrows and relocates all that can be.
func cutOfEverything(source *Source, isKept func(*Decl) bool) Cut {
	cut := Cut{
		Keep: func(decl *Decl) Keep {
			if isKept(decl) {
				return Everything
			}
			return Nothing
		},
		KeepsArgument: func(_ *Decl, name string) bool { return MetaArgument(name) },
		Narrowed:      map[*Decl][]string{},
		Relocation:    Relocation{Mirror: "/scratch", ReadRealFiles: map[*Item]bool{}},
	}

	for _, decl := range source.Decls {
		if decl.CanNarrow() {
			cut.Narrowed[decl] = []string{"a", "${\"odd\"}\n"}
		}
		for _, item := range decl.Items {
			cut.Relocation.ReadRealFiles[item] = item.Uses.Any(UsesFiles)
		}
	}
	return cut
}

type place struct {
	Symbol string
	Line   int
}

func placesIn(source *Source, wanted func(*Decl) bool) (found []place) {
	for _, piece := range source.Files[0].Pieces {
		if wanted(piece.decl) {
			found = append(found, place{Symbol: piece.decl.Symbol.String(), Line: piece.Line})
		}
	}
	return found
}
