package values

import (
	"testing"

	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"

	"kld/internal/testkit/must"
)

func TestListShortcutChangesNoResult(t *testing.T) {
	elements := []cty.Value{
		cty.StringVal("a"), cty.StringVal("b"), cty.NumberIntVal(1), cty.NullVal(cty.String), cty.NullVal(cty.DynamicPseudoType),
		cty.UnknownVal(cty.String), cty.DynamicVal, cty.StringVal("secret").Mark("sensitive"),
		cty.ObjectVal(map[string]cty.Value{"name": cty.StringVal("a")}),
	}

	must.Always(t, func(t *rapid.T) {
		tuple := []cty.Value{cty.TupleVal(rapid.SliceOfN(rapid.SampledFrom(elements), 0, 3).Draw(t, "elements"))}
		library := fromLibrary(shared[rapid.SampledFrom([]string{"tolist", "toset"}).Draw(t, "function")])

		want, wantErr := library(tuple)
		got, gotErr := onList(library)(tuple)
		if (gotErr == nil) != (wantErr == nil) || gotErr == nil && !got.RawEquals(want) {
			t.Fatalf("got %#v (%v), want %#v (%v)", got, gotErr, want, wantErr)
		}
	})
}
