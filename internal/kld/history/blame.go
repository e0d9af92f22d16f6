package history

import (
	"context"
	"errors"
	"slices"
	"strings"

	"kld/internal/attrs"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// Blamed is a value, with the step that last changed it.
type Blamed struct {
	// Value has the path and, as After, the value.
	Value attrs.Change
	// Step is nil if that lies in versions that were pruned, or that kld cannot see into. It has no Before or After.
	Step *Step
}

const (
	// stepsPerRead is small, since most attributes are explained long before the history ends.
	stepsPerRead = 100

	// blamedBytes is the memory that a value takes here and in the reply, beyond what the comparer has counted.
	blamedBytes = 800
	// maxRepeated is the most bytes of sources and former addresses in a blame, which repeats them for each value.
	maxRepeated = 64 << 20
)

var (
	errTooManyValues = errors.New("a comparison was over its limits")

	errTooMuchRepeated = model.Errorf(model.TooLarge, "too_large",
		"the sources and former addresses in this blame take more than 64 MiB; `kl query history` gives each of them once")
)

// HoldForBlame comes before the object that is to be blamed is read. It holds what the blame is likely to need in all.
func (r *Reader) HoldForBlame(ctx context.Context, address addr.Instance, currentBytes int64) error {
	sizes, err := r.sizes(ctx, r.belowHead(address), stepsPerRead)
	if err != nil {
		return err
	}

	_, bytes := fitting(sizes, batchBytes)
	r.kept += copiesOfEvent * currentBytes
	return r.Hold(r.kept + r.Detail.Footprint(2*currentBytes+bytes))
}

func (r *Reader) belowHead(address addr.Instance) Position {
	return Position{Address: address, Below: r.Head.Number + 1}
}

// Blame explains each value of an object or output, whose JSON is that in the Reader's Head. A null is no value.
//
// If the Reader's Detail is attrs.Names, it explains whole top-level attributes, and gives no values. It does
// the same if some version has too many values to compare, and the result then ends with attrs.TooMuch.
func (r *Reader) Blame(ctx context.Context, address addr.Instance, current []byte) ([]Blamed, error) {
	keptBefore := r.kept

	blamed, err := r.blameIn(ctx, r.Detail, address, current)
	if !errors.Is(err, errTooManyValues) {
		return blamed, err
	}

	if r.Detail != attrs.Names {
		r.kept = keptBefore
		blamed, err = r.blameIn(ctx, attrs.Names, address, current)
		if err != nil && !errors.Is(err, errTooManyValues) {
			return nil, err
		}
	}
	return append(blamed, Blamed{Value: attrs.Change{Path: attrs.TooMuch}}), nil
}

// blameIn returns what it has found so far along with errTooManyValues.
func (r *Reader) blameIn(ctx context.Context, detail attrs.Detail, address addr.Instance, current []byte) ([]Blamed, error) {
	comparer := r.newComparer(detail)
	values, err := changedValues(ctx, comparer, address, nil, current)

	r.kept += comparer.Kept() + blamedBytes*int64(len(values))
	if err := r.holdBeyond(0); err != nil {
		return nil, err
	}

	blamed := make([]Blamed, len(values))
	for i, value := range values {
		blamed[i].Value = value
	}
	if err != nil {
		return blamed, err
	}

	if detail == attrs.Values {
		detail = attrs.Paths
	}
	return blamed, r.explainAll(ctx, detail, address, newUnexplained(blamed))
}

// explainAll goes back through the history until nothing is left to explain.
func (r *Reader) explainAll(ctx context.Context, detail attrs.Detail, address addr.Instance, pending unexplained) error {
	position := r.belowHead(address)
	var repeated int64

	for len(pending) > 0 {
		steps, err := r.readBatch(ctx, position, stepsPerRead, batchBytes)
		if err != nil || len(steps) == 0 {
			return err
		}

		for _, step := range steps {
			if step.Opaque || len(pending) == 0 {
				return nil
			}
			position = step.Rest

			changes, err := changedValues(ctx, r.newComparer(r.detailOf(step, detail)), step.Address, step.Before, step.After)
			if err != nil {
				return err
			}

			// The result must not keep the batch in memory.
			step.Before = nil
			step.After = nil
			explained := pending.explain(&step, changes)

			bytes := step.sourceBytes + int64(len(step.State.Environment)+len(step.State.Name))
			if step.Address != address {
				bytes += int64(len(step.Address.String()))
			}
			repeated += int64(explained) * bytes
			if repeated > maxRepeated {
				return errTooMuchRepeated
			}

			r.kept += copiesOfEvent * int64(explained) * bytes
			if err := r.holdBeyond(0); err != nil {
				return err
			}
		}
	}
	return nil
}

// changedValues compares two objects, and leaves out the binary's bookkeeping, whose paths are in parentheses.
// If that is over the comparer's limits, it returns some names along with errTooManyValues.
func changedValues(ctx context.Context, comparer *attrs.Comparer, address addr.Instance, before, after []byte) ([]attrs.Change, error) {
	changes, err := compare(ctx, comparer, address, before, after)
	if attrs.IsCut(changes) {
		err = errTooManyValues
	}
	return slices.DeleteFunc(changes, func(change attrs.Change) bool { return strings.HasPrefix(change.Path, "(") }), err
}
