package config

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// Relocation describes the mirror of the file system in which a cut is planned.
//
// The cut is planned there but applied in the real directory, and every
// expression is evaluated in both. So each rewrite below gives the plain
// run's value in the mirror, and changes nothing outside it.
type Relocation struct {
	Dirs
	// Mirror is the directory that stands for Volume, which is empty except on Windows.
	Mirror, Volume string
}

func quoted(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }

// relocate returns the edits that keep the value of an expression when its file is moved.
func (s *Source) relocate(e expression, cut Cut) []edit {
	var edits, closers []edit
	wrap := func(inner hclsyntax.Expression, before, after string) {
		at := spanOf(inner.Range())
		edits, closers = append(edits, edit{span{at.start, at.start}, before}), append(closers, edit{span{at.end, at.end}, after})
	}
	for _, traversal := range e.syntax.Variables() {
		if parts, _ := names(traversal); !cut.IsRoot && len(parts) > 1 && parts[0] == "path" && parts[1] == "module" {
			edits = append(edits, edit{spanOf(traversal[:2].SourceRange()), "(" + quoted(s.Dir) + ")"})
		}
	}
	mirror, volume := quoted(cut.Relocation.Mirror), quoted(cut.Relocation.Volume)
	visitCalls(e.syntax, func(name string, call *hclsyntax.FunctionCallExpr) {
		switch {
		case name == "abspath":
			wrap(call, "replace(", fmt.Sprintf(", %s, %s)", mirror, volume))
		case !fileFunctions[name] || len(call.Args) == 0 || call.ExpandFinal:
		case name == "fileset" || s.mentionOf(name, call, cut.Relocation.Dirs).MayBeConfigIn(cut.Relocation.Root):
			// The mirror's root holds cut files instead of the real ones, so these read from the real directory.
			wrap(call.Args[0], "[for p in [", fmt.Sprintf(`] : startswith(abspath("."), %s) ? replace(abspath(pathexpand(p)), %[1]s, %s) : p][0]`, mirror, volume))
		}
	})
	// Calls are visited from the outside in, and those that end together close from the inside out.
	slices.Reverse(closers)
	if edits = append(edits, closers...); len(edits) == 0 || e.literal == (span{}) {
		return edits
	}
	literal, _ := json.Marshal(string(applyEdits([]byte(e.text), edits))) // a string always marshals
	return []edit{{e.literal, string(literal)}}
}
