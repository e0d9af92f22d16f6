// Package keyindex finds things by the keys in their addresses.
//
// The keys of an address are those of addr.Target.Keys, one for each step. In a pattern, a missing
// key stands for every key. In what is indexed, a missing key means that the step has none.
package keyindex

import (
	"strings"

	"kld/pkg/addr"
)

// Index holds items whose addresses begin with the same steps. The zero Index is empty.
// It is not safe for concurrent use, not even for reading.
type Index[T any] struct {
	items []T
	keys  [][]addr.Key
	// tables has a table for each shape of pattern that has been asked for. Thousands of
	// patterns share a few shapes, so each costs one look-up and not a pass over the items.
	tables map[shape]map[string][]T
}

// shape has a letter for each step of a pattern, which says whether the step has a key.
type shape string

const (
	keyed   = 'k'
	unkeyed = '*'
)

// Add puts an item in the index.
func (x *Index[T]) Add(keys []addr.Key, item T) {
	x.items = append(x.items, item)
	x.keys = append(x.keys, keys)
	x.tables = nil
}

// Matching returns the items that have all the keys of a pattern. The caller must not modify the list.
func (x *Index[T]) Matching(pattern []addr.Key) []T {
	wanted := shapeOf(pattern)

	table, built := x.tables[wanted]
	if !built {
		table = x.buildTable(wanted)
	}
	return table[wanted.pick(pattern)]
}

func (x *Index[T]) buildTable(wanted shape) map[string][]T {
	table := map[string][]T{}
	for i, item := range x.items {
		picked := wanted.pick(x.keys[i])
		table[picked] = append(table[picked], item)
	}

	if x.tables == nil {
		x.tables = map[shape]map[string][]T{}
	}
	x.tables[wanted] = table
	return table
}

func shapeOf(pattern []addr.Key) shape {
	letters := make([]byte, len(pattern))
	for step, key := range pattern {
		letters[step] = keyed
		if key.Kind() == addr.NoKey {
			letters[step] = unkeyed
		}
	}
	return shape(letters)
}

// pick joins the keys of the steps that are keyed in s.
func (s shape) pick(keys []addr.Key) string {
	var picked strings.Builder
	for step, key := range keys[:min(len(keys), len(s))] {
		if s[step] == keyed {
			picked.WriteString(key.String())
			picked.WriteByte('.')
		}
	}
	return picked.String()
}
