package server

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"

	"kld/internal/kld/activity"
	"kld/internal/kld/catalog"
	"kld/pkg/graphcache"
	"kld/pkg/model"
	"kld/pkg/store"
)

// browsing is what a daemon keeps in memory for the console, and for the routes that it is built on.
type browsing struct {
	catalogs *catalog.Cache
	coverage coverageCounts
	activity activity.Hub

	// open ends when the server is closed.
	open  context.Context
	close context.CancelFunc
}

func newBrowsing(db *store.Store) *browsing {
	b := &browsing{catalogs: catalog.NewCache(db)}
	b.coverage.last, _ = lru.New[int64, coverageCount](rememberedCounts) // it fails only on a size below 1
	b.open, b.close = context.WithCancel(context.Background())
	return b
}

// Close ends the event streams, for which a shutdown would otherwise wait, and the work in the background.
// Other requests are still answered.
func (s *Server) Close() {
	s.browsing.close()

	s.browsing.coverage.background.Lock()
	defer s.browsing.coverage.background.Unlock()
}

// Observer returns what must hear the database's notifications: the cache of graphs, and the live pages.
func (s *Server) Observer() store.Observer {
	return observer{Cache: s.graphs, pages: &s.browsing.activity}
}

// observer leaves Reconcile to the cache. A live page that has missed something catches up at its next heartbeat.
type observer struct {
	*graphcache.Cache
	pages *activity.Hub
}

func (o observer) Committed(state model.StateName) {
	o.Cache.Committed(state)
	o.pages.Announce(state)
}

func (o observer) Active(state model.StateName) { o.pages.Announce(state) }
