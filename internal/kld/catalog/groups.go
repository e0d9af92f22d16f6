package catalog

import (
	"slices"
	"strings"

	"kld/internal/api"
	"kld/pkg/addr"
)

// Groups sums up what a module instance holds, in the order of the addresses. It leaves ChangedAt unset.
// drifted counts the drifted instances of each resource.
func (c *Catalog) Groups(module addr.ModuleInstance, drifted map[addr.Resource]int64) []api.Group {
	var groups []api.Group

	// The resources of a group follow each other, and all begin with its prefix.
	var prefixes []string

	for _, e := range c.within(module) {
		if len(groups) == 0 || !strings.HasPrefix(e.Resource.String(), prefixes[len(prefixes)-1]) {
			group, prefix := groupOf(e.Resource, module)
			groups = append(groups, group)
			prefixes = append(prefixes, prefix)
		}

		group := &groups[len(groups)-1]
		group.Instances += int64(len(e.Keys))
		group.Since = max(group.Since, e.newest)
	}

	// An address sorts just after its prefix.
	for resource, count := range drifted {
		after, _ := slices.BinarySearch(prefixes, resource.String())
		if after > 0 && strings.HasPrefix(resource.String(), prefixes[after-1]) {
			groups[after-1].Drifted += count
		}
	}
	return groups
}

// groupOf returns the empty group to which a resource below a module belongs, and how the addresses in it begin.
func groupOf(resource addr.Resource, module addr.ModuleInstance) (group api.Group, prefix string) {
	address := resource.String()

	child := resource.Module()
	if child == module {
		return api.Group{Type: typeOf(resource)}, address[:strings.LastIndexByte(address, '.')+1]
	}

	for !isChild(child, module) {
		child = child.Parent()
	}
	return api.Group{Module: child.String()}, address[:len(child.String())+1]
}

// isChild compares paths without keys, which is enough for a module that lies below the other, and needs no parsing.
func isChild(below, module addr.ModuleInstance) bool {
	parent, _ := below.Module().Parent()
	return parent == module.Module()
}
