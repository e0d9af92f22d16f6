package api

import (
	"fmt"
	"slices"
	"strings"

	"kld/pkg/model"
)

// These bound, in bytes, what kld stores of a request. docs/operating.md states them.
const (
	// MaxName is for the address of a block, and the name of an output or an attribute. A state has the same limit.
	MaxName = 1000
	// MaxAddress is for an address with its keys, and for one key.
	MaxAddress = 64 << 10
	// MaxSymbol and MaxOriginFile together fit one entry of an index.
	MaxSymbol     = 1500
	MaxOriginFile = 1024
	// MaxOriginSource is for the source of a module call.
	MaxOriginSource = 4096
	// MaxWho is for the name that an apply gives for its user.
	MaxWho = 500
	// MaxScopeItem is for one file or option in the scope of an apply, and MaxScope for all of them.
	MaxScopeItem = 8 << 10
	MaxScope     = 1 << 20
	// MaxDriftPath is for one path in a finding.
	MaxDriftPath = 2000
)

// These bound the lists that kld stores.
const (
	MaxResumes    = 10_000
	MaxDriftPaths = 1000
	// MaxReads is for the inputs of one fingerprint.
	MaxReads = 250_000
)

// Shortened returns b with all that only describes the apply cut to its limit.
func (b BeginApply) Shortened() BeginApply {
	b.Who = shorten(b.Who, MaxWho)
	b.Scope = shortenList(b.Scope, MaxScopeItem, MaxScope)

	// Without its move, the history of an instance goes by the object's id.
	b.Moves = slices.DeleteFunc(slices.Clone(b.Moves), func(move model.Move) bool {
		return max(len(move.From.String()), len(move.To.String())) > MaxAddress
	})
	return b
}

// ShortenedProvenance returns what kld can store of a provenance. An origin that does not fit becomes unknown.
func ShortenedProvenance(provenance model.Provenance) model.Provenance {
	short := model.Provenance{Forget: slices.Clone(provenance.Forget)}

	for _, origin := range provenance.Origins {
		if len(origin.Symbol.String()) > MaxSymbol || len(origin.File) > MaxOriginFile {
			short.Forget = append(short.Forget, origin.Symbol)
			continue
		}

		// A source that was cut equals no real one, and so counts as changed.
		origin.Source = shorten(origin.Source, MaxOriginSource)
		short.Origins = append(short.Origins, origin)
	}
	return short
}

// ShortenedPaths returns the paths of a finding within their limits.
func ShortenedPaths(paths []string) []string {
	short := slices.Clone(paths[:min(len(paths), MaxDriftPaths)])
	for i, path := range short {
		short[i] = shorten(path, MaxDriftPath)
	}

	if len(paths) > MaxDriftPaths {
		short[MaxDriftPaths-1] = andMore(len(paths) - MaxDriftPaths + 1)
	}
	return short
}

const ellipsis = "…"

// shorten returns valid UTF-8 of at most limit bytes, which shows where it was cut.
func shorten(text string, limit int) string {
	// JSON would turn each stray byte into three.
	text = strings.ToValidUTF8(text, "?")
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

// shortenList keeps the first items that fit into total bytes, and ends with the number of the others.
func shortenList(items []string, each, total int) []string {
	room := total - len(andMore(len(items)))
	short := slices.Clone(items)

	for i, item := range items {
		short[i] = shorten(item, each)

		room -= len(short[i])
		if room < 0 {
			return append(short[:i], andMore(len(items)-i))
		}
	}
	return short
}

func andMore(count int) string { return fmt.Sprintf("and %d more", count) }
