// Package catalog keeps the addresses of a state's instances in memory, to search them and to sum them up by module.
//
// No index of the database can find any part of an address, and one that could would slow every write.
// A Catalog is immutable, belongs to one commit, and holds no value. The next one is made from it and
// the resources that have changed.
package catalog

import (
	"slices"
	"strings"

	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/store"
)

// Catalog lists the instances of one version.
type Catalog struct {
	head model.Snapshot
	// entries are sorted by the text of their address, so all that lies in a module is one range.
	entries []*entry
}

// entry is a resource that has instances.
type entry struct {
	store.Roster
	// foldedAddress and foldedKeys are what a search looks through: in lower case, and the keys as one text.
	foldedAddress string
	foldedKeys    string
	// newest is the last version that wrote one of the instances.
	newest int64
}

func newEntry(roster store.Roster) *entry {
	return &entry{
		Roster:        roster,
		foldedAddress: strings.ToLower(roster.Resource.String()),
		foldedKeys:    strings.ToLower(strings.Join(roster.Keys, "")),
		newest:        slices.Max(roster.Since),
	}
}

// with returns the catalog of a later version, in which the given resources differ. It reorders them.
func (c *Catalog) with(head model.Snapshot, changed []store.Roster) *Catalog {
	slices.SortFunc(changed, func(a, b store.Roster) int { return strings.Compare(a.Resource.String(), b.Resource.String()) })

	entries := make([]*entry, 0, len(c.entries)+len(changed))
	rest := c.entries

	for _, roster := range changed {
		at, found := position(rest, roster.Resource.String())
		entries = append(entries, rest[:at]...)

		rest = rest[at:]
		if found {
			rest = rest[1:]
		}
		if len(roster.Keys) > 0 {
			entries = append(entries, newEntry(roster))
		}
	}

	return &Catalog{head: head, entries: append(entries, rest...)}
}

// position returns where an address stands among entries, or would.
func position(entries []*entry, address string) (at int, found bool) {
	return slices.BinarySearchFunc(entries, address, func(e *entry, address string) int {
		return strings.Compare(e.Resource.String(), address)
	})
}

// within returns the entries at and below a module instance.
func (c *Catalog) within(module addr.ModuleInstance) []*entry {
	if module.Module().IsRoot() {
		return c.entries
	}

	// '/' follows '.'.
	first, _ := position(c.entries, module.String()+".")
	end, _ := position(c.entries, module.String()+"/")
	return c.entries[first:end]
}

// typeOf returns a resource's type, with "data." before that of a data source.
func typeOf(resource addr.Resource) string {
	local := resource.Block().Local().String()
	return local[:strings.LastIndexByte(local, '.')]
}
