package cli

import (
	"testing"

	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/slice"
)

func TestTheKeysOfAnApplyAreNamedBriefly(t *testing.T) {
	keys := slice.Keys{
		{Of: addr.Module{}.Child("service").Target(), Keys: []string{"a", "b", "c", "d", "e"}},
		{Of: addr.Module{}.Block(addr.Managed, "t", "x").Target(), Keys: []string{"line\nbreak"}},
	}
	must.Equal(t, briefKeys(keys), `module.service["a", "b", "c" and 2 more] t.x["line\nbreak"]`)
}
