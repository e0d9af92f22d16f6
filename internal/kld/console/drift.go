package console

import (
	"kld/internal/api"
	"kld/pkg/model"
)

// pathsPerFinding is how many of a finding's attributes the list names.
const pathsPerFinding = 8

type driftPage struct {
	Coverage api.CountedCoverage
	Findings []finding
	Pager    pager
	Command  string
}

type finding struct {
	model.Finding
	// Omitted counts the attributes that were cut from the list.
	Omitted int64
}

// Checked counts the instances that have been checked at least once.
func (p driftPage) Checked() int64 { return p.Coverage.Instances - p.Coverage.Unchecked }

// Drift lists the findings of a state, and says how fresh its checks are.
func Drift(v *Visit) error {
	if err := v.enterLiveState("drift", "Drift"); err != nil {
		return err
	}

	coverage, err := get[api.CountedCoverage](v, v.stateAPI("drift/coverage"))
	if err != nil {
		return err
	}
	list, err := get[api.Findings](v, v.stateAPI("drift/findings", "limit", listPage, "cursor", v.query("cursor")))
	if err != nil {
		return err
	}

	page := driftPage{Coverage: coverage, Pager: v.pagerAfter(list.Next), Command: v.command("drift")}
	for _, found := range list.Findings {
		listed := min(len(found.Attributes), pathsPerFinding)
		omitted := len(found.Attributes) - listed

		found.Attributes = found.Attributes[:listed]
		page.Findings = append(page.Findings, finding{Finding: found, Omitted: int64(omitted)})
	}

	return v.render("drift", page)
}
