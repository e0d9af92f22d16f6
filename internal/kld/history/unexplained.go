package history

import (
	"slices"
	"sort"
	"strings"

	"kld/internal/attrs"
)

// unexplained holds the values that have no step yet, sorted by their paths. Those below any one path stand together.
type unexplained []*Blamed

func newUnexplained(blamed []Blamed) unexplained {
	values := make(unexplained, len(blamed))
	for i := range blamed {
		values[i] = &blamed[i]
	}

	slices.SortFunc(values, func(a, b *Blamed) int { return strings.Compare(a.Value.Path, b.Value.Path) })
	return values
}

// explain lays to a step the values that it has changed, wholly or in part. It drops them, and returns their number.
func (u *unexplained) explain(step *Step, changes []attrs.Change) int {
	found := false
	lay := func(values unexplained) {
		for _, value := range values {
			value.Step = step
			found = true
		}
	}

	for _, change := range changes {
		u.touchedBy(change.Path, lay)
	}
	if !found {
		return 0
	}

	before := len(*u)
	*u = slices.DeleteFunc(*u, func(value *Blamed) bool { return value.Step != nil })
	return before - len(*u)
}

// touchedBy visits the values at, above and below a path. It compares each piece of the path once, and not each
// beginning, which would take the square of its length. A cut within a quoted key is no path, and so matches none.
func (u unexplained) touchedBy(path string, visit func(unexplained)) {
	done := 0
	for end := 1; end <= len(path) && len(u) > 0; end++ {
		if end < len(path) && path[end] != '.' && path[end] != '[' {
			continue
		}

		u = u.continuingWith(done, path[done:end])
		done = end

		// The shortest come first.
		exact := sort.Search(len(u), func(i int) bool { return len(u[i].Value.Path) > done })
		visit(u[:exact])
	}

	visit(u.continuingWith(done, "."))
	visit(u.continuingWith(done, "["))
}

// continuingWith narrows values whose paths agree up to an offset to those that have a piece next.
func (u unexplained) continuingWith(offset int, piece string) unexplained {
	pieceOf := func(i int) string {
		rest := u[i].Value.Path[offset:]
		return rest[:min(len(rest), len(piece))]
	}

	start := sort.Search(len(u), func(i int) bool { return pieceOf(i) >= piece })
	end := sort.Search(len(u), func(i int) bool { return pieceOf(i) > piece })
	return u[start:end]
}
