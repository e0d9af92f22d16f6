package api

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"kld/internal/testkit/must"
)

func TestAShortenedListFitsAndCountsWhatItLacks(t *testing.T) {
	const each, total = 12, 60

	must.Always(t, func(t *rapid.T) {
		items := rapid.SliceOf(rapid.String()).Draw(t, "items")
		short := shortenList(items, each, total)

		must.Equal(t, len(strings.Join(short, "")) <= total, true)
		for _, item := range short {
			must.Equal(t, len(item) <= each && utf8.ValidString(item), true)
		}
		if len(short) < len(items) {
			must.Equal(t, short[len(short)-1], andMore(len(items)-len(short)+1))
		}
	})
}

func TestShortenedPaths(t *testing.T) {
	must.Equal(t, ShortenedPaths([]string{"tags.Name"}), []string{"tags.Name"})

	short := ShortenedPaths(slices.Repeat([]string{strings.Repeat("p", MaxDriftPath+1)}, MaxDriftPaths+5))
	must.Equal(t, len(short), MaxDriftPaths)
	must.Equal(t, len(short[0]), MaxDriftPath)
	must.Equal(t, short[MaxDriftPaths-1], "and 6 more")
}
