package admission

import (
	"slices"
)

// Lane is a kind of work.
type Lane string

const (
	// Vital work is short, and something breaks if it is late: a lease's renewal, a save, a probe.
	Vital Lane = "vital"
	// Change is a small write. It spends its time waiting for its state and for the disk.
	Change Lane = "change"
	// Query is a read that takes the same short time however large the state is.
	Query Lane = "query"
	// Scan is a read that may look at many rows, though it keeps few.
	Scan Lane = "scan"
	// Bulk is work on more than Small bytes. Only this lane draws on the budget of memory.
	Bulk Lane = "bulk"
)

// Lanes lists every lane.
var Lanes = []Lane{Vital, Change, Query, Scan, Bulk}

// Small is the most memory that a request may use outside the Bulk lane.
const Small = 1 << 20

// capacity says how many requests a lane runs at once, and how many of those may be for one state.
type capacity struct{ places, share int }

// capacities divides a pool of connections. Scan and Bulk hold theirs for long, so together they
// get less than all. Vital and Change hold none while they wait for a state, so they need no limit
// for the pool's sake, and their many places let many states be waited for at once.
func capacities(connections, cores int) map[Lane]capacity {
	halved := func(places int) capacity { return capacity{places: places, share: max(1, places/2)} }

	// Queries mostly compute. More of them at once than there are cores would get little more done,
	// and would take the processor from everything else.
	queries := halved(max(2, connections*2/5))
	queries.share = min(queries.share, max(2, cores))

	return map[Lane]capacity{
		Vital:  {places: 64, share: 2},
		Change: {places: 64, share: 2},
		Query:  queries,
		Scan:   halved(max(1, connections/5)),
		Bulk:   halved(max(2, connections/5)),
	}
}

// Party says on whose behalf a request works. Any field may be empty.
type Party struct {
	Environment string
	State       string
	Caller      string
}

// The levels at which parties take turns.
const (
	byEnvironment = iota
	byState
	byCaller
	levels
)

// group counts the requests of one environment, state or caller in one lane. It lives while it has any.
type group struct {
	key     groupKey
	members int
	running int
	// changing counts the running members that will change their state.
	changing int
	// servedAt is the lane's clock when a member last got a place, or when the group was formed.
	servedAt uint64
}

type groupKey struct {
	level int
	party Party
	// changes and save part a caller's requests, so that its writes need not wait for all its reads, nor its saves for either.
	changes, save bool
}

// queue is one lane's places and those who wait for them. The gate's mutex guards it.
type queue struct {
	capacity
	running int
	// waiting is in the order of arrival.
	waiting []*Ticket
	groups  map[groupKey]*group
	clock   uint64
}

// join makes a ticket a member of its groups, and one of those who wait.
func (q *queue) join(t *Ticket) {
	keys := [levels]groupKey{
		{level: byEnvironment, party: Party{Environment: t.Party.Environment}},
		{level: byState, party: Party{Environment: t.Party.Environment, State: t.Party.State}},
		{level: byCaller, party: t.Party, changes: t.Changes, save: t.Save},
	}

	for level, key := range keys {
		if q.groups[key] == nil {
			q.clock++
			q.groups[key] = &group{key: key, servedAt: q.clock}
		}
		t.groups[level] = q.groups[key]
		t.groups[level].members++
	}

	q.waiting = append(q.waiting, t)
}

// next returns the ticket whose turn it is, or nil if there is no place for any.
func (q *queue) next() *Ticket {
	var first *Ticket
	for _, t := range q.waiting {
		if q.hasPlaceFor(t) && (first == nil || waitedLonger(t, first)) {
			first = t
		}
	}
	return first
}

func (q *queue) hasPlaceFor(t *Ticket) bool {
	state := t.groups[byState]

	// The changes to one state happen one after another, so a second would only sit on its place and its memory.
	if t.lane == Bulk && t.Changes && state.changing > 0 {
		return false
	}

	spare := 0
	if t.Save {
		spare = 1
	}
	return q.running < q.places+spare && state.running < q.share+spare
}

// waitedLonger compares two tickets at the first level at which their groups differ.
func waitedLonger(a, b *Ticket) bool {
	for level := range levels {
		if a.groups[level] != b.groups[level] {
			return a.groups[level].servedAt < b.groups[level].servedAt
		}
	}
	return false
}

// start gives a waiting ticket its place.
func (q *queue) start(t *Ticket) {
	q.stopWaiting(t)
	q.count(t, +1)

	q.clock++
	t.startedAt = q.clock
	for _, group := range t.groups {
		group.servedAt = q.clock
	}
}

// quit undoes join, and start if the ticket has got that far.
func (q *queue) quit(t *Ticket) {
	if t.running {
		q.count(t, -1)
	} else {
		q.stopWaiting(t)
	}

	for _, group := range t.groups {
		group.members--
		if group.members == 0 {
			delete(q.groups, group.key)
		}
	}
}

func (q *queue) count(t *Ticket, step int) {
	t.running = step > 0
	q.running += step

	state := t.groups[byState]
	state.running += step
	if t.Changes {
		state.changing += step
	}
}

func (q *queue) stopWaiting(t *Ticket) {
	at := slices.Index(q.waiting, t)
	q.waiting = slices.Delete(q.waiting, at, at+1)
}
