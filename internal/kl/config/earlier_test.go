package config

import (
	"strings"
	"testing"

	"kld/internal/testkit/must"
)

func TestLineEndsAreAnEditOnlyToAHeredoc(t *testing.T) {
	const text = "locals {\n  list = [\n    1,\n  ]\n  script = <<END\necho\nEND\n}\n"
	earlier, unchanged := ParseEarlier("a.tf", []byte(strings.ReplaceAll(text, "\n", "\r\n"))), map[string]bool{}
	for _, decl := range must.Get(Declarations("a.tf", []byte(text)))(t) {
		unchanged[decl.Name] = earlier.Had(decl.Pieces[0])
	}
	must.Equal(t, unchanged, map[string]bool{"list": true, "script": false})
}
