package history

import (
	"context"
	"slices"
	"strings"

	"kld/internal/attrs"
	"kld/pkg/addr"
)

// Blamed is a value, with the step that last changed it.
type Blamed struct {
	// Value has the path and, as After, the value.
	Value attrs.Change
	// Step is nil if that lies in versions that were pruned, or that kld cannot see into.
	Step *Step
}

// stepsPerRead is small, since most attributes are explained long before the history ends.
const stepsPerRead = 100

// Blame explains each value of an object or output, whose JSON is that in the Reader's Head. A null is no value.
// With namesOnly it explains whole top-level attributes, and gives no values.
func (r Reader) Blame(ctx context.Context, address addr.Instance, current []byte, namesOnly bool) ([]Blamed, error) {
	reduce := func(changes []attrs.Change) []attrs.Change {
		// Paths in parentheses are the binary's bookkeeping.
		changes = slices.DeleteFunc(changes, func(change attrs.Change) bool { return strings.HasPrefix(change.Path, "(") })
		if namesOnly {
			return attrs.NamesOnly(changes)
		}
		return changes
	}

	var blamed []Blamed
	for _, value := range reduce(compare(address, nil, current)) {
		blamed = append(blamed, Blamed{Value: value})
	}

	position := Position{Address: address, Below: r.Head.Number + 1}
	for slices.ContainsFunc(blamed, isUnexplained) {
		steps, err := r.Trail(ctx, position, stepsPerRead)
		if err != nil {
			return nil, err
		}

		for _, step := range steps {
			if step.Opaque {
				return blamed, nil
			}
			explain(blamed, step, reduce(step.Changes()))
			position = step.Rest
		}

		if len(steps) < stepsPerRead {
			break
		}
	}
	return blamed, nil
}

func isUnexplained(value Blamed) bool { return value.Step == nil }

// explain lays to a step the unexplained values that it has changed, wholly or in part.
func explain(blamed []Blamed, step Step, changes []attrs.Change) {
	changed := map[string]bool{}
	holdsChange := map[string]bool{}
	for _, change := range changes {
		changed[change.Path] = true
		for _, outer := range outerPaths(change.Path) {
			holdsChange[outer] = true
		}
	}
	isChanged := func(path string) bool { return changed[path] }

	for i, value := range blamed {
		path := value.Value.Path
		if value.Step == nil && (changed[path] || holdsChange[path] || slices.ContainsFunc(outerPaths(path), isChanged)) {
			blamed[i].Step = &step
		}
	}
}

// outerPaths returns the paths of all that holds a value. A cut within a quoted key gives text that is no path, and so matches none.
func outerPaths(path string) []string {
	var outer []string
	for i, r := range path {
		if r == '.' || r == '[' {
			outer = append(outer, path[:i])
		}
	}
	return outer
}
