package plan

import (
	"fmt"
	"slices"

	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/engine"
	"kld/internal/kl/plan/rounds"
	"kld/internal/kl/plan/scope"
	"kld/internal/kl/plan/seeds"
	"kld/internal/reason"
	"kld/pkg/addr"
)

// findDefect is the last line of defence: the cut must not have caused any change of its own.
func (work *job) findDefect(last rounds.Last) *reason.Reason {
	for _, change := range last.Plan.Changes {
		if problem := work.problemWith(change, last.Scope); problem != "" {
			return &reason.Reason{
				Code:    reason.CheckFailed,
				Message: fmt.Sprintf("on the slice, %s %s", change.Address, problem),
				Remedy:  "this is a defect of kl; please report it",
			}
		}
	}
	return nil
}

func (work *job) problemWith(change engine.Change, planned *scope.Scope) string {
	block := change.Address.Resource.Block()
	place := refgraph.Place{Node: work.analysis.Graph.Declaring(block), Keys: refgraph.KeysOf(change.Address.Target())}

	switch {
	case block.Mode() == addr.Ephemeral:
	case planned.Why(block) == nil, place.Node != nil && !planned.Covers(place):
		return "is planned although its state was not fetched"
	case place.Node != nil && change.Reason == "delete_because_no_resource_config" && !work.Destroy:
		return "lost its configuration"
	case work.Destroy && change.Change.Actions.Delete() && block.Mode() == addr.Managed && !planned.Dooms(change.Address):
		return "would be destroyed although it does not depend on the selection"
	}
	return ""
}

// checkTerms refuses a right plan that goes beyond what the options allow.
func (work *job) checkTerms(last rounds.Last) error {
	for _, change := range last.Plan.Changes {
		block := change.Address.Resource.Block()
		if work.Strict && change.Change.Actions.Delete() && work.found.UnknownOrigin[block] {
			return &Refusal{
				Because: "refused: --strict destroys no orphan of unknown origin",
				Reason: reason.Reason{
					Code:    reason.OrphanUnknownOrigin,
					Message: fmt.Sprintf("no file declares %s, and nobody knows which did", block),
					Remedy:  "name it with --target if it should go",
				},
			}
		}
	}

	if err := work.requireKeysExist(last); err != nil {
		return err
	}
	return work.spareSiblings(last.Plan)
}

// requireKeysExist catches a mistyped key, which would otherwise give a plan with no changes.
func (work *job) requireKeysExist(last rounds.Last) error {
	var planned []addr.Instance
	for _, change := range last.Plan.Changes {
		planned = append(planned, change.Address, change.Previous)
	}
	for _, resource := range slices.Concat(last.Slice.File.Resources, last.Refreshed.Resources) {
		for _, object := range resource.Objects {
			planned = append(planned, addr.Instance{Resource: resource.Addr, Key: object.Key})
		}
	}

	for _, target := range work.targets() {
		if refgraph.KeysOf(target) == (refgraph.Keys{}) {
			continue
		}

		isNamed := func(instance addr.Instance) bool {
			return instance != addr.Instance{} && target.Covers(instance.Resource.Block()) && !isSibling(target, instance)
		}
		if !slices.ContainsFunc(planned, isNamed) && !work.analysis.Values.HasKeysOf(target) {
			return fmt.Errorf("%s is neither in the configuration nor in the state; `kl query resources` lists the addresses", target)
		}
	}
	return nil
}

// spareSiblings refuses a plan that changes an instance beside a target with a key. A sibling is in
// the scope where it has to be read, and a checkout that is older than the state would take it back.
func (work *job) spareSiblings(plan *engine.Plan) error {
	keyed := slices.DeleteFunc(slices.Clone(work.Targets), func(target addr.Target) bool { return !target.Keyed() })
	if len(keyed) == 0 {
		return nil
	}

	// A target that cannot be narrowed selects its whole block, so the plan's own scope cannot tell what files have selected.
	fileSeeds, _ := seeds.Find(seeds.Selection{Paths: work.paths, Destroy: work.Destroy}, work.evidence.Evidence) // the paths have passed once
	byFiles := scope.Close(work.evidence.basis(), fileSeeds.Seeds, scope.Findings{})

	for _, change := range plan.Changes {
		address := change.Address
		if !change.Matters() || address.Resource.Block().Mode() != addr.Managed || work.isNamed(change) || byFiles.IsInside(address) {
			continue
		}

		for _, target := range keyed {
			if isSibling(target, address) {
				return siblingRefusal(fmt.Sprintf("%s cannot be planned without %s, which would change too", target, address), target.Keyless())
			}
		}
	}
	return nil
}

func siblingRefusal(message string, whole addr.Target) *Refusal {
	return &Refusal{
		Because: "refused: a target with a key changes no other key",
		Reason: reason.Reason{
			Code:    reason.WholeBlock,
			Message: message,
			Remedy:  fmt.Sprintf("bring this checkout up to date; if you mean to change them all, use --target %s", whole),
		},
	}
}

// isNamed reports whether any target names a changed instance, under its old address or its new one.
func (work *job) isNamed(change engine.Change) bool {
	names := func(instance addr.Instance) bool {
		return slices.Contains(work.Replace, instance) || slices.ContainsFunc(work.Targets, func(target addr.Target) bool {
			return target.Covers(instance.Resource.Block()) && !isSibling(target, instance)
		})
	}
	return names(change.Address) || change.Moved() && names(change.Previous)
}

// isSibling reports whether an instance has another key than a target, at a level that both share.
func isSibling(target addr.Target, instance addr.Instance) bool {
	block := instance.Resource.Block()
	wanted, actual := target.Keys(), instance.Target().Keys()

	// The levels that they share are the calls down to their common module, and perhaps the resource.
	shared := len(wanted)
	if !target.Covers(block) {
		common := target.Module()
		for !common.Contains(block.Module()) {
			common, _ = common.Parent()
		}
		shared = len(common.Target().Keys())
	}

	for level := range shared {
		if wanted[level].Kind() != addr.NoKey && wanted[level] != actual[level] {
			return true
		}
	}
	return false
}
