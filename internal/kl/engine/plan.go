package engine

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/tidwall/gjson"

	"kld/pkg/addr"
	"kld/pkg/statefile"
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
	} `json:"change"`
}

// Moved reports whether the instance changes its address.
func (c Change) Moved() bool { return c.Previous != addr.Instance{} && c.Previous != c.Address }

// Matters reports whether anything happens to the instance.
func (c Change) Matters() bool {
	// OpenTofu lists the opening of an ephemeral resource in every plan.
	if c.Address.Resource.Block().Mode() == addr.Ephemeral {
		return false
	}
	return !c.Change.Actions.NoOp() || c.Moved() || c.Change.Importing != nil
}

// Does reports whether an action is among those of the change.
func (c Change) Does(action tfjson.Action) bool { return slices.Contains(c.Change.Actions, action) }

// Verb describes the change in a word or two.
func (c Change) Verb() string {
	switch actions := c.Change.Actions; {
	case actions.Replace():
		return "replace"
	case !actions.NoOp() && len(actions) > 0:
		return string(actions[0])
	case c.Moved():
		return "move"
	}
	return "import"
}

// Plan is the outline of `show -json`. The library's own type would also decode every value.
type Plan struct {
	Changes []Change `json:"resource_changes"`
	Drift   []Change `json:"resource_drift"`
	Outputs map[string]struct {
		Actions tfjson.Actions `json:"actions"`
	} `json:"output_changes"`
}

// ParsePlan reads the output of ShowJSON.
func ParsePlan(text []byte) (*Plan, error) {
	var plan Plan
	if err := json.Unmarshal(text, &plan); err != nil {
		return nil, fmt.Errorf("the plan's JSON cannot be read: %w", err)
	}
	return &plan, nil
}

// ValuesHold reports whether some text occurs in the output of ShowJSON, other than in its copy of the configuration.
func ValuesHold(plan []byte, text string) bool {
	occurrences := bytes.Count(plan, []byte(text))
	return occurrences > 0 && occurrences > strings.Count(gjson.GetBytes(plan, "configuration").Raw, text)
}

// RefreshedState returns the state that a saved plan will start from. Unlike the
// JSON, it shows the bookkeeping that an apply rewrites without any change.
func RefreshedState(planFile string) (*statefile.File, error) {
	archive, err := zip.OpenReader(planFile)
	if err != nil {
		return nil, err
	}
	defer func() { _ = archive.Close() }()
	member, err := archive.Open("tfstate")
	if err != nil {
		return nil, err
	}
	return statefile.Read(member, statefile.Widest)
}

// Holds reports whether any part of a saved plan holds some text. An encrypted plan shows nothing.
func Holds(plan []byte, text string) bool {
	archive, err := zip.NewReader(bytes.NewReader(plan), int64(len(plan)))
	if err != nil {
		return false
	}
	return slices.ContainsFunc(archive.File, func(file *zip.File) bool {
		member, err := file.Open()
		if err != nil {
			return false
		}
		content, _ := io.ReadAll(member) // what could be read is what a reader would see
		return bytes.Contains(content, []byte(text))
	})
}
