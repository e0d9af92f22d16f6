package server

import (
	"sync"
	"time"

	"kld/internal/api"
	"kld/internal/indent"
	"kld/pkg/model"
)

// size tells how large the head is once it is indented. That depends on the shape of its values, so it takes a whole read.
func (s *Server) size(r *request) error {
	head, err := r.head()
	if err != nil {
		return err
	}

	indented, known := s.sizes.estimate(head, time.Now())
	if !known {
		if err := r.holdToStream(head); err != nil {
			return err
		}

		var counter indent.Counter
		if err := s.store.Stream(r.ctx, head, &counter); err != nil {
			return err
		}

		indented = counter.Bytes
		s.sizes.remember(head, indented, time.Now())
	}

	return reply(r, api.Size{Compact: head.Bytes, Indented: indented})
}

// A measurement stands for later versions of a large state until it is this old, or the state has changed in size by this share.
const (
	leastRemembered  = 8 << 20
	measurementLife  = time.Hour
	measurementSlack = 0.01
)

// measurements spares each plan on a large state a read of all of it. The zero value is ready for use.
type measurements struct {
	mu      sync.Mutex
	byState map[int64]measurement
}

type measurement struct {
	api.Size
	at time.Time
}

// estimate scales the last measurement of a state to its head, if that is close enough.
func (m *measurements) estimate(head model.Snapshot, now time.Time) (indented int64, known bool) {
	m.mu.Lock()
	defer m.mu.Unlock()

	last, found := m.byState[head.StateID]
	if !found || now.Sub(last.at) > measurementLife {
		return 0, false
	}

	scale := float64(head.Bytes) / float64(last.Compact)
	return int64(scale * float64(last.Indented)), 1-measurementSlack <= scale && scale <= 1+measurementSlack
}

func (m *measurements) remember(head model.Snapshot, indented int64, now time.Time) {
	if head.Bytes < leastRemembered {
		return
	}

	m.mu.Lock()
	defer m.mu.Unlock()

	if m.byState == nil {
		m.byState = map[int64]measurement{}
	}
	m.byState[head.StateID] = measurement{Size: api.Size{Compact: head.Bytes, Indented: indented}, at: now}
}
