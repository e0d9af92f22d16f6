package cli

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// headroom is how much garbage kl lets pile up, unless a third of what it keeps is more.
// Most runs allocate less in all, and so never collect.
const headroom = 48 << 20

// tuneCollector sets the collector's goal now and after each collection. A fixed percentage will not do: kl keeps
// most of what it allocates, so one that is quick on a small configuration wastes hundreds of megabytes on a large one.
func tuneCollector() {
	// The runtime takes a smaller heap to be of this size.
	const smallestHeap = 4 << 20

	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	kept := max(live[0].Value.Uint64(), smallestHeap)
	debug.SetGCPercent(int(max(100*headroom/kept, 33)))

	// Nothing refers to this, so the next collection ends it. It holds a pointer, or it would share its memory with others.
	runtime.AddCleanup(new(*byte), func(struct{}) { tuneCollector() }, struct{}{})
}
