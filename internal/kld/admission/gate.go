package admission

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// A request that finds so many waiting in its lane is refused at once. Each costs some tens of kilobytes.
const (
	maxWaitingForOneState = 1000
	maxWaiting            = 4000
)

// savePatience is how long a save waits at least. The binary tries one only three times, and what it
// holds may be the only record of objects that now exist.
const savePatience = 10 * time.Minute

// Limits says what a Gate has to share out.
type Limits struct {
	// Connections is the size of the database's pool.
	Connections int
	Cores       int
	// Memory is the budget, in bytes.
	Memory int64
	// Wait is how long a request waits for a place, or for memory.
	Wait time.Duration
}

// Gate shares out places and memory. It is safe for concurrent use.
type Gate struct {
	limits Limits
	// onWait hears of each wait that has ended, with a place or without.
	onWait func(Lane, time.Duration)

	mu    sync.Mutex
	lanes map[Lane]*queue
	// held is the memory that the running tickets of the Bulk lane hold.
	held int64
	// growing lists those of them that wait for more.
	growing []*Ticket
}

// NewGate returns a Gate through which nothing has passed.
func NewGate(limits Limits, onWait func(Lane, time.Duration)) *Gate {
	g := &Gate{limits: limits, onWait: onWait, lanes: map[Lane]*queue{}}
	for lane, capacity := range capacities(limits.Connections, limits.Cores) {
		g.lanes[lane] = &queue{capacity: capacity, groups: map[groupKey]*group{}}
	}
	return g
}

// Load counts the requests in a lane.
type Load struct{ Running, Waiting int }

// Load returns the current load of a lane.
func (g *Gate) Load(lane Lane) Load {
	g.mu.Lock()
	defer g.mu.Unlock()
	return Load{Running: g.lanes[lane].running, Waiting: len(g.lanes[lane].waiting)}
}

// Held returns how much of the budget of memory is in use.
func (g *Gate) Held() int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.held
}

// The methods below need g.mu to be held.

// admit starts all the tickets that a lane has room for. When the one whose turn it is does not fit
// into the memory, nobody passes it, or small requests could keep a large one out for ever.
func (g *Gate) admit(lane Lane) {
	if lane == Bulk && !g.growAll() {
		return
	}

	for {
		t := g.lanes[lane].next()
		if t == nil || (lane == Bulk && !g.fits(t)) {
			return
		}

		g.lanes[lane].start(t)
		g.grant(t)
	}
}

// growAll gives running tickets the further memory that they wait for, and reports whether all have it.
func (g *Gate) growAll() bool {
	g.growing = slices.DeleteFunc(g.growing, func(t *Ticket) bool {
		fits := g.fits(t)
		if fits {
			g.grant(t)
		}
		return fits
	})

	// If all who hold memory wait for more, none would ever give any back. The oldest overdraws the
	// budget instead. While it lasts it is the only one that does, so twice the budget is never passed.
	if len(g.growing) > 0 && len(g.growing) == g.lanes[Bulk].running {
		oldest := slices.MinFunc(g.growing, func(a, b *Ticket) int { return cmp.Compare(a.startedAt, b.startedAt) })
		g.stopGrowing(oldest)
		g.grant(oldest)
	}

	return len(g.growing) == 0
}

func (g *Gate) stopGrowing(t *Ticket) {
	g.growing = slices.DeleteFunc(g.growing, func(other *Ticket) bool { return other == t })
}

func (g *Gate) fits(t *Ticket) bool {
	return g.held+t.wanted-t.held <= g.limits.Memory
}

// grant gives a ticket the memory that it wants, and ends its wait.
func (g *Gate) grant(t *Ticket) {
	g.held += t.wanted - t.held
	t.held = t.wanted
	close(t.granted)
}

// remove takes a ticket out of its lane, whether it runs or waits.
func (g *Gate) remove(t *Ticket) {
	lane := t.lane
	if lane == "" {
		return
	}

	g.lanes[lane].quit(t)
	g.stopGrowing(t)
	g.held -= t.held
	t.place = place{}

	g.admit(lane)
}
