// Package differential holds kl against the real binaries on generated configurations.
//
// A seed gives one estate, one binary and one workspace. On it runs a chain of cases, each an edit of the converged
// result of the last, or a history of steps. A failure names its seed, which runs alone with -first-seed.
package differential

import (
	"flag"
	"strconv"
	"testing"

	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/internal/testkit/site"
)

var (
	selectedCases = flag.Int("cases", 24, "number of cases with a selection")
	bareCases     = flag.Int("bare-cases", 16, "number of cases with no selection")
	historySteps  = flag.Int("steps", 40, "number of steps in histories")
	firstSeed     = flag.Int("first-seed", 1, "seed of the first chain or history")
	keepIn        = flag.String("keep", "", "absolute `directory` in which to keep the workspace of each failure")
	control       = flag.Bool("control", false, "give kl --full in place of no selection, so that a failure points at the test")
)

// A seed runs this many cases or steps. Longer chains spread the cost of the first apply further, but take longer to repeat.
const (
	casesPerSeed = 8
	stepsPerSeed = 20
)

func TestMain(m *testing.M) { labtest.Main(m) }

// TestSelected selects some edits by file, by git or by target, and leaves others pending.
func TestSelected(t *testing.T) {
	runSeeds(t, "cases", *selectedCases, casesPerSeed, (*trial).selectedChain)
}

// TestBare selects nothing: kl must find every edit by itself.
func TestBare(t *testing.T) {
	runSeeds(t, "bare-cases", *bareCases, casesPerSeed, (*trial).bareChain)
}

// TestHistories lets kl, the plain binary and rollbacks write the state in turn.
func TestHistories(t *testing.T) {
	runSeeds(t, "steps", *historySteps, stepsPerSeed, (*trial).history)
}

// runSeeds spreads a number of rounds, which are cases or steps, over as many seeds as they need.
func runSeeds(t *testing.T, countFlag string, total, perSeed int, run func(*trial, int)) {
	if total == 0 {
		t.Skipf("-%s is 0", countFlag)
	}

	// This builds the programs, which the tally must not count.
	must.Get(site.SharedDaemon())(t)
	figures := newTally(t, total)

	for done := 0; done < total; done += perSeed {
		seed := *firstSeed + done/perSeed

		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			run(newTrial(t, seed, countFlag, figures), min(perSeed, total-done))
		})
	}
}
