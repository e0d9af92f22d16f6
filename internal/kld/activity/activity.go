// Package activity passes the database's notifications on to the live pages of one daemon.
//
// A watcher learns only that something has happened, and in which environments. The page then
// fetches itself again, so what it shows passes the usual checks.
package activity

import (
	"maps"
	"slices"
	"sync"

	"kld/pkg/model"
)

// The most watchers on one daemon, and the most of them for one actor.
const (
	MaxWatchers = 1000
	MaxPerActor = 32
)

// Hub hands notifications to watchers. Its methods never block. The zero Hub is ready for use.
type Hub struct {
	mu       sync.Mutex
	watchers map[*Watcher]struct{}
}

// Watcher collects what has happened since it was last asked.
type Watcher struct {
	hub   *Hub
	actor string
	// state is zero if all states are watched.
	state model.StateName

	wake chan struct{}
	// environments is guarded by the hub's mutex.
	environments map[string]struct{}
}

// Watch begins to watch one state, or all for the zero StateName. The caller must Close the watcher.
func (h *Hub) Watch(actor string, state model.StateName) (*Watcher, error) {
	h.mu.Lock()
	defer h.mu.Unlock()

	own := 0
	for other := range h.watchers {
		if other.actor == actor {
			own++
		}
	}
	if own >= MaxPerActor || len(h.watchers) >= MaxWatchers {
		return nil, model.Errorf(model.Throttled, "too_many_streams",
			"a daemon keeps at most %d pages live, and %d for one caller; close some", MaxWatchers, MaxPerActor)
	}

	w := &Watcher{hub: h, actor: actor, state: state, wake: make(chan struct{}, 1), environments: map[string]struct{}{}}
	if h.watchers == nil {
		h.watchers = map[*Watcher]struct{}{}
	}
	h.watchers[w] = struct{}{}
	return w, nil
}

// Announce says that something has happened in a state.
func (h *Hub) Announce(state model.StateName) {
	h.mu.Lock()
	defer h.mu.Unlock()

	for w := range h.watchers {
		if w.state != state && w.state != (model.StateName{}) {
			continue
		}

		w.environments[state.Environment] = struct{}{}
		select {
		case w.wake <- struct{}{}:
		default: // it has yet to take the last one
		}
	}
}

// Woken is ready when Take has something to return.
func (w *Watcher) Woken() <-chan struct{} { return w.wake }

// Take returns the environments in which something has happened since the last call.
func (w *Watcher) Take() []string {
	w.hub.mu.Lock()
	defer w.hub.mu.Unlock()

	environments := slices.Collect(maps.Keys(w.environments))
	clear(w.environments)
	return environments
}

// Close gives the watcher's place back.
func (w *Watcher) Close() {
	w.hub.mu.Lock()
	defer w.hub.mu.Unlock()

	delete(w.hub.watchers, w)
}
