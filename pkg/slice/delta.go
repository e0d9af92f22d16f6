package slice

import (
	"fmt"
	"slices"
	"strings"

	"kld/pkg/addr"
	"kld/pkg/statefile"
)

// Delta replaces a part of a trunk. What it names but does not hold is removed.
type Delta struct {
	Selection
	// Checks names the check results that are replaced. The name of a module stands for all within it.
	Checks []string
	// Content holds the new resources, outputs and check results.
	Content *statefile.File
	// Keys narrow the blocks and the check results. What they do not hold stays as it is.
	Keys Keys
}

// NewDelta returns what a save of a slice changes in its trunk.
//
// The binary also rewrites what it only read, which is dropped. A managed
// resource that is neither written nor read may have been created, so
// dropping it would lose its only record: that is an error.
func NewDelta(save *statefile.File, writes, reads Selection, checks []string) (Delta, error) {
	known := setOf(slices.Concat(writes.Blocks, reads.Blocks))
	for _, resource := range save.Resources {
		block := resource.Addr.Block()
		if !known[block] && block.Mode() == addr.Managed {
			return Delta{}, fmt.Errorf("the save holds %s, which the apply did not reserve", resource.Addr)
		}
	}

	content := Cut(save, writes)
	replaced := setOf(checks)
	content.Checks = filter(save.Checks, func(e statefile.Entry) bool { return isWithinAny(e.Name, replaced) })
	return Delta{Selection: writes, Checks: checks, Content: content}, nil
}

// isWithinAny reports whether a dotted name, or a part of it that ends before a dot, is among names.
func isWithinAny(name string, names map[string]bool) bool {
	for end := len(name); end > 0; end = strings.LastIndexByte(name[:end], '.') {
		if names[name[:end]] {
			return true
		}
	}
	return false
}

// NewKeyedDelta is NewDelta for a slice that keys narrow. A managed instance that they do not hold is an error too.
func NewKeyedDelta(save *statefile.File, writes, reads Selection, checks []string, keys Keys) (Delta, error) {
	delta, err := NewDelta(save, writes, reads, checks)
	if err != nil || len(keys) == 0 {
		return delta, err
	}

	index := keys.Index()
	for _, resource := range save.Resources {
		if resource.Addr.Block().Mode() != addr.Managed {
			continue
		}

		blockFilter := index.Filter(resource.Addr.Block())
		moduleHeld := blockFilter.HoldsModule(resource.Addr.Module())
		for _, object := range resource.Objects {
			if !moduleHeld || !blockFilter.Own.Holds(object.Key) {
				stray := addr.Instance{Resource: resource.Addr, Key: object.Key}
				return Delta{}, fmt.Errorf("the save holds %s, whose key the apply did not reserve", stray)
			}
		}
	}

	delta.Keys = keys
	delta.Content = index.Narrow(delta.Content)
	return delta, nil
}
