package review

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"kld/internal/kl/engine"
	"kld/pkg/addr"
)

// action is what a plan does to an instance or an output. The worse ones come first.
type action int

const (
	destroy action = iota
	replace
	forget
	update
	create
	importing
	move
	read
	refresh
	// other is an action that a newer binary has added.
	other
)

var actionNames = map[action]string{
	destroy: "destroy", replace: "replace", forget: "forget", update: "update", create: "create",
	importing: "import", move: "move", read: "read", refresh: "refresh", other: "change",
}

func (a action) String() string { return actionNames[a] }

// actionNamed takes an engine.Change's Verb.
func actionNamed(verb string) action {
	if verb == "delete" {
		return destroy
	}
	for known, name := range actionNames {
		if name == verb {
			return known
		}
	}
	return other
}

// change is one row of a review.
type change struct {
	action action
	// instance is zero for an output, and output is empty for an instance.
	instance addr.Instance
	output   string
	// notes are what else happens, such as a move.
	notes []string
	// detail is the "change" object of `show -json`.
	detail gjson.Result
}

func (c change) isOutput() bool { return c.output != "" }

func (c change) address() string {
	if c.isOutput() {
		return "output." + c.output
	}
	return c.instance.String()
}

// changesIn lists the changes in a document of `show -json`: resources before outputs, and destroys first.
// What a refresh has found is a change only in a plan that does nothing else.
func changesIn(document []byte, refreshOnly bool) ([]change, error) {
	if !gjson.ValidBytes(document) {
		return nil, errors.New("the plan's JSON is damaged")
	}

	list := "resource_changes"
	if refreshOnly {
		list = "resource_drift"
	}

	var resources []change
	for _, entry := range gjson.GetBytes(document, list).Array() {
		var planned engine.Change
		if err := json.Unmarshal([]byte(entry.Raw), &planned); err != nil {
			return nil, fmt.Errorf("the plan's JSON cannot be read: %w", err)
		}
		if planned.Matters() {
			resources = append(resources, resourceChange(planned, entry, refreshOnly))
		}
	}

	var outputs []change
	gjson.GetBytes(document, "output_changes").ForEach(func(name, detail gjson.Result) bool {
		if verb := detail.Get("actions.0").Str; verb != "no-op" {
			outputs = append(outputs, change{action: actionNamed(verb), output: name.Str, detail: detail})
		}
		return true
	})

	// The binary has sorted them by address.
	worstFirst := func(a, b change) int { return cmp.Compare(a.action, b.action) }
	slices.SortStableFunc(resources, worstFirst)
	slices.SortStableFunc(outputs, worstFirst)
	return append(resources, outputs...), nil
}

func resourceChange(planned engine.Change, entry gjson.Result, refreshOnly bool) change {
	found := change{action: actionNamed(planned.Verb()), instance: planned.Address, detail: entry.Get("change")}

	if refreshOnly {
		if found.action == destroy {
			found.notes = append(found.notes, "the object is gone")
		}
		found.action = refresh
	}

	if planned.Moved() {
		found.notes = append(found.notes, "moved from "+planned.Previous.String())
	}
	if planned.Change.Importing != nil && found.action != importing {
		found.notes = append(found.notes, "imported")
	}
	if deposed := entry.Get("deposed").Str; deposed != "" {
		found.notes = append(found.notes, "the deposed object "+deposed)
	}
	if note, isKnown := reasonNotes[planned.Reason]; isKnown {
		found.notes = append(found.notes, note)
	}
	return found
}

// reasonNotes words those of the binary's reasons that no diff shows.
var reasonNotes = map[string]string{
	"replace_because_tainted": "tainted",
	"replace_by_request":      "-replace names it",
	"replace_by_triggers":     "replace_triggered_by",
}
