package cli

import "kld/internal/ui"

// listLimit is the --limit of a list that is cut short by default. Zero means no limit.
type listLimit int

// toFetch is one more than is shown, which tells whether the list goes on.
func (l listLimit) toFetch() int {
	if l <= 0 {
		return 0
	}
	return int(l) + 1
}

// cutList shortens a list that was fetched with toFetch, and says so if that leaves something out.
func cutList[T any](streams ui.Streams, items []T, limit listLimit) []T {
	if limit <= 0 || len(items) <= int(limit) {
		return items
	}

	streams.Notef("Showing only the newest %s; --limit 0 lists all.", ui.Count(int(limit)))
	return items[:limit]
}
