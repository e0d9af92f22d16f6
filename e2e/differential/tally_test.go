package differential

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	tfjson "github.com/hashicorp/terraform-json"

	"kld/internal/testkit/must"
	"kld/internal/testkit/site"
	"kld/pkg/model"
)

// tally collects the figures of one test from all its seeds.
type tally struct {
	mu     sync.Mutex
	counts map[string]int

	// rounds were compared to their end, and of those withChanges had a full plan that was not empty.
	rounds, withChanges int
	// measured plans had a slice. Of those, divisible touched a block of several instances, and narrow took less than those blocks whole.
	measured, divisible, narrow int
	sumOfShares                 float64
}

// newTally returns a tally that reports when the test has ended.
func newTally(t *testing.T, asked int) *tally {
	figures := &tally{counts: map[string]int{}}
	startCPU := cpuTime(t)

	t.Cleanup(func() {
		t.Log(figures.report(asked, cpuTime(t)-startCPU))

		// One seed that the binary refuses says nothing, but many mean that the generator is broken.
		if !t.Failed() && asked > stepsPerSeed && figures.rounds < asked*2/3 {
			t.Error("too few rounds were compared")
		}
	})

	return figures
}

// cpuTime returns what this process and its ended children have used. kld and PostgreSQL are still running, so it lacks theirs.
func cpuTime(t *testing.T) (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		must.OK(t, syscall.Getrusage(who, &usage))
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}

	return total
}

func (f *tally) count(what string) {
	f.mu.Lock()
	defer f.mu.Unlock()

	f.counts[what]++
}

func (f *tally) compared(everything site.Changes) {
	f.mu.Lock()
	defer f.mu.Unlock()

	f.rounds++
	if len(everything) > 0 {
		f.withChanges++
	}
}

// measure notes how narrow a plan was on the state that held objects.
func (f *tally) measure(plan *site.Plan, objects site.Objects) {
	touched := map[string]bool{}
	for _, resource := range plan.Plan.ResourceChanges {
		touched[blockOf(resource.Address)] = true
		touched[blockOf(resource.PreviousAddress)] = true
	}
	if plan.Plan.PriorState != nil && plan.Plan.PriorState.Values != nil {
		noteBlocks(touched, plan.Plan.PriorState.Values.RootModule)
	}

	var wholeBlocks int64
	stored := map[string]bool{}
	for address := range objects {
		if touched[blockOf(address)] {
			wholeBlocks++
			stored[blockOf(address)] = true
		}
	}

	if plan.Mode == model.Full && len(plan.Reasons) > 0 {
		f.count("full plans because of " + string(plan.Reasons[0].Code))
	}

	f.mu.Lock()
	defer f.mu.Unlock()

	f.measured++
	f.sumOfShares += float64(plan.Slice.Instances) / float64(max(1, len(objects)))
	if wholeBlocks > int64(len(stored)) {
		f.divisible++
	}
	if plan.Slice.Instances < wholeBlocks {
		f.narrow++
	}
}

func noteBlocks(blocks map[string]bool, module *tfjson.StateModule) {
	if module == nil {
		return
	}

	for _, resource := range module.Resources {
		blocks[blockOf(resource.Address)] = true
	}
	for _, child := range module.ChildModules {
		noteBlocks(blocks, child)
	}
}

func (f *tally) report(asked int, cpu time.Duration) string {
	percent := func(part float64, whole int) float64 { return 100 * part / float64(max(1, whole)) }

	lines := []string{
		fmt.Sprintf("%d of %d rounds agree with the binary; %d had changes", f.rounds, asked, f.withChanges),
		fmt.Sprintf("CPU: %.2f s for each, without kld and PostgreSQL", cpu.Seconds()/float64(max(1, f.rounds))),
		fmt.Sprintf("narrow: %d plans took less than their blocks whole: %.0f%% of all, and %.0f%% of the %d with a block of several instances",
			f.narrow, percent(float64(f.narrow), f.measured), percent(float64(f.narrow), f.divisible), f.divisible),
		fmt.Sprintf("the mean slice holds %.0f%% of the instances", percent(f.sumOfShares, f.measured)),
	}

	for _, what := range slices.Sorted(maps.Keys(f.counts)) {
		lines = append(lines, fmt.Sprintf("%s: %d", what, f.counts[what]))
	}

	return strings.Join(lines, "\n")
}
