// Package metrics defines what kld tells Prometheus. Every label has a fixed set of values, and none
// names a state, unless the operator has asked for the drift of each.
package metrics

import (
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"kld/internal/reason"
	"kld/pkg/graphcache"
	"kld/pkg/model"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

// Metrics holds one daemon's instruments.
type Metrics struct {
	// The server records these itself.
	Closures             prometheus.Histogram
	Requests             *prometheus.HistogramVec
	Refusals             *prometheus.CounterVec
	ReservationConflicts prometheus.Counter

	registry *prometheus.Registry

	waits      *prometheus.HistogramVec
	refreshLag prometheus.Histogram
	sliceRatio prometheus.Histogram
	bytesRatio prometheus.Histogram
	sliceBytes prometheus.Counter
	bytesSaved prometheus.Counter
	plans      *prometheus.CounterVec
	reasons    *prometheus.CounterVec
}

// New returns the instruments, on a registry of their own.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	auto := promauto.With(registry)
	histogram := func(name, help string, buckets []float64) prometheus.Histogram {
		return auto.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
	}
	counter := func(name, help string) prometheus.Counter {
		return auto.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}

	ratios := []float64{.0001, .0003, .001, .003, .01, .03, .1, .3, .6, 1}
	m := &Metrics{
		registry: registry,
		Closures: histogram("kld_closure_seconds", "Time to compute a closure on a cached graph.",
			prometheus.ExponentialBuckets(2e-6, 3, 12)),
		refreshLag: histogram("kld_graph_refresh_lag_seconds", "Time from a commit to the refresh of its cached graph.",
			prometheus.ExponentialBuckets(.001, 3, 10)),
		ReservationConflicts: counter("kld_reservation_conflicts_total", "Requests refused because a scoped apply holds a reservation."),

		sliceRatio: histogram("kld_slice_ratio", "Instances in a slice, as a share of its trunk.", ratios),
		bytesRatio: histogram("kld_slice_bytes_ratio", "Size of a slice, as a share of its trunk.", ratios),
		sliceBytes: counter("kld_slice_bytes_total", "Bytes of state served in slices."),
		bytesSaved: counter("kld_slice_saved_bytes_total", "Bytes of state that slices left on the server."),

		plans: auto.NewCounterVec(prometheus.CounterOpts{
			Name: "kld_scoped_plans_total",
			Help: "Plans that kl reported.",
		}, []string{"mode"}),
		reasons: auto.NewCounterVec(prometheus.CounterOpts{
			Name: "kld_plan_reasons_total",
			Help: "Reasons that kl gave for its plans.",
		}, []string{"reason"}),
		waits: auto.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "kld_admission_wait_seconds",
			Help:    "Time that a request waited for a place or for memory, if it had to.",
			Buckets: prometheus.ExponentialBuckets(.001, 3, 12),
		}, []string{"lane"}),
		Refusals: auto.NewCounterVec(prometheus.CounterOpts{
			Name: "kld_admission_refusals_total",
			Help: "Requests that were refused because kld or its database was too busy.",
		}, []string{"route"}),
		Requests: auto.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "kld_http_request_duration_seconds",
			Help:    "Time to answer a request.",
			Buckets: prometheus.ExponentialBuckets(.00025, 3, 12),
		}, []string{"method", "route", "code"}),
	}

	// A series that exists from the start, at zero, lets Prometheus see its first increase.
	for _, mode := range []model.Mode{model.Reduced, model.Widened, model.Full} {
		m.plans.WithLabelValues(string(mode))
	}
	for _, code := range reason.All {
		m.reasons.WithLabelValues(string(code))
	}

	return m
}

// Watch adds the figures that the cache and the store keep themselves.
func (m *Metrics) Watch(cache *graphcache.Cache, db *store.Store) {
	auto := promauto.With(m.registry)
	counter := func(name, help string, labels prometheus.Labels, read func() float64) {
		auto.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: labels}, read)
	}
	gauge := func(name, help string, read func() float64) {
		auto.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read)
	}

	counter("kld_graph_cache_hits_total", "Requests served without loading a whole graph.", nil,
		func() float64 { return float64(cache.Stats().Hits) })
	counter("kld_graph_cache_misses_total", "Requests that had to load a whole graph.", nil,
		func() float64 { return float64(cache.Stats().Misses) })
	counter("kld_graph_cache_evictions_total", "Graphs dropped to stay within the budget.", nil,
		func() float64 { return float64(cache.Stats().Evictions) })
	counter("kld_graph_refreshes_total", "Graphs brought up to date with a commit's changes.", nil,
		func() float64 { return float64(cache.Stats().Refreshes) })
	gauge("kld_graph_cache_bytes", "Estimated size of the cached graphs.",
		func() float64 { return float64(cache.Stats().Bytes) })
	gauge("kld_graph_cache_graphs", "States whose graph is cached.",
		func() float64 { return float64(cache.Stats().Graphs) })

	gauge("kld_db_connections_in_use", "Database connections in use.",
		func() float64 { return float64(db.Stats().InUse) })
	gauge("kld_db_connections_idle", "Database connections that are open and unused.",
		func() float64 { return float64(db.Stats().Idle) })
	gauge("kld_db_connections_limit", "The size of the connection pool.",
		func() float64 { return float64(db.Stats().Limit) })
	counter("kld_db_connection_wait_seconds_total", "Time spent waiting for a connection.", nil,
		func() float64 { return db.Stats().Waited.Seconds() })

	for _, kind := range []model.VersionKind{model.KindWrite, model.KindApply, model.KindRollback, model.KindRecover, model.KindEdit, model.KindMove} {
		counter("kld_commits_total", "Versions that this daemon has written.", prometheus.Labels{"kind": string(kind)},
			func() float64 { return float64(db.Stats().Commits[kind]) })
	}
	counter("kld_kept_saves_total", "Saves that could not be merged and were kept for recovery.", nil,
		func() float64 { return float64(db.Stats().Kept) })
}

// Refreshed records the lag of one refresh. It may be negative if the database's clock is ahead, and then counts as zero.
func (m *Metrics) Refreshed(lag time.Duration) { m.refreshLag.Observe(max(0, lag.Seconds())) }

// Sliced records one slice.
func (m *Metrics) Sliced(slice, trunk statefile.Size) {
	m.sliceRatio.Observe(float64(slice.Instances) / float64(max(trunk.Instances, 1)))
	m.bytesRatio.Observe(min(1, float64(slice.Bytes)/float64(max(trunk.Bytes, 1))))

	m.sliceBytes.Add(float64(slice.Bytes))
	m.bytesSaved.Add(float64(max(0, trunk.Bytes-slice.Bytes)))
}

// Planned records one plan. Codes that this daemon does not know are not counted.
func (m *Metrics) Planned(mode model.Mode, codes []reason.Code) {
	m.plans.WithLabelValues(string(mode)).Inc()

	for _, code := range reason.All {
		if slices.Contains(codes, code) {
			m.reasons.WithLabelValues(string(code)).Inc()
		}
	}
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}
