package drift

import (
	"context"
	"errors"
	"slices"
	"strings"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan"
	"kld/internal/kl/plan/runner"
	"kld/internal/ui"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// Failure is something that could not be checked.
type Failure struct {
	Addresses []addr.Instance `json:"addresses"`
	Instances int             `json:"instances"`
	// Error is one line, and Diagnostics all that the binary has said, if it ran.
	Error       string `json:"error"`
	Diagnostics string `json:"-"`
}

// mostPlans is how many plans one batch gets. That is enough to find one bad block among a thousand by halving.
const mostPlans = 22

// checkDespiteFailures checks as much of a batch as it can, so that one bad block does not hide the drift of its neighbours.
func (r *run) checkDespiteFailures(ctx context.Context, inspector *plan.Inspector, batch []*item) {
	pending := [][]*item{batch}

	for plans := 0; len(pending) > 0; {
		// Another slice may have needed some of them meanwhile.
		items := slices.DeleteFunc(slices.Clone(pending[0]), func(each *item) bool { return each.status == checked })
		pending = pending[1:]
		if len(items) == 0 {
			continue
		}

		plans++
		err := r.check(ctx, inspector, items)
		if ctx.Err() != nil {
			return
		}

		if err != nil {
			lost, again := r.divide(items, err)
			if plans+len(pending)+len(again) > mostPlans {
				lost, again = items, nil
			}
			r.giveUpOn(ctx, lost, err)
			pending = append(pending, again...)
		}
		r.showProgress()
	}
}

// divide sorts the items of a plan that has failed into those that are lost, and batches that are worth another try.
func (r *run) divide(items []*item, err error) (lost []*item, again [][]*item) {
	failure, binaryRefused := errors.AsType[*runner.Failure](err)
	_, needsTrunk := errors.AsType[*plan.Refusal](err)
	if len(items) == 1 || !binaryRefused && !needsTrunk {
		return items, nil
	}

	var others []*item
	if binaryRefused {
		spoilt := spoiltBy(r.Basis.Graph, errorsIn(said(failure)))
		for _, each := range items {
			if slices.ContainsFunc(spoilt[each.place.Node], each.place.Keys.Overlaps) {
				lost = append(lost, each)
			} else {
				others = append(others, each)
			}
		}
	}

	if len(lost) == 0 {
		half := len(items) / 2
		return nil, [][]*item{items[:half], items[half:]}
	}
	return lost, [][]*item{others}
}

// giveUpOn records that some items have not been checked.
func (r *run) giveUpOn(ctx context.Context, items []*item, cause error) {
	items = slices.DeleteFunc(slices.Clone(items), func(each *item) bool { return each.status == checked })
	if len(items) == 0 {
		return
	}

	failure := Failure{Addresses: partsOf(items), Instances: instancesIn(items), Error: ui.OneLine(cause)}
	if refused, binaryRefused := errors.AsType[*runner.Failure](cause); binaryRefused {
		failure.Diagnostics = said(refused)
		if reported := errorsIn(failure.Diagnostics); len(reported) > 0 {
			failure.Error = reported[0].summary
		}
	}

	r.queue.mark(items, failed)
	r.failures = append(r.failures, failure)
	r.Failed(failure)

	// If this fails too, the parts only keep their place at the head of the queue.
	_ = r.state.ReportDrift(ctx, model.DriftReport{Failed: failure.Addresses})
}

// said returns the binary's errors. A wrapper may have put them on standard output.
func said(failure *runner.Failure) string {
	if len(failure.Diagnostics) > 0 {
		return string(failure.Diagnostics)
	}
	return string(failure.Text)
}

// reportedError is one error in the binary's output.
type reportedError struct {
	summary string
	// subject is the address of the instance or the provider that it is about, or "".
	subject string
}

// errorsIn reads output without colours. It need not be exact, since it only decides what is tried again.
func errorsIn(output string) []reportedError {
	var reported []reportedError
	inError := false

	for line := range strings.Lines(output) {
		line = strings.TrimSpace(line)
		summary, beginsError := strings.CutPrefix(line, "Error: ")
		subject, namesSubject := strings.CutPrefix(line, "with ")

		switch {
		case beginsError:
			inError = true
			reported = append(reported, reportedError{summary: summary})
		case strings.HasPrefix(line, "Warning: "):
			inError = false
		case inError && namesSubject && strings.HasSuffix(subject, ","):
			inError = false
			reported[len(reported)-1].subject = strings.TrimSuffix(subject, ",")
		}
	}
	return reported
}

// spoiltBy returns the places that some errors are about, and all that need those.
func spoiltBy(graph *refgraph.Graph, reported []reportedError) map[*refgraph.Node][]refgraph.Keys {
	var queue []refgraph.Place
	for _, each := range reported {
		if place := placeOfSubject(graph, each.subject); place.Node != nil {
			queue = append(queue, place)
		}
	}

	spoilt := map[*refgraph.Node][]refgraph.Keys{}
	seen := map[refgraph.Place]bool{}

	for ; len(queue) > 0; queue = queue[1:] {
		place := queue[0]
		if seen[place] {
			continue
		}
		seen[place] = true
		spoilt[place.Node] = append(spoilt[place.Node], place.Keys)

		for _, edge := range place.Node.Readers {
			if reader, reads := place.Reader(edge); reads && edge.Kind != refgraph.Implied {
				queue = append(queue, reader)
			}
		}
	}
	return spoilt
}

// placeOfSubject returns a place with no Node if the configuration has none for the subject.
func placeOfSubject(graph *refgraph.Graph, subject string) refgraph.Place {
	if provider, err := addr.ParseProvider(subject); err == nil && graph.Module(provider.Module) != nil {
		return refgraph.Place{Node: graph.Module(provider.Module).Provider(config.NewProviderID(provider.Source, provider.Alias))}
	}

	instance, err := addr.ParseInstance(subject)
	if err != nil {
		return refgraph.Place{}
	}
	return placeOf(graph, instance)
}
