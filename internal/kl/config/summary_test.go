package config

import (
	"bytes"
	"encoding/gob"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"kld/internal/reason"
	"kld/internal/testkit/must"
)

func TestWhatOnlyTheBinaryCanRead(t *testing.T) {
	for text, want := range map[string]problem{
		"\n\nlocals {":                    {Code: reason.ConfigUnreadable, Line: 3},
		"{\n\"locals\": ,}":               {Code: reason.ConfigUnreadable, Line: 2},
		"\xff\xfel\x00":                   {Code: reason.ConfigUnreadable, Line: 1},
		"\nnovelty {}":                    {Code: reason.UnknownConstruct, Line: 2},
		`resource "only_a_type" {}`:       {Code: reason.UnknownConstruct, Line: 1},
		"terraform {\n novelty = 1\n}":    {Code: reason.UnknownConstruct, Line: 2},
		"moved { from = t.a }":            {Code: reason.UnknownConstruct, Line: 1},
		"module \"m\" {\n _ { a = 1 }\n}": {Code: reason.UnknownConstruct, Line: 2},
		"resource \"t\" \"a\" {\n lifecycle { create_before_destroy = var.a }\n}": {Code: reason.UnknownConstruct, Line: 2},
	} {
		t.Run(text, func(t *testing.T) {
			found := summarise([]byte(text), format{JSON: strings.HasPrefix(text, "{")}).Problem
			if found == nil {
				t.Fatal("kl takes it for readable")
			}
			must.Equal(t, problem{Code: found.Code, Line: found.Line}, want)
		})
	}
}

// FuzzSummarise checks that any text gives a problem or a summary. A summary
// survives the cache, and each of its items can be parsed again on its own.
func FuzzSummarise(f *testing.F) {
	for _, path := range must.Get(filepath.Glob("../../../testdata/scenarios/*.txtar"))(f) {
		for _, file := range must.Get(txtar.ParseFile(path))(f).Files {
			if IsConfigFile(file.Name) || IsVarFile(file.Name) {
				f.Add(file.Data, strings.HasSuffix(file.Name, ".json"), IsVarFile(file.Name))
			}
		}
	}
	f.Add([]byte(`[{"check": {"c": {"data": {"t": {"d": {"provider": "t.a"}}}}}, "import": [{"to": "t.a[each.key]"}]}]`), true, false)
	f.Add([]byte("\xef\xbb\xbfa = <<-E\r\n  b\r\n  E\r\n"), false, true)

	f.Fuzz(func(t *testing.T, text []byte, isJSON, isVarFile bool) {
		made := summarise(text, format{JSON: isJSON, Values: isVarFile})
		if made.Problem != nil && len(made.Pieces) > 0 {
			t.Fatal("a text with a problem has pieces")
		}

		var entry bytes.Buffer
		var cached *summary
		must.OK(t, gob.NewEncoder(&entry).Encode(made))
		must.OK(t, gob.NewDecoder(&entry).Decode(&cached))
		must.Equal(t, cached, made)

		file := newFile("main.tf", made)
		file.text = text
		for _, piece := range file.Pieces {
			must.Equal(t, piece.Line, lineAt(text, piece.Removal.Start))
			for _, item := range piece.Items {
				must.Get(item.Expressions())(t)
				must.Equal(t, item.parsed.removal().Span, item.Span)
			}
		}
	})
}
