package console

import (
	"fmt"
	"slices"

	"kld/internal/api"
	"kld/pkg/model"
)

const (
	versionsPerPage    = 50
	differencesPerPage = 40
)

type versionsPage struct {
	Versions []versionEntry
	Pager    pager
}

type versionEntry struct {
	model.Version
	// Growth is in instances, against the version before. It is 0 if that is not on the page.
	Growth int64
	// IsWhole is set if kld cannot see inside the version. HasChanges is set if it can be compared with the one before.
	IsWhole    bool
	HasChanges bool
}

// Versions is the timeline of a state.
func Versions(v *Visit) error {
	if err := v.enterLiveState("versions", "Versions"); err != nil {
		return err
	}

	list, err := get[api.Versions](v, v.stateAPI("versions", "limit", versionsPerPage, "cursor", v.query("cursor")))
	if err != nil {
		return err
	}
	page := versionsPage{Pager: v.pagerAfter(list.Next)}

	for i, version := range list.Versions {
		entry := versionEntry{Version: version, IsWhole: isWhole(version)}

		switch {
		case entry.IsWhole:
		case i+1 == len(list.Versions):
			// Without a next page, this is the first version, or those before it have been pruned.
			entry.HasChanges = list.Next != ""
		case !isWhole(list.Versions[i+1]):
			entry.HasChanges = true
			entry.Growth = version.Instances - list.Versions[i+1].Instances
		}
		page.Versions = append(page.Versions, entry)
	}

	return v.render("versions", page)
}

func isWhole(version model.Version) bool {
	return model.Snapshot{Version: version}.RequireRows() != nil
}

type diffPage struct {
	From    int64
	To      int64
	Entries []diffEntry
	Pager   pager
	Command string

	// All is set if the page shows one instance alone, and leads back to the others.
	All string
	// Repaired is set if the visitor has just made the later version.
	Repaired bool
}

type diffEntry struct {
	Address string
	Change  api.ChangeKind
	Changes changeTable
}

// Diff compares two versions, by instance and attribute.
func Diff(v *Visit) error {
	if err := v.enterState("versions", "Changes"); err != nil {
		return err
	}

	diff, err := get[api.Diff](v, v.stateAPI("diff",
		"from", v.query("from"), "to", v.query("to"), "limit", differencesPerPage, "cursor", v.query("cursor")))
	if err != nil {
		return err
	}

	page := diffPage{From: diff.From, To: diff.To, Repaired: v.query("repaired") != ""}
	page.Command = v.command("diff", fmt.Sprint(diff.From), fmt.Sprint(diff.To))

	differences, links, err := window(v, diff.Changes, differencesPerPage, diff.Next)
	if err != nil {
		return err
	}
	tables := v.newChangeTables()

	if only := v.query("only"); only != "" {
		differences = slices.DeleteFunc(differences, func(difference api.Difference) bool { return difference.Address != only })
		tables.perEntry = changesPerPage
		page.All = v.here("only", "")
	} else {
		page.Pager = links
	}

	for _, difference := range differences {
		before := place{Address: difference.Address, Version: diff.From}
		after := place{Address: difference.Address, Version: diff.To}

		table := tables.add(difference.Attributes, before, after)
		if page.All == "" {
			table.More = v.here("only", difference.Address, "to", diff.To)
		}
		page.Entries = append(page.Entries, diffEntry{Address: difference.Address, Change: difference.Change, Changes: table})
	}

	return v.render("diff", page)
}
