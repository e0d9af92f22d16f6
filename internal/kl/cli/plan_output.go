package cli

import (
	"encoding/json"
	"fmt"
	"slices"

	"kld/internal/kl/client"
	"kld/internal/kl/plan"
	"kld/internal/kl/plan/planfile"
	"kld/internal/kl/review"
	"kld/internal/reason"
	"kld/internal/ui"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// planPrinter shows the plans of one command.
type planPrinter struct {
	*app
	state   client.State
	explain bool
	// announced are the reasons that were printed before their plan began.
	announced []reason.Reason
}

// newPlanPrinter returns a printer, which also takes the planner's announcements.
func (a *app) newPlanPrinter(planner *plan.Planner, explain bool) *planPrinter {
	printer := &planPrinter{app: a, state: planner.State, explain: explain}
	planner.Announce = func(given reason.Reason) {
		a.printReason(given)
		printer.announced = append(printer.announced, given)
	}
	return printer
}

// planJSON is the output of `kl plan --json`.
type planJSON struct {
	State    string                `json:"state"`
	Server   string                `json:"server"`
	Mode     model.Mode            `json:"mode"`
	Reasons  []reason.Reason       `json:"reasons"`
	Version  int64                 `json:"version"`
	Slice    statefile.Size        `json:"slice"`
	Trunk    statefile.Size        `json:"trunk"`
	Outside  []plan.Explanation    `json:"outside"`
	Included []plan.Explanation    `json:"included,omitempty"`
	Edits    []plan.Explanation    `json:"edits,omitzero"`
	Keys     slice.Keys            `json:"keys,omitempty"`
	Source   *model.Source         `json:"source,omitempty"`
	Coverage model.Coverage        `json:"coverage,omitzero"`
	Readers  []planfile.ReadOutput `json:"readers,omitempty"`
	Plan     json.RawMessage       `json:"plan"`
}

func (p *planPrinter) printJSON(result *plan.Result) error {
	p.printReasons(result.Reasons)
	_, _ = p.Err.Write(result.Diagnostics)

	// An empty list is written as [], never as null.
	document := planJSON{
		State:    p.state.Name.String(),
		Server:   p.state.Server,
		Mode:     result.Claim.Mode,
		Reasons:  append([]reason.Reason{}, result.Reasons...),
		Version:  result.Claim.Version,
		Slice:    result.Slice,
		Trunk:    result.Trunk,
		Outside:  append([]plan.Explanation{}, result.Outside...),
		Edits:    result.Edits,
		Keys:     result.Claim.Keys,
		Source:   result.Claim.Source,
		Coverage: result.Coverage,
		Readers:  result.Readers,
		Plan:     result.JSON,
	}
	if p.explain {
		document.Included = result.Included
	}

	encoder := json.NewEncoder(p.Out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(document)
}

func (p *planPrinter) printText(result *plan.Result) error {
	p.printReasons(result.Reasons)

	text := ui.Streams{Out: p.binaryOutput()}
	text.Printf("%s", result.Summary)
	text.Printf("state: %s on %s", p.state.Name, p.state.Server)
	if len(result.Claim.Keys) > 0 {
		text.Printf("keys: %s", briefKeys(result.Claim.Keys))
	}
	if _, err := text.Out.Write(result.Text); err != nil {
		return err
	}
	_, _ = p.Err.Write(result.Diagnostics)

	if len(result.Outside) > 0 {
		text.Printf("\nChanges outside the selection:")
	}
	for _, change := range result.Outside {
		text.Printf("  %s %s: %s", change.Action, change.Address, review.Why(change))
	}
	p.printEdits(text, result.Edits)

	if p.explain && len(result.Included) > 0 {
		text.Printf("\nWhy each resource is in the slice:")
		for _, block := range result.Included {
			text.Printf("  %s", block.Address)
			for _, link := range block.Chain {
				text.Printf("      %s", link)
			}
		}
	}

	unrefreshed := result.Trunk.Instances - result.Slice.Instances
	if slices.Contains(result.Claim.Scope, "-refresh=false") {
		unrefreshed = result.Trunk.Instances
	}
	if result.Edits != nil && unrefreshed > 0 {
		advice := "Drift in those is not in this plan; `kl drift` looks for it."
		if result.Coverage.Instances > 0 {
			advice = describeChecks(result.Coverage) + " Run `kl drift` to look now."
		}
		text.Printf("\nNot refreshed: %s of %s. %s", ui.Count(unrefreshed), ui.Plural(result.Trunk.Instances, "instance"), advice)
	}
	return nil
}

// printEdits says why each block is in a plan with no selection.
func (p *planPrinter) printEdits(text ui.Streams, edits []plan.Explanation) {
	const shortList = 40
	if len(edits) == 0 {
		return
	}

	text.Printf("\nWhy each block is in this plan:")
	for i, edit := range edits {
		if i == shortList && !p.explain {
			text.Printf("  and %s more, which --explain lists", ui.Count(int64(len(edits)-i)))
			return
		}
		text.Printf("  %s", edit.Chain[0])
	}
}

func (p *planPrinter) printReasons(reasons []reason.Reason) {
	for _, given := range reasons {
		if !slices.Contains(p.announced, given) {
			p.printReason(given)
		}
	}
}

func (a *app) printReason(r reason.Reason) {
	var where string
	if r.Line > 0 {
		where = fmt.Sprintf("%s:%d: ", r.File, r.Line)
	} else if r.File != "" {
		where = r.File + ": "
	}

	a.Notef("[%s] %s%s", r.Code, where, r.Message)
	if r.Remedy != "" {
		a.Notef("  what to do: %s", r.Remedy)
	}
}
