// Package slice cuts a part from a state, and turns a changed part into a delta.
//
// A slice is a valid state file that holds some blocks of its trunk, the full state, whole.
// It has a lineage of its own, because the binaries compare only lineage and
// serial: under the trunk's lineage a slice could erase the rest of the state.
package slice

import (
	"slices"
	"strings"

	"github.com/google/uuid"

	"kld/pkg/addr"
	"kld/pkg/statefile"
)

const lineagePrefix = "kld-slice-"

// Lineage returns the lineage of the slice with the given id.
func Lineage(id uuid.UUID) string { return lineagePrefix + id.String() }

// ParseLineage reports whether a lineage marks a slice, and returns its id if it has one.
func ParseLineage(lineage string) (id uuid.UUID, isSlice bool) {
	text, isSlice := strings.CutPrefix(lineage, lineagePrefix)
	if isSlice {
		id, _ = uuid.Parse(text)
	}
	return id, isSlice
}

// Selection names a part of a state.
type Selection struct {
	Blocks  []addr.Block `json:"blocks,omitempty"`
	Outputs []string     `json:"outputs,omitempty"`
}

// Empty reports whether s names nothing.
func (s Selection) Empty() bool { return len(s.Blocks)+len(s.Outputs) == 0 }

// Plus returns what either selection names. What both name is in it twice.
func (s Selection) Plus(other Selection) Selection {
	return Selection{
		Blocks:  slices.Concat(s.Blocks, other.Blocks),
		Outputs: slices.Concat(s.Outputs, other.Outputs),
	}
}

// Cut returns the selected part of a file, without check results. It shares the file's memory.
func Cut(file *statefile.File, selection Selection) *statefile.File {
	blocks := setOf(selection.Blocks)
	outputs := setOf(selection.Outputs)

	return &statefile.File{
		Header:    file.Header,
		Resources: filter(file.Resources, func(r statefile.Resource) bool { return blocks[r.Addr.Block()] }),
		Outputs:   filter(file.Outputs, func(e statefile.Entry) bool { return outputs[e.Name] }),
	}
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
