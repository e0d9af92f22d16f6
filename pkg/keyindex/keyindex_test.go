package keyindex_test

import (
	"testing"

	"pgregory.net/rapid"

	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/keyindex"
)

var anyKeys = rapid.SliceOfN(rapid.SampledFrom([]addr.Key{
	{}, addr.IntKey(0), addr.StringKey("0"), addr.StringKey(""), addr.StringKey(`0"].["0`),
}), 0, 3)

func hasKeysOf(pattern, keys []addr.Key) bool {
	for step, key := range pattern {
		if key.Kind() != addr.NoKey && (step >= len(keys) || keys[step] != key) {
			return false
		}
	}
	return true
}

func TestMatchingAgreesWithAScan(t *testing.T) {
	must.Always(t, func(t *rapid.T) {
		var index keyindex.Index[int]
		items := rapid.SliceOfN(anyKeys, 1, 20).Draw(t, "items")

		// Asking between additions shows that no table is out of date.
		for added := range items {
			index.Add(items[added], added)
			pattern := anyKeys.Draw(t, "pattern")

			var want []int
			for i, keys := range items[:added+1] {
				if hasKeysOf(pattern, keys) {
					want = append(want, i)
				}
			}
			must.Equal(t, index.Matching(pattern), want)
		}
	})
}
