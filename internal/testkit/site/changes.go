package site

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"kld/internal/testkit/labtest"
)

// Change is all that a plan says about one object or root output. Equal changes compare equal with ==.
type Change struct {
	// Action is the word of the binary's -json messages, such as update, replace, move or remove.
	Action string
	// From is the address that the object moves from.
	From   string
	Reason string
	// Values is the JSON of the change, with the order of its actions and its values before and after.
	Values string
	// HasUnknown is set if a value is known only after the apply.
	HasUnknown bool
}

func (c Change) String() string {
	text := c.Action
	if c.From != "" {
		text += " from " + c.From
	}
	if c.Reason != "" {
		text += " (" + c.Reason + ")"
	}

	return text
}

// Changes holds the changes of a plan by address. An output is output.NAME, and a deposed object has its key after a space.
type Changes map[string]Change

// Addresses returns the addresses, sorted.
func (c Changes) Addresses() []string { return slices.Sorted(maps.Keys(c)) }

// Without returns the changes at all other addresses.
func (c Changes) Without(addresses []string) Changes {
	rest := maps.Clone(c)
	for _, address := range addresses {
		delete(rest, address)
	}

	return rest
}

// String lists the changes, one to a line, without their values.
func (c Changes) String() string {
	if len(c) == 0 {
		return "  no changes"
	}

	var lines []string
	for _, address := range c.Addresses() {
		lines = append(lines, fmt.Sprintf("  %s: %s", address, c[address]))
	}

	return strings.Join(lines, "\n")
}

// ChangesIn returns the changes of a plan. Reading a data source is none.
func ChangesIn(plan *tfjson.Plan) Changes {
	found := Changes{}

	for _, resource := range plan.ResourceChanges {
		actions := resource.Change.Actions
		acts := !actions.NoOp() && !actions.Read() && resource.Mode != "ephemeral"
		if !acts && resource.PreviousAddress == "" && resource.Change.Importing == nil {
			continue
		}

		change := changeOf(resource.Change)
		change.From = resource.PreviousAddress
		change.Reason = string(resource.ActionReason)
		found[strings.TrimSpace(resource.Address+" "+resource.DeposedKey)] = change
	}

	for name, output := range plan.OutputChanges {
		if !output.Actions.NoOp() {
			found["output."+name] = changeOf(output)
		}
	}

	return found
}

func changeOf(change *tfjson.Change) Change {
	action := string(change.Actions[0])
	switch {
	case change.Actions.Replace():
		action = "replace"
	case change.Actions.Forget():
		action = "remove"
	case change.Actions.NoOp() && change.Importing != nil:
		action = "import"
	case change.Actions.NoOp():
		action = "move"
	}

	return Change{
		Action:     action,
		Values:     string(labtest.JSON(change)),
		HasUnknown: strings.Contains(string(labtest.JSON(change.AfterUnknown)), "true"),
	}
}
