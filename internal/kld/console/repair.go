package console

// A repair is guided in two steps. A GET shows the API's preview. Its form POSTs the same query back,
// with the version that the preview saw, and the API refuses that if the state has moved on.

import (
	"fmt"
	"net/http"
	"slices"

	"kld/internal/api"
	"kld/pkg/addr"
	"kld/pkg/model"
)

const (
	repairChangesPerPage = 40
	// maxWarnings is the most that a preview lists. It counts the rest.
	maxWarnings = 50
)

// repair is one kind of repair, as the query describes it.
type repair struct {
	tab   string
	title string
	// words are the arguments of kl for its preview.
	words []string
	// run previews the repair if expected is nil, and otherwise applies it to that version.
	run func(expected *int64) (api.Repair, error)
}

type repairPage struct {
	Title   string
	Address string
	// Save is set for a merge, and Prefer is then its choice for conflicts.
	Save   *model.Recovery
	Prefer string

	Version       int64
	TargetVersion int64
	Notice        string
	Warnings      []string
	MoreWarnings  int64

	Entries      []repairEntry
	Total        int64
	Unlisted     int64
	HasEffect    bool
	HasConflicts bool
	Pager        pager

	// Moved is set if this preview takes the place of one that the state has outdated.
	Moved   bool
	Confirm string
	Command string
}

// IsWhole reports whether this is the rollback of a whole state. That may have an effect without a listed change, as on a deleted state.
func (p repairPage) IsWhole() bool { return p.Save == nil && p.Address == "" }

type repairEntry struct {
	Address  string
	Action   api.Action
	Conflict bool
	Changes  changeTable
}

// preview fills in and shows a page, whose fields for its own kind of repair are set.
func (v *Visit) preview(r repair, page repairPage) error {
	report, err := r.run(nil)
	if err != nil {
		return err
	}

	page.Title = r.title
	page.Version = report.CurrentVersion
	page.TargetVersion = report.TargetVersion
	page.Notice = report.Notice
	page.Warnings = report.Warnings[:min(len(report.Warnings), maxWarnings)]
	page.MoreWarnings = int64(len(report.Warnings) - len(page.Warnings))

	page.Unlisted = int64(report.Omitted)
	page.Total = int64(len(report.Changes)) + page.Unlisted
	page.HasEffect = slices.ContainsFunc(report.Changes, func(change api.RepairChange) bool { return change.Action != api.NoOp })
	page.HasConflicts = slices.ContainsFunc(report.Changes, func(change api.RepairChange) bool { return change.Conflict })

	page.Moved = v.query("moved") != ""
	page.Confirm = v.here("expect", report.CurrentVersion, "moved", "", "skip", "")
	page.Command = v.command(append(r.words, "--apply", "--expect-version", fmt.Sprint(report.CurrentVersion))...)

	changes, links, err := window(v, report.Changes, repairChangesPerPage, "")
	if err != nil {
		return err
	}
	page.Pager = links

	tables := v.newChangeTables()
	for _, change := range changes {
		before := place{Address: change.Address, Version: report.CurrentVersion}
		after := place{Address: change.Address, Version: report.TargetVersion}

		page.Entries = append(page.Entries, repairEntry{
			Address:  change.Address,
			Action:   change.Action,
			Conflict: change.Conflict,
			Changes:  tables.add(change.Attributes, before, after),
		})
	}

	return v.render("repair", page)
}

// confirm applies a repair to the version that its preview saw, and leads to what it has changed.
func (v *Visit) confirm(r repair) error {
	if v.query("expect") == "" {
		return model.Errorf(model.Invalid, "invalid_parameter", "a repair is confirmed from its preview")
	}
	expected, err := v.number("expect")
	if err != nil {
		return err
	}

	report, err := r.run(new(int64(expected)))
	switch {
	case model.HasCode(err, model.CodeMoved):
		return v.redirect(v.here("expect", "", "moved", true))
	case err != nil:
		return err
	case !report.Applied:
		return v.redirect(v.frame.State.Link(r.tab))
	}

	// The repair is done, so nothing may look like its failure. A version that is stored whole cannot be compared.
	isComparable := func(head *model.Snapshot) bool { return head != nil && head.RequireRows() == nil }
	after, err := get[api.Status](v, v.stateAPI("status"))
	if err != nil || !isComparable(v.frame.State.Head) || !isComparable(after.Head) {
		return v.redirect(v.frame.State.Link("versions"))
	}
	return v.redirect(v.frame.State.Link("diff", "from", report.CurrentVersion, "to", report.NewVersion, "repaired", true))
}

// enterRollback reads a rollback of the instance in the query, or else of the whole state.
func (v *Visit) enterRollback() (repair, error) {
	if err := v.enterState("versions", "Roll back"); err != nil {
		return repair{}, err
	}

	to, err := v.number("to")
	if err != nil {
		return repair{}, err
	}
	request := api.RollbackRequest{To: int64(to), WholeState: true}
	r := repair{tab: "versions", title: "Roll back the whole state", words: []string{"rollback", "state"}}

	if v.request.URL.Query().Has("address") {
		address, err := addr.ParseInstance(v.query("address"))
		if err != nil {
			return repair{}, model.Errorf(model.Invalid, "invalid_address", "%v", err)
		}

		request.WholeState = false
		request.Addresses = []addr.Instance{address}
		r.title = "Roll back one instance"
		r.words = []string{"rollback", "resource", address.String()}
	}

	r.words = append(r.words, "--to", fmt.Sprint(to))
	r.run = func(expected *int64) (api.Repair, error) {
		request.Apply = expected != nil
		request.ExpectVersion = expected
		return send[api.Repair](v, http.MethodPost, v.stateAPI("rollback"), request)
	}
	return r, nil
}

// PreviewRollback shows what a rollback would do.
func PreviewRollback(v *Visit) error {
	r, err := v.enterRollback()
	if err != nil {
		return err
	}
	return v.preview(r, repairPage{Address: v.query("address")})
}

// Rollback carries out a rollback that was previewed.
func Rollback(v *Visit) error {
	r, err := v.enterRollback()
	if err != nil {
		return err
	}
	return v.confirm(r)
}
