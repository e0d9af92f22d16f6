// Package drift looks for what has changed behind Terraform's back, slice by slice.
//
// kld lists the parts of a state, and how long each has waited for a check. A run packs the most overdue into a batch
// (queue.go), claims it so that no other run takes it (claims.go), and plans it on a slice. It then decides which of
// the differences are findings (judge.go), and reports those at once. If a plan fails, the run tries again without
// what is to blame (failure.go).
//
// A run takes no lock and changes no state.
package drift

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
	tfjson "github.com/hashicorp/terraform-json"
	"golang.org/x/sync/errgroup"

	"kld/internal/kl/client"
	"kld/internal/kl/engine"
	"kld/internal/kl/plan"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// Options say what to check. With neither a selection, a limit nor a budget, that is everything.
type Options struct {
	Selection plan.Options
	// Limit is how many instances to check, or zero.
	Limit int
	// Budget is the time within which the run should end, or zero.
	Budget time.Duration

	// Jobs is how many slices are planned side by side, and SliceSize about how many instances each has. Both are above zero.
	Jobs      int
	SliceSize int

	// Progress hears of each plan that has ended, and Failed of each that has failed for good. They are called one at a time.
	Progress func(done, total int)
	Failed   func(Failure)
}

// Result is the outcome of a run. Its numbers count instances.
type Result struct {
	Checked int             `json:"checked"`
	Drift   []model.Finding `json:"drift"`
	// NotChecked is what the run has tried in vain.
	NotChecked []Failure `json:"not_checked"`
	// Elsewhere is what another run was checking, and Remaining what the limit or the budget has left for later.
	Elsewhere int `json:"left_to_other_runs"`
	Remaining int `json:"remaining"`
}

// run is one call of Run. The inspection's lock guards all of it.
type run struct {
	Options
	*plan.Inspection
	state client.State

	id    uuid.UUID
	began time.Time
	queue *queue
	// total is how many instances the run expects to check.
	total int
	// slowest is the longest that a batch has taken.
	slowest time.Duration

	findings map[addr.Instance]model.Finding
	failures []Failure
}

// Run checks for drift. A slice that fails is no error of the run, but part of its result.
func Run(ctx context.Context, planner plan.Planner, options Options) (Result, error) {
	r := &run{Options: options, state: planner.State, id: uuid.New(), began: time.Now(), findings: map[addr.Instance]model.Finding{}}

	var err error
	r.Inspection, err = planner.Inspect(ctx, options.Selection)
	if err != nil {
		return Result{}, err
	}

	listed, err := r.state.DriftQueue(ctx)
	if model.HasCode(err, model.CodeNoRoute) {
		return Result{}, errors.New("this kld is too old to keep track of drift; upgrade every replica of it")
	}
	if err != nil {
		return Result{}, err
	}

	r.queue = newQueue(listed, r.Basis, r.Inspection.Selection, options.Limit)
	r.total = r.queue.allowance

	var workers errgroup.Group
	for range options.Jobs {
		workers.Go(func() error { return r.work(ctx) })
	}
	if err := workers.Wait(); err != nil {
		return Result{}, err
	}
	return r.result(), nil
}

// work checks one batch after another, until there are no more.
func (r *run) work(ctx context.Context) error {
	inspector, err := r.NewInspector()
	if err != nil {
		return err
	}
	defer inspector.Close()

	r.Lock()
	defer r.Unlock()

	for ctx.Err() == nil && r.hasTime() {
		batch := r.queue.take(r.batchSize())
		if len(batch) == 0 {
			break
		}

		batch, release, err := r.claim(ctx, batch)
		if err != nil {
			return err
		}

		began := time.Now()
		r.checkDespiteFailures(ctx, inspector, batch)
		r.slowest = max(r.slowest, time.Since(began))
		release()
	}
	return ctx.Err()
}

// hasTime reports whether another batch is likely to end within the budget. The first is always checked, or no run might get anywhere.
func (r *run) hasTime() bool {
	return r.Budget == 0 || r.queue.count(waiting) == r.queue.due || time.Since(r.began)+r.slowest < r.Budget
}

// batchSize gives every job something to do, in slices that are worth starting the binary for.
func (r *run) batchSize() int {
	const (
		smallest = 50
		// Short slices make better use of a budget.
		largestOnBudget = 100
	)

	size := max(smallest, (r.total+r.Jobs-1)/r.Jobs)
	if r.Budget > 0 {
		size = min(size, largestOnBudget)
	}
	return min(size, r.SliceSize)
}

// check plans a batch, and tells kld what it has found.
func (r *run) check(ctx context.Context, inspector *plan.Inspector, batch []*item) error {
	began := time.Now()
	last, err := inspector.Plan(ctx, seedsOf(batch))
	if err != nil {
		return err
	}

	report := model.DriftReport{Version: last.Slice.Version, Commit: last.Slice.Commit}
	report.Findings = judge(evidence{values: r.Values, record: r.Record, plan: last.Plan, stored: last.Slice.File, refreshed: last.Refreshed})
	for _, finding := range report.Findings {
		r.findings[finding.Address] = finding
	}

	// What the batch needs has been refreshed too.
	covered := r.queue.coveredBy(last.Scope)
	report.Checked, report.Failed = splitOffUnread(partsOf(covered), last.Plan, report.Findings)
	report.Age = time.Since(began).Seconds()

	// An interrupt must not lose a slice that has been planned.
	if err := r.state.ReportDrift(context.WithoutCancel(ctx), report); err != nil {
		return err
	}

	r.queue.mark(covered, checked)
	if slices.ContainsFunc(batch, func(each *item) bool { return each.status != checked }) {
		return errors.New("the slice has left it out; this is a defect of kl, so please report it")
	}
	return nil
}

// splitOffUnread separates the data sources whose read a plan puts off until its apply, because something above them changes.
// The plan shows nothing of those, so they must keep their findings and the time of their last check.
func splitOffUnread(parts []addr.Instance, planned *engine.Plan, findings []model.Finding) (read, unread []addr.Instance) {
	isUnread := map[addr.Instance]bool{}
	for _, change := range planned.Changes {
		// One inside a check block is read by the plan, and listed because the apply reads it again.
		if change.Does(tfjson.ActionRead) && change.Reason != "read_because_check_nested" {
			isUnread[model.PartOf(change.Address)] = true
		}
	}

	// Another index of a count may have a finding, and kld takes those only for the parts that were checked.
	for _, finding := range findings {
		delete(isUnread, model.PartOf(finding.Address))
	}

	for _, part := range parts {
		if isUnread[part] {
			unread = append(unread, part)
		} else {
			read = append(read, part)
		}
	}
	return read, unread
}

func (r *run) result() Result {
	result := Result{
		Checked:    r.queue.count(checked) + r.queue.count(checkedUnasked),
		Drift:      []model.Finding{},
		NotChecked: append([]Failure{}, r.failures...),
		Elsewhere:  r.queue.count(elsewhere),
		Remaining:  r.queue.count(waiting),
	}

	for _, address := range slices.SortedFunc(maps.Keys(r.findings), addr.Instance.Compare) {
		result.Drift = append(result.Drift, r.findings[address])
	}
	return result
}

func (r *run) showProgress() {
	done := r.queue.due - r.queue.count(waiting) - r.queue.count(taken)
	r.Progress(done, max(done, r.total))
}
