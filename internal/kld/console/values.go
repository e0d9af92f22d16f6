package console

// Every value of a state reaches a template through this file, which is where secrets are masked.

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/tidwall/gjson"

	"kld/internal/api"
	"kld/internal/attrs"
	"kld/pkg/addr"
	"kld/pkg/model"
)

const (
	// maxValueText is the most characters of a value in a list.
	maxValueText = 160
	// maxRevealedText is the most characters on the page that shows a value in full.
	maxRevealedText = 200_000

	// A page shows up to changesPerPage changed attributes, of which one instance gets up to changesPerEntry.
	// Once they are used up, each further instance still gets leastChanges.
	changesPerPage  = 150
	changesPerEntry = 30
	leastChanges    = 2
)

// value is one value as a page shows it.
type value struct {
	// Text is empty if the value is masked.
	Text   string
	Masked bool
	// Reveal is where to POST for the whole value. It is set if that is masked or cut short, and lies in a version.
	Reveal string
}

// place says where a value lies. Version is 0 if it is in no version, or in one that is not known.
type place struct {
	// State is zero for the visit's own.
	State   model.StateName
	Address string
	Path    string
	Version int64
}

// valueOf returns nil for a value that is absent, as all are for a caller who may not see values.
func (v *Visit) valueOf(raw json.RawMessage, sensitive bool, at place) *value {
	if raw == nil {
		return nil
	}

	shown := &value{Masked: sensitive}
	whole := string(raw)

	if !sensitive {
		// Quoting shows what is invisible, such as a line break or a character that turns text around.
		if parsed := gjson.Parse(whole); parsed.Type == gjson.String {
			whole = strconv.Quote(parsed.Str)
		}
		shown.Text = clip(maxValueText, whole)
	}

	if shown.Text != whole && at.Version > 0 {
		shown.Reveal = stateLink(cmp.Or(at.State, v.stateName()), "reveal", "address", at.Address, "path", at.Path, "at", at.Version)
	}
	return shown
}

// changeTable is the changed attributes of one instance.
type changeTable struct {
	Rows []changeRow
	// Omitted counts those that had no room, and More is where to see them, if anywhere.
	Omitted int64
	More    string
}

type changeRow struct {
	Path   string
	Before *value
	After  *value
}

// HasValues is false for a caller who sees only the names.
func (t changeTable) HasValues() bool {
	return len(t.Rows) > 0 && (t.Rows[0].Before != nil || t.Rows[0].After != nil)
}

// changeTables makes the tables of one page, and keeps their size within bounds.
type changeTables struct {
	visit    *Visit
	perEntry int
	used     int
}

func (v *Visit) newChangeTables() *changeTables {
	return &changeTables{visit: v, perEntry: changesPerEntry}
}

// add takes the places of both sides without their Path.
func (t *changeTables) add(changes []attrs.Change, before, after place) changeTable {
	room := min(len(changes), t.perEntry, max(changesPerPage-t.used, leastChanges))
	t.used += room

	table := changeTable{Omitted: int64(len(changes) - room)}
	for _, change := range changes[:room] {
		before.Path = change.Path
		after.Path = change.Path

		table.Rows = append(table.Rows, changeRow{
			Path:   change.Path,
			Before: t.visit.valueOf(change.Before, change.Sensitive, before),
			After:  t.visit.valueOf(change.After, change.Sensitive, after),
		})
	}
	return table
}

type revealPage struct {
	place
	Text string
	// Command is set if Text has been cut short.
	Command string
}

// Reveal shows a value in full, which the API audits.
func Reveal(v *Visit) error {
	if err := v.enterState("resources", "Value"); err != nil {
		return err
	}

	address, err := addr.ParseInstance(v.query("address"))
	if err != nil {
		return model.Errorf(model.Invalid, "invalid_address", "%v", err)
	}

	query := api.RevealRequest{Address: address, Path: v.query("path"), At: v.query("at")}
	revealed, err := send[api.Revealed](v, http.MethodPost, v.stateAPI("reveal"), query)
	if err != nil {
		return err
	}

	whole := revealedText(query.Path, revealed.Values)
	page := revealPage{
		place: place{Address: address.String(), Path: query.Path, Version: revealed.Version},
		Text:  clip(maxRevealedText, whole),
	}
	if page.Text != whole {
		page.Command = v.command("state", "pull")
	}
	return v.render("reveal", page)
}

// revealedText gives a single string as it is, so that it can be copied.
func revealedText(path string, values []attrs.Change) string {
	if len(values) == 1 && values[0].Path == path {
		return gjson.ParseBytes(values[0].After).String()
	}

	var text []byte
	for _, value := range values {
		text = append(text, value.Path+" = "+string(value.After)+"\n"...)
	}
	return string(text)
}
