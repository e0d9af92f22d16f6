package engine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/tidwall/gjson"

	"kld/pkg/addr"
)

// Change is the part of a resource's change that scoping needs.
type Change struct {
	Address  addr.Instance `json:"address"`
	Previous addr.Instance `json:"previous_address"`
	Reason   string        `json:"action_reason"`
	Change   struct {
		Actions   tfjson.Actions  `json:"actions"`
		Importing json.RawMessage `json:"importing"`
		Before    json.RawMessage `json:"before"`
		After     json.RawMessage `json:"after"`

		// These have the shape of the value, with true for each part that is unknown or sensitive.
		AfterUnknown    json.RawMessage `json:"after_unknown"`
		BeforeSensitive json.RawMessage `json:"before_sensitive"`
		AfterSensitive  json.RawMessage `json:"after_sensitive"`
	} `json:"change"`
}

// Moved reports whether the instance changes its address.
func (c Change) Moved() bool { return c.Previous != addr.Instance{} && c.Previous != c.Address }

// Matters reports whether anything happens to the instance. An action that kl does not know matters.
func (c Change) Matters() bool {
	// OpenTofu lists the opening of an ephemeral resource in every plan.
	if c.Address.Resource.Block().Mode() == addr.Ephemeral {
		return false
	}
	return !c.Change.Actions.NoOp() || c.Moved() || c.Change.Importing != nil
}

// Does reports whether an action is among those of the change.
func (c Change) Does(action tfjson.Action) bool { return slices.Contains(c.Change.Actions, action) }

// Replaces reports whether a new object takes the place of one that is destroyed or forgotten, in either order.
func (c Change) Replaces() bool { return c.Does(tfjson.ActionCreate) && len(c.Change.Actions) > 1 }

// Verb describes the change in a word or two.
func (c Change) Verb() string {
	actions := c.Change.Actions
	switch {
	case c.Replaces():
		return "replace"
	case len(actions) == 0:
		return "change"
	case !actions.NoOp():
		return string(actions[0])
	case c.Moved():
		return "move"
	}
	return "import"
}

// OutputChange is what happens to an output of the root module.
type OutputChange struct {
	Actions      tfjson.Actions  `json:"actions"`
	Before       json.RawMessage `json:"before"`
	After        json.RawMessage `json:"after"`
	AfterUnknown json.RawMessage `json:"after_unknown"`
}

// Deletes reports whether the output leaves the state. That includes one which becomes null.
func (c OutputChange) Deletes() bool {
	becomesNull := c.Actions.Update() && string(c.After) == "null" && string(c.AfterUnknown) != "true"
	return c.Actions.Delete() || becomesNull
}

// Plan is the outline of `show -json`. The library's own type would also decode every value.
type Plan struct {
	Changes []Change                `json:"resource_changes"`
	Drift   []Change                `json:"resource_drift"`
	Outputs map[string]OutputChange `json:"output_changes"`
	// Errored is set if planning failed. The binary saves such a plan all the same.
	Errored bool `json:"errored"`

	// Only Terraform writes these.
	Applyable   bool       `json:"applyable"`
	Invocations []struct{} `json:"action_invocations"`
	Deferred    []struct{} `json:"deferred_changes"`
}

// ParsePlan reads the output of ShowJSON.
func ParsePlan(text []byte) (*Plan, error) {
	var plan Plan
	if err := json.Unmarshal(text, &plan); err != nil {
		return nil, fmt.Errorf("the plan's JSON cannot be read: %w", err)
	}
	return &plan, nil
}

// HasChanges reports what -detailed-exitcode would, were no wrapper to hide it. Drift counts only with -refresh-only.
func (p *Plan) HasChanges(refreshOnly bool) bool {
	if p.Applyable || len(p.Invocations) > 0 || len(p.Deferred) > 0 || refreshOnly && len(p.Drift) > 0 {
		return true
	}

	for _, output := range p.Outputs {
		if !output.Actions.NoOp() {
			return true
		}
	}
	return slices.ContainsFunc(p.Changes, Change.Matters)
}

// ValuesHold reports whether some text occurs in the output of ShowJSON, other than in its copy of the configuration.
func ValuesHold(plan []byte, text string) bool {
	occurrences := bytes.Count(plan, []byte(text))
	return occurrences > 0 && occurrences > strings.Count(gjson.GetBytes(plan, "configuration").Raw, text)
}

// VariableValues turns the output of ShowJSON into a JSON variable file with the values that the plan was made with,
// defaults included. It leaves out the ephemeral variables, which only OpenTofu's plans mark.
func VariableValues(plan []byte) json.RawMessage {
	values := map[string]json.RawMessage{}

	planned := gjson.GetBytes(plan, "variables").Map()
	if len(planned) > 0 {
		declared := gjson.GetBytes(plan, "configuration.root_module.variables").Map()
		for name, variable := range planned {
			if declared[name].Get("ephemeral").Bool() {
				continue
			}

			// A nil message is written as null.
			values[name] = nil
			if value := variable.Get("value"); value.Exists() {
				values[name] = json.RawMessage(value.Raw)
			}
		}
	}

	text, _ := json.Marshal(values) // each part was JSON before
	return text
}
