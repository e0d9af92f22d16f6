package differential

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"kld/internal/testkit/generate"
	"kld/internal/testkit/must"
	"kld/internal/testkit/site"
)

// history is a sequence of steps by which the configuration, the state and kld's record drift apart and meet again.
type history struct {
	*trial
	// checkouts are all that the directory has held after a step.
	checkouts []generate.Checkout
	// pending is the full plan after the last step.
	pending site.Changes
}

// step does one thing that a team might. It does nothing and returns false if there is no occasion for it.
type step struct {
	name   string
	weight int
	take   func(*history) bool
}

var steps = []step{
	{name: "edit", weight: 8, take: (*history).editFiles},
	{name: "older checkout", weight: 2, take: (*history).goBack},
	{name: "bare apply", weight: 6, take: (*history).applyBare},
	{name: "selected apply", weight: 5, take: (*history).applySelected},
	{name: "failed apply", weight: 2, take: (*history).applyAndFail},
	{name: "plain apply", weight: 2, take: (*history).applyPlain},
	{name: "plain apply with -target", weight: 2, take: (*history).applyPlainTarget},
	{name: "taint", weight: 1, take: (*history).taint},
	{name: "state rm", weight: 1, take: (*history).removeFromState},
	{name: "rollback", weight: 2, take: (*history).rollBack},
}

func (tr *trial) history(count int) {
	tr.convergeWithKl()
	h := &history{trial: tr, checkouts: []generate.Checkout{tr.current}}

	var weighted []step
	for _, s := range steps {
		weighted = append(weighted, slices.Repeat([]step{s}, s.weight)...)
	}

	for range count {
		tr.beginRound()

		taken := pick(tr, weighted)
		for !taken.take(h) {
			taken = pick(tr, weighted)
		}

		h.checkouts = append(h.checkouts, tr.current)
		h.pending = tr.fullPlan()
		plan := tr.requireBarePlan(h.pending)

		tr.tally.count("steps: " + taken.name)
		tr.tally.compared(h.pending)
		tr.tally.measure(plan, site.ObjectsIn(tr.T, tr.Pull()))
	}
}

func (h *history) editFiles() bool {
	h.edit("edit", 3, generate.Limits{})
	return true
}

// goBack returns to text that the record may still know. The next edit starts from the newest text again.
func (h *history) goBack() bool {
	round := len(h.checkouts) - 1 - h.random.IntN(min(6, len(h.checkouts)))
	if len(h.checkouts[round].ChangedSince(h.current)) == 0 {
		return false
	}

	h.tell("check out the files of round %d", round)
	h.checkOut(h.checkouts[round])

	return true
}

func (h *history) applyBare() bool {
	if len(h.pending) == 0 {
		return false
	}

	h.requireBareApply()

	return true
}

// applySelected selects one file that has been edited of late, or the block of one pending change.
func (h *history) applySelected() bool {
	if len(h.pending) == 0 {
		return false
	}

	var selections [][]string
	for _, name := range h.current.ChangedSince(h.checkouts[max(0, len(h.checkouts)-4)]) {
		_, exists := h.current.Files[name]
		if exists && !h.current.InUncalledModule(name) && !generate.IsSkeleton(name) {
			selections = append(selections, []string{"-f", name})
		}
	}

	address := pick(h.trial, h.pending.Addresses())
	if !strings.HasPrefix(address, "output.") {
		selections = append(selections, []string{"--target", blockOf(address)})
	}
	if selections == nil {
		return false
	}

	selection := pick(h.trial, selections)
	plan, err := h.klPlan(selection...)
	if err != nil {
		h.T.Fatalf("REFUSED: %v\nthe full plan:\n%s", err, h.pending)
	}

	h.requireTrue(plan, h.pending)
	h.applyPlanned(selection, "--allow-outside")

	return true
}

// applyAndFail replaces a resource whose provisioner then fails, through kl or through the plain binary.
func (h *history) applyAndFail() bool {
	provider, _ := providerOf(h.seed)
	if provider != generate.BuiltIn {
		return false
	}

	h.adopt("edit", h.estate.EditFragile())
	h.Env = append(h.Env, generate.FailureVariable+"=yes")
	defer h.checkOut(h.current)

	if h.oneIn(3) {
		h.plain("apply", "-auto-approve")
		return true
	}

	h.tell("kl apply, which fails at that resource")
	_, err := h.Run(h.T.Context(), h.withVariables(append([]string{"apply", "--auto-approve"}, noSelection()...)...)...)
	if err == nil {
		h.T.Fatal("HIDDEN FAILURE: a provisioner had to fail, and kl apply succeeded")
	}

	return true
}

// plain runs the binary with the checkout's variables. It may fail, as -target does beside a pending move:
// a bare plan has to be right after that too.
func (h *history) plain(args ...string) {
	_, err := h.IaC(h.T.Context(), h.withVariables(args...)...)
	h.tell("%s %s (failed: %t)", path.Base(h.Binary), strings.Join(args, " "), err != nil)
}

func (h *history) applyPlain() bool {
	if len(h.pending) == 0 {
		return false
	}

	h.plain("apply", "-auto-approve")

	return true
}

// applyPlainTarget changes one instance, and leaves its readers behind.
func (h *history) applyPlainTarget() bool {
	address := h.someInstance()
	h.plain("apply", "-auto-approve", "-target="+address, "-replace="+address)

	return true
}

// someInstance returns the address of a managed instance in the state.
func (h *history) someInstance() string {
	objects := site.ObjectsIn(h.T, h.start.state)
	maps.DeleteFunc(objects, func(address, _ string) bool {
		return strings.Contains("."+address, ".data.") || strings.Contains(address, " ")
	})

	return pick(h.trial, objects.Addresses())
}

func (h *history) taint() bool {
	address := h.someInstance()
	h.tell("taint %s", address)
	h.MustIaC("taint", address)

	return true
}

func (h *history) removeFromState() bool {
	address := h.someInstance()
	h.tell("state rm %s", address)
	h.MustIaC("state", "rm", address)

	return true
}

// rollBack returns the state, or one instance, to one of the last few versions.
func (h *history) rollBack() bool {
	versions := must.Get(h.Daemon.State(h.Name).Versions(h.T.Context(), 5))(h.T).Versions
	if len(versions) < 2 {
		return false
	}

	args := []string{"rollback", "state"}
	if h.oneIn(2) {
		args = []string{"rollback", "resource", h.someInstance()}
	}
	args = append(args, "--to", strconv.FormatInt(pick(h.trial, versions[1:]).Number, 10), "--apply")

	h.tell("kl %s", strings.Join(args, " "))
	h.MustKl(args...)

	return true
}
