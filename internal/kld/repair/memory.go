package repair

import (
	"context"

	"github.com/google/uuid"

	"kld/internal/attrs"
	"kld/internal/kld/allowance"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

const (
	// copiesOfPart counts what is read, the driver's buffer, and what an edit makes of it.
	copiesOfPart = 3
	// stepBytes is the memory for one instance, apart from its JSON.
	stepBytes = 1024
	// smallObjectBytes is less than any object that a provider writes.
	smallObjectBytes = 64
)

// Within returns a Service for one request. It tells hold how much memory it needs in all,
// before that grows, and never while it has a connection to the database.
func (s Service) Within(hold func(bytes int64) error) Service {
	s.memory = &memory{hold: hold}
	return s
}

// memory adds up what the stages of one repair take. A nil *memory holds nothing.
type memory struct {
	hold func(bytes int64) error
	used int64
	// ahead is the total that takeLittle has last asked for.
	ahead int64
}

// take holds some more bytes from now on. It also holds what is likely to be needed next,
// since only a request's first demand may wait for its turn.
func (m *memory) take(bytes, likely int64) error {
	if m == nil {
		return nil
	}

	m.used += bytes
	return m.hold(m.used + likely)
}

// takeLittle is take for a loop. It holds somewhat more than it must, so that it seldom has to ask.
func (m *memory) takeLittle(bytes int64) error {
	if m == nil {
		return nil
	}

	m.used += bytes
	if m.used <= m.ahead {
		return nil
	}

	m.ahead = m.used + m.used/64
	return m.hold(m.ahead)
}

func (m *memory) inUse() int64 {
	if m == nil {
		return 0
	}
	return m.used
}

// rewind goes back to an earlier result of inUse.
func (m *memory) rewind(used int64) {
	if m != nil {
		m.used = used
	}
}

// takeForPart comes before a part of a state is read, turned into steps and reported.
func (m *memory) takeForPart(size statefile.Size) error {
	return m.take(copiesOfPart*size.Bytes+stepBytes*size.Instances, attrs.Values.Footprint(min(size.Bytes, pageBytes)))
}

// forList runs a read of lists, which must be safe to repeat, and takes memory for them if they are large.
func (m *memory) forList(ctx context.Context, read func(context.Context) error) error {
	before := m.inUse()
	hold := func(bytes int64) error {
		m.rewind(before)
		return m.take(bytes, 0)
	}

	_, err := allowance.Read(ctx, 0, hold, func(ctx context.Context) (struct{}, error) { return struct{}{}, read(ctx) })
	return err
}

func (s Service) newComparer(detail attrs.Detail) *attrs.Comparer {
	return &attrs.Comparer{Detail: detail, Hold: func(bytes int64) error { return s.memory.take(0, bytes) }}
}

// holdInstances comes before some instances are read from each of the versions.
func (s Service) holdInstances(ctx context.Context, addresses []addr.Instance, versions ...model.Snapshot) error {
	size := statefile.Size{Instances: int64(len(addresses))}

	for _, version := range versions {
		bytes, err := s.Store.InstanceBytes(ctx, version, addresses)
		if err != nil {
			return err
		}
		size.Bytes += bytes
	}

	return s.memory.takeForPart(size)
}

// holdMerge holds memory for a kept save, the version that it started from, and the head.
func (s Service) holdMerge(ctx context.Context, name model.StateName, id uuid.UUID) error {
	head, err := s.Store.Head(ctx, name)
	if err != nil {
		return err
	}
	saved, err := s.Store.KeptBytes(ctx, name, id)
	if err != nil {
		return err
	}

	return s.memory.takeForPart(statefile.Size{Bytes: max(saved, head.Bytes), Instances: head.Instances})
}
