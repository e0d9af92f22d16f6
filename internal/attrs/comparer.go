package attrs

import (
	"context"
	"errors"
	"strings"

	"kld/pkg/addr"
)

// Detail is how much a comparison says of each change.
type Detail int

const (
	// Values gives each path with its values, and says whether they are sensitive.
	Values Detail = iota
	// Paths gives each path alone.
	Paths
	// Names gives only the top-level attributes. Deeper steps may be keys of a map, which are values.
	Names
)

// A Comparer lists at most this much of either side of one object.
const (
	maxLeaves    = 100_000
	maxPathBytes = 8 << 20
)

// TooMuch is the path of the last change in a list that is over those limits. The changes before it are Names.
const TooMuch = "(too much differs, so only attributes are named; the limits are 100,000 values and 8 MiB of paths)"

// IsCut reports whether a Comparer's result ends with TooMuch.
func IsCut(changes []Change) bool {
	return len(changes) > 0 && changes[len(changes)-1].Path == TooMuch
}

// maxKept is the memory for results at which a Comparer is Full.
const maxKept = 32 << 20

// Comparer compares objects for one reply of a server: it keeps to limits, declares its memory and ends with its context.
type Comparer struct {
	Detail Detail
	// Hold is told how much memory the Comparer needs in all, before that grows. Its error ends the comparison.
	// The amount leaves out the objects that are passed in, and includes the JSON that the results will become.
	Hold func(bytes int64) error

	kept int64
}

// Footprint is the memory that reading and comparing some bytes of JSON takes, unless they are unusual.
// A request that holds this much from the start seldom has to ask for more.
func (d Detail) Footprint(bytes int64) int64 {
	if d == Names {
		return 5 * bytes
	}

	// A small value takes many times its size as a change, but a reply that is Full takes no more of them.
	return 8*bytes + min(16*bytes, maxKept)
}

// Kept is the memory that all results so far take.
func (c *Comparer) Kept() int64 { return c.kept }

// Full reports whether the results so far are enough for one reply.
func (c *Comparer) Full() bool { return c.kept >= maxKept }

// Objects compares two objects of a resource. Either may be nil.
func (c *Comparer) Objects(ctx context.Context, resource addr.Resource, before, after []byte) ([]Change, error) {
	return c.compare(ctx, len(before)+len(after), func(work *meter) pair { return objectPair(work, resource, before, after) })
}

// Outputs compares two root outputs. Either may be nil.
func (c *Comparer) Outputs(ctx context.Context, name string, before, after []byte) ([]Change, error) {
	return c.compare(ctx, len(before)+len(after), func(*meter) pair { return outputPair(name, before, after) })
}

func (c *Comparer) compare(ctx context.Context, size int, parse func(*meter) pair) ([]Change, error) {
	work := &meter{ctx: ctx, limited: true, err: ctx.Err()}
	work.hold = func(bytes int64) error { return c.Hold(c.kept + bytes) }

	// The text is copied once, and its strings once more when they are unescaped.
	if !work.allocate(2 * size) {
		return nil, work.err
	}
	sides := parse(work)

	var changes []Change
	if c.Detail != Names {
		changes = sides.changes(work, c.Detail)
	}

	isCut := work.forgiveExcess()
	if isCut {
		work.kept = 0
	}
	if isCut || c.Detail == Names {
		changes = sides.names(work)
		isCut = work.forgiveExcess() || isCut
	}

	if work.stopped() {
		return nil, work.err
	}
	if isCut {
		changes = append(changes, Change{Path: TooMuch})
	}

	c.kept += work.kept
	return changes, nil
}

// These are about the bytes that one item takes, with the room that a growing list or map wastes.
const (
	entryBytes     = 80
	attributeBytes = 300
	leafBytes      = 300
	// copiesInReply counts a result, the buffer in which it is marshalled, and the reply.
	copiesInReply = 3
)

const (
	// holdStep is how much more memory a meter asks for at a time.
	holdStep = 64 << 10
	// lookEvery is the work, in bytes, after which a meter looks at its context again.
	lookEvery = 64 << 10
)

var errExcess = errors.New("over the limits of a list")

// meter watches over one comparison. Its methods return false once that must stop, and err then says why.
// With only a context that never ends, it never stops.
type meter struct {
	ctx context.Context
	// hold may be nil.
	hold func(bytes int64) error
	// limited turns on maxLeaves and maxPathBytes.
	limited bool
	err     error

	// scratch is memory that ends with the comparison, and kept is that of its result. held covers both.
	scratch int64
	kept    int64
	held    int64

	// leaves and pathBytes measure the list that is being made.
	leaves    int
	pathBytes int

	sinceLook int
}

func (m *meter) stopped() bool { return m.err != nil }

// advance counts the work on a value of some size.
func (m *meter) advance(bytes int) bool {
	m.sinceLook += 1 + bytes
	if m.sinceLook >= lookEvery && !m.stopped() {
		m.sinceLook = 0
		m.err = m.ctx.Err()
	}
	return !m.stopped()
}

// allocate comes before scratch memory is taken.
func (m *meter) allocate(bytes int) bool {
	m.scratch += int64(bytes)
	return m.advance(bytes) && m.cover()
}

func (m *meter) free(bytes int) { m.scratch -= int64(bytes) }

func (m *meter) cover() bool {
	needed := m.scratch + m.kept
	if needed > m.held && m.hold != nil && !m.stopped() {
		m.held = needed + holdStep
		m.err = m.hold(m.held)
	}
	return !m.stopped()
}

func (m *meter) beginList() {
	m.leaves = 0
	m.pathBytes = 0
}

// keepLeaf comes before a leaf joins the list.
func (m *meter) keepLeaf(pathBytes int) bool {
	m.leaves++
	m.pathBytes += pathBytes
	if m.limited && !m.stopped() && (m.leaves > maxLeaves || m.pathBytes > maxPathBytes) {
		m.err = errExcess
	}

	m.kept += int64(leafBytes + copiesInReply*pathBytes)
	return m.advance(pathBytes) && m.cover()
}

// keepValues comes before values are copied into a change.
func (m *meter) keepValues(values ...string) bool {
	for _, raw := range values {
		// Marshalling writes each of these characters as six.
		escaped := strings.Count(raw, "<") + strings.Count(raw, ">") + strings.Count(raw, "&")
		m.kept += int64(copiesInReply * (len(raw) + 5*escaped))
	}
	return m.cover()
}

// forgiveExcess lets the work go on if only the limits of a list have stopped it, and reports whether they had.
func (m *meter) forgiveExcess() bool {
	if !errors.Is(m.err, errExcess) {
		return false
	}

	m.err = nil
	return true
}
