package metrics

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"kld/pkg/store"
)

const (
	// restFactor times as long as a count of the drift has taken must pass before the next.
	// A count reads all live instances, and anyone may ask for the metrics.
	restFactor = 100
	// leastRest and longestRest bound that time. After a count that has failed, it is the least.
	leastRest   = time.Second
	longestRest = time.Hour
	// scrapeWait is how long a scrape waits for a count, before it makes do with the one before.
	scrapeWait = 2 * time.Second
)

// driftGauges describes the series on drift, for all states together or for each.
type driftGauges struct {
	drifted, unchecked, oldest *prometheus.Desc
}

func newDriftGauges(prefix string, labels ...string) driftGauges {
	return driftGauges{
		drifted:   prometheus.NewDesc(prefix+"drifted_instances", "Instances that are known to have drifted.", labels, nil),
		unchecked: prometheus.NewDesc(prefix+"drift_unchecked_instances", "Instances that have never been checked for drift.", labels, nil),
		oldest:    prometheus.NewDesc(prefix+"drift_oldest_check_age_seconds", "Age of the oldest check for drift.", labels, nil),
	}
}

func (g driftGauges) send(to chan<- prometheus.Metric, drift store.StateDrift, labels ...string) {
	to <- prometheus.MustNewConstMetric(g.drifted, prometheus.GaugeValue, float64(drift.Findings), labels...)
	to <- prometheus.MustNewConstMetric(g.unchecked, prometheus.GaugeValue, float64(drift.Unchecked), labels...)
	to <- prometheus.MustNewConstMetric(g.oldest, prometheus.GaugeValue, drift.OldestCheckAge, labels...)
}

// driftCollector counts the drift in the database when it is scraped, unless it has done so lately.
type driftCollector struct {
	count       func() ([]store.StateDrift, error)
	nameStates  bool
	total, each driftGauges

	mu sync.Mutex
	// states is the last count, which began at countedAt. That is zero if there is none.
	states    []store.StateDrift
	countedAt time.Time
	// counting is closed when the running count ends. It is nil if none runs.
	counting  chan struct{}
	notBefore time.Time
}

// WatchDrift adds the figures on drift, until ctx ends. With nameStates, each state also gets series of its own.
func (m *Metrics) WatchDrift(ctx context.Context, db *store.Store, nameStates bool) {
	m.registry.MustRegister(&driftCollector{
		count:      func() ([]store.StateDrift, error) { return db.DriftOfAll(ctx) },
		nameStates: nameStates,
		total:      newDriftGauges("kld_"),
		each:       newDriftGauges("kld_state_", "state"),
	})
}

// Describe implements prometheus.Collector.
func (c *driftCollector) Describe(to chan<- *prometheus.Desc) {
	for _, gauges := range []driftGauges{c.total, c.each} {
		to <- gauges.drifted
		to <- gauges.unchecked
		to <- gauges.oldest
	}
}

// Collect implements prometheus.Collector. Without a count it sends nothing, since a zero would say that all is well.
func (c *driftCollector) Collect(to chan<- prometheus.Metric) {
	if done := c.countIfDue(); done != nil {
		select {
		case <-done:
		case <-time.After(scrapeWait):
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.countedAt.IsZero() {
		return
	}

	var total store.StateDrift
	for _, state := range c.states {
		if state.OldestCheck != nil {
			state.OldestCheckAge += time.Since(c.countedAt).Seconds()
		}
		if c.nameStates {
			c.each.send(to, state, state.Name.String())
		}

		total.Findings += state.Findings
		total.Unchecked += state.Unchecked
		total.OldestCheckAge = max(total.OldestCheckAge, state.OldestCheckAge)
	}
	c.total.send(to, total)
}

// countIfDue returns a channel that is closed when the count that it has started ends, or nil if it has started none.
func (c *driftCollector) countIfDue() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()

	if c.counting != nil || time.Now().Before(c.notBefore) {
		return nil
	}
	c.counting = make(chan struct{})
	go c.recount()
	return c.counting
}

func (c *driftCollector) recount() {
	began := time.Now()
	states, err := c.count()

	c.mu.Lock()
	defer c.mu.Unlock()

	c.states = states
	c.countedAt = began
	rest := min(max(restFactor*time.Since(began), leastRest), longestRest)
	if err != nil {
		slog.Warn("the drift could not be counted for the metrics", "error", err)
		c.countedAt = time.Time{}
		rest = leastRest
	}

	c.notBefore = time.Now().Add(rest)
	close(c.counting)
	c.counting = nil
}
