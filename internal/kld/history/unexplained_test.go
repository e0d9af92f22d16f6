package history

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"kld/internal/attrs"
)

func TestAStepExplainsTheValuesAtAboveAndBelowItsChanges(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	path := func() attrs.Change {
		text := "a"
		for range random.IntN(4) {
			text += []string{"b", "-", ".a", ".b", "[0]", `["a.b"]`}[random.IntN(6)]
		}
		return attrs.Change{Path: text}
	}
	holds := func(outer, inner string) bool {
		return outer == inner || strings.HasPrefix(inner, outer+".") || strings.HasPrefix(inner, outer+"[")
	}

	for range 2000 {
		blamed := make([]Blamed, 12)
		for i := range blamed {
			blamed[i].Value = path()
		}
		changes := []attrs.Change{path(), path()}

		pending := newUnexplained(blamed)
		pending.explain(&Step{}, changes)

		for i, value := range blamed {
			touched := slices.ContainsFunc(changes, func(change attrs.Change) bool {
				return holds(change.Path, value.Value.Path) || holds(value.Value.Path, change.Path)
			})
			if touched != (value.Step != nil) || touched == slices.Contains(pending, &blamed[i]) {
				t.Fatalf("%s after changes to %s and %s: want explained = %v", value.Value.Path, changes[0].Path, changes[1].Path, touched)
			}
		}
	}
}
