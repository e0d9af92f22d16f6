package refgraph_test

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"kld/internal/kl/config/refgraph"
	"kld/internal/testkit/must"
)

const levels = 3

// Keys that look like the marks inside a Keys are among them.
var someKeys = []string{"", "=", "a"}

// drawKeys returns some keys, and the same by level.
func drawKeys(t *rapid.T) (refgraph.Keys, map[int]string) {
	byLevel := rapid.MapOf(rapid.IntRange(0, levels-1), rapid.SampledFrom(someKeys)).Draw(t, "keys")

	var keys refgraph.Keys
	for level := range levels {
		if key, hasKey := byLevel[level]; hasKey {
			keys = keys.With(level, key)
		}
	}
	return keys, byLevel
}

func TestKeysBehaveLikeAMapFromLevels(t *testing.T) {
	must.Always(t, func(t *rapid.T) {
		these, theseByLevel := drawKeys(t)
		those, thoseByLevel := drawKeys(t)

		covers, overlaps := true, true
		for level, key := range theseByLevel {
			other, hasKey := thoseByLevel[level]
			covers = covers && hasKey && other == key
			overlaps = overlaps && (!hasKey || other == key)
		}
		must.Equal(t, these.Covers(those), covers)
		must.Equal(t, these.Overlaps(those), overlaps)
		must.Equal(t, these == those, fmt.Sprint(theseByLevel) == fmt.Sprint(thoseByLevel))

		// What is cut off must leave no trace, since Keys are compared with ==.
		var above refgraph.Keys
		for level := range levels {
			must.Equal(t, these.Above(level), above)

			key, hasKey := these.At(level)
			wantKey, wantHasKey := theseByLevel[level]
			must.Equal(t, key, wantKey)
			must.Equal(t, hasKey, wantHasKey)
			if hasKey {
				above = above.With(level, key)
			}
		}
	})
}
