package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"kld/internal/kld/admission"
)

// Waited records that a request has had to wait for a place in a lane, or for memory.
func (m *Metrics) Waited(lane admission.Lane, waited time.Duration) {
	m.waits.WithLabelValues(string(lane)).Observe(waited.Seconds())
}

// WatchAdmission adds the figures that the gate and the spooler keep themselves.
func (m *Metrics) WatchAdmission(gate *admission.Gate, spooler *admission.Spooler) {
	gauge := func(name, help string, labels prometheus.Labels, read func() float64) {
		promauto.With(m.registry).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, read)
	}

	for _, lane := range admission.Lanes {
		m.waits.WithLabelValues(string(lane))

		labels := prometheus.Labels{"lane": string(lane)}
		gauge("kld_admission_running", "Requests that have a place.", labels,
			func() float64 { return float64(gate.Load(lane).Running) })
		gauge("kld_admission_waiting", "Requests that wait for a place.", labels,
			func() float64 { return float64(gate.Load(lane).Waiting) })
	}

	gauge("kld_admission_memory_bytes", "The part of --max-in-flight that requests hold.", nil,
		func() float64 { return float64(gate.Held()) })

	const spooled = "Bytes of bodies and replies that are kept for their clients."
	gauge("kld_spool_bytes", spooled, prometheus.Labels{"medium": "memory"}, func() float64 {
		memory, _ := spooler.Used()
		return float64(memory)
	})
	gauge("kld_spool_bytes", spooled, prometheus.Labels{"medium": "disk"}, func() float64 {
		_, disk := spooler.Used()
		return float64(disk)
	})
}
