package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/jedib0t/go-pretty/v6/table"

	"kld/internal/ui"
)

// The names of the measurements that targets refer to.
const (
	stateSize          = "state size"
	firstPost          = "first POST"
	changedPost        = "POST, one instance changed"
	growth             = "growth for that POST"
	blobWrite          = "blob write"
	wholeGet           = "GET"
	getBeside          = "GET, again"
	blobRead           = "blob read"
	postMemory         = "daemon memory in POST"
	getMemory          = "daemon memory in GET"
	graphLoad          = "cold graph load"
	graphBytes         = "graph, for each instance"
	graphEstimate      = "graph, as the cache counts it"
	closureInProcess   = "closure in process"
	closureAllocations = "closure, allocations"
	closureSQL         = "closure by recursive SQL"
	closureLibrary     = "closure by dominikbraun/graph"
	closureHTTP        = "closure over HTTP"
	sliceHTTP          = "slice"
	resourceLookup     = "one resource"
	historyLookup      = "its history"
	rollback           = "rollback of one instance"
	scopedCommit       = "scoped commit"
	cacheRefresh       = "cache refresh"
	throughput         = "closures a second, 64 clients"
	commitRate         = "commits a second meanwhile"
	churnClosure       = "closure, 200 states in a cache for 20"
	churnHits          = "its hit rate, %"
	floorPlan          = "plan, the floor"
	reducedPlan        = "plan, reduced"
	targetPlan         = "plan, -target"
	fullPlan           = "plan, full"
	fallbackPlan       = "plan, fallback"
	scopedApply        = "apply, reduced"
	withHistory        = ", with history"
	onTheWire          = ": on the wire"
)

type unit string

const (
	seconds   unit = "seconds"
	byteCount unit = "bytes"
	plain     unit = "count"
)

func (u unit) format(value float64) string {
	switch {
	case u == byteCount:
		return ui.Bytes(int64(value))
	case u == plain:
		return ui.Count(int64(math.Round(value)))
	case value < 999.5e-6:
		return fmt.Sprintf("%.3g µs", value*1e6)
	case value < .9995:
		return fmt.Sprintf("%.3g ms", value*1e3)
	}
	return fmt.Sprintf("%.3g s", value)
}

// column is one estate.
type column struct {
	Shape     string `json:"shape"`
	Instances int    `json:"instances"`
}

func (c column) String() string { return c.Shape + " " + ui.Count(c.Instances) }

type measurement struct {
	column
	Name    string  `json:"name"`
	Unit    unit    `json:"unit"`
	Samples int     `json:"samples"`
	Median  float64 `json:"median"`
	// Tail is the 99th percentile, which for few samples is the worst.
	Tail     float64 `json:"tail"`
	TimedOut bool    `json:"timed_out,omitempty"`
}

func (m measurement) String() string {
	if m.TimedOut {
		return "over " + m.Unit.format(m.Median)
	}
	if m.Unit == seconds && m.Samples > 1 {
		return m.Unit.format(m.Median) + " (" + m.Unit.format(m.Tail) + ")"
	}
	return m.Unit.format(m.Median)
}

type results struct {
	Command      string        `json:"command"`
	Machine      string        `json:"machine"`
	Measurements []measurement `json:"measurements"`
	Verdicts     []verdict     `json:"targets"`
}

func describeMachine() string {
	text, _ := os.ReadFile("/proc/cpuinfo") // only Linux names its processor here
	_, rest, _ := strings.Cut(string(text), "model name")
	name, _, _ := strings.Cut(strings.TrimLeft(rest, "\t: "), "\n")
	return strings.TrimSpace(fmt.Sprintf("%s, %d cores, %s/%s, %s", name, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version()))
}

func (r *results) add(c column, name string, u unit, samples []float64) {
	slices.Sort(samples)
	n := len(samples)
	r.Measurements = append(r.Measurements, measurement{c, name, u, n, (samples[(n-1)/2] + samples[n/2]) / 2, samples[int(math.Ceil(.99*float64(n)))-1], false})
}

func (r *results) addTimeout(c column, name string, limit time.Duration) {
	r.Measurements = append(r.Measurements, measurement{c, name, seconds, 1, limit.Seconds(), limit.Seconds(), true})
}

func (r *results) find(c column, name string) (measurement, bool) {
	return r.last(func(m measurement) bool { return m.column == c && m.Name == name })
}

// below finds the same measurement on the next smaller estate.
func (r *results) below(c column, name string) (measurement, bool) {
	return r.last(func(m measurement) bool { return m.Shape == c.Shape && m.Instances < c.Instances && m.Name == name })
}

func (r *results) last(match func(measurement) bool) (measurement, bool) {
	for _, m := range slices.Backward(r.Measurements) {
		if match(m) {
			return m, true
		}
	}
	return measurement{}, false
}

// tables has one row for each measurement and one column for each estate, then the targets.
func (r *results) tables() []table.Writer {
	var (
		columns []column
		names   []string
	)
	figures, header := table.NewWriter(), table.Row{"median (tail)"}
	for _, m := range r.Measurements {
		if !slices.Contains(columns, m.column) {
			columns, header = append(columns, m.column), append(header, m.column)
		}
		if !slices.Contains(names, m.Name) {
			names = append(names, m.Name)
		}
	}
	figures.AppendHeader(header)
	for _, name := range names {
		row := table.Row{name}
		for _, c := range columns {
			if m, found := r.find(c, name); found {
				row = append(row, m)
			} else {
				row = append(row, "")
			}
		}
		figures.AppendRow(row)
	}
	if len(r.Verdicts) == 0 {
		return []table.Writer{figures}
	}
	targets := table.NewWriter()
	targets.AppendHeader(table.Row{"target", "wanted", "measured", "result"})
	for _, v := range r.Verdicts {
		targets.AppendRow(table.Row{v.Name, v.Wanted, v.Measured, map[bool]string{true: "met", false: "missed"}[v.Met]})
	}
	return []table.Writer{figures, targets}
}

func (r *results) write(dir string) error {
	r.Verdicts = r.judge()
	markdown := fmt.Sprintf("`%s` on %s.\n", r.Command, r.Machine)
	for _, t := range r.tables() {
		fmt.Println(t.Render())
		markdown += "\n" + t.RenderMarkdown() + "\n"
	}
	text, err := json.MarshalIndent(r, "", " ")
	err = cmp.Or(err, os.MkdirAll(dir, 0o755))
	for name, content := range map[string]string{"results.json": string(text) + "\n", "results.md": markdown, "chart.svg": r.chart()} {
		err = cmp.Or(err, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	fmt.Fprintln(os.Stderr, "The results are in", dir)
	return err
}
