package review

import (
	"slices"
	"strings"

	"kld/internal/kl/plan/planfile"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// causes says why each change is in a plan.
type causes struct {
	// byAddress holds the first link of each explanation's chain.
	byAddress map[string]string
	// otherwise is for a change that nothing explains.
	otherwise string
}

func causesOf(saved planfile.Saved) causes {
	found := causes{byAddress: map[string]string{}, otherwise: "it is selected"}
	if saved.Claim.Mode == model.Full {
		found.otherwise = "the whole state is planned"
	}

	report := saved.Report
	for _, explanation := range slices.Concat(report.Edits, report.Outside, report.Included) {
		if found.byAddress[explanation.Address] == "" {
			found.byAddress[explanation.Address] = Why(explanation)
		}
	}
	return found
}

// of prefers the explanation of an instance's own keys to that of its block.
func (c causes) of(planned change) string {
	addresses := []string{planned.address()}
	if !planned.isOutput() {
		resource := planned.instance.Resource
		addresses = append(addresses, addr.Instance{Resource: resource}.String(), resource.Block().String())
	}

	for _, address := range addresses {
		if cause := c.byAddress[address]; cause != "" {
			return cause
		}
	}
	return c.otherwise
}

// Why returns the first link of an explanation's chain, which may begin with one of its keys.
func Why(explanation planfile.Explanation) string {
	if len(explanation.Chain) == 0 {
		return "the selection does not reach it"
	}
	if rest, isWhole := strings.CutPrefix(explanation.Chain[0], explanation.Address+" "); isWhole {
		return "it " + rest
	}
	return explanation.Chain[0]
}
