package config

import "testing"

func TestLayoutAndCommentsDoNotCount(t *testing.T) {
	for _, pair := range [][2]string{
		{`[1,2]`, "[\n  1, # one\n  2,\n]"},
		{`{ a = 1, b = 2 }`, "{\n  a = 1 // one\n\n  b = 2\n}"},
		{"{\n  a = 1\n  b = 2\n}", "{\r\n  a = 1\r\n  b = 2\r\n}"},
		{`f(1, 2)`, "f(\n  1 /* one */,\n  2\n)"},
		{`"${var.a}"`, `"${ var.a }"`},
		{`(1 + 2)`, "(1\n+ 2)"},
	} {
		if localOf(t, pair[0]).Digest != localOf(t, pair[1]).Digest {
			t.Errorf("%q and %q have different digests", pair[0], pair[1])
		}
	}
}

func TestWhatChangesAValueCounts(t *testing.T) {
	for _, pair := range [][2]string{
		{`[var.a, -1]`, `[var.a - 1]`},
		{`[var.a, [0]]`, `[var.a[0]]`},
		{`"a b"`, `"a  b"`},
		{`"a # b"`, `"a # c"`},
		{`"1"`, `1`},
		{`"a ${var.b}"`, `"a ${~var.b}"`},
		{"<<EOT\na\nEOT", "<<EOT\na\r\nEOT"},
		{"<<EOT\n# a\nEOT", "<<EOT\n# b\nEOT"},
		{"<<EOT\n  a\nEOT", "<<-EOT\n  a\nEOT"},
		{"<<EOT\na\nEOT", "<<EOT\na\n\nEOT"},
	} {
		if localOf(t, pair[0]).Digest == localOf(t, pair[1]).Digest {
			t.Errorf("%q and %q have one digest", pair[0], pair[1])
		}
	}
}

func TestOnlySpaceBetweenTokensIsLayoutInJSON(t *testing.T) {
	digestOf := func(value string) Digest { return firstDecl(t, `{"locals": {"x": `+value+`}}`).Items[0].Digest }

	if digestOf(`["a b",1]`) != digestOf("[ \"a b\",\r\n 1 ]") {
		t.Error("space between tokens counts")
	}
	if digestOf(`["a b",1]`) == digestOf(`["ab",1]`) {
		t.Error("space in a string does not count")
	}
}
