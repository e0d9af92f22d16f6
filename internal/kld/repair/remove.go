package repair

import (
	"context"
	"slices"

	"kld/internal/api"
	"kld/internal/ui"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/store"
)

// maxEdited is the most instances that one removal or renaming takes. All of them are in memory together.
const maxEdited = 20_000

var errTooManyInstances = model.Errorf(model.TooLarge, "too_many_instances",
	"this would edit more than %s instances; name fewer at a time, or use the binary's own `state` command", ui.Count(maxEdited))

var errNoAddresses = model.Errorf(model.Invalid, "invalid_request", `"addresses" must name modules, resources or instances`)

// Remove previews or applies the removal of modules, resources or instances. The real objects stay.
func (s Service) Remove(ctx context.Context, name model.StateName, request api.RemoveRequest, actor string) (api.Repair, error) {
	if len(request.Addresses) == 0 || slices.Contains(request.Addresses, addr.Target{}) {
		return api.Repair{}, errNoAddresses
	}

	terms := editTerms{apply: request.Apply, expected: request.ExpectVersion, actor: actor}
	return s.editHead(ctx, name, terms, func(head model.Snapshot) (proposal, error) {
		return s.proposeRemoval(ctx, head, request.Addresses)
	})
}

// editTerms are what the requests for a removal and a renaming share.
type editTerms struct {
	apply    bool
	expected *int64
	actor    string
}

// editHead previews or commits what propose works out, which must have an edit.
func (s Service) editHead(ctx context.Context, name model.StateName, terms editTerms, propose func(head model.Snapshot) (proposal, error)) (api.Repair, error) {
	return s.onHead(ctx, name, terms.expected, func(head model.Snapshot) (api.Repair, error) {
		if err := head.RequireExists(); err != nil {
			return api.Repair{}, err
		}
		if err := head.RequireRows(); err != nil {
			return api.Repair{}, err
		}

		p, err := propose(head)
		if err != nil || !terms.apply {
			return p.report, err
		}

		p.edit.Kind = model.KindEdit
		p.edit.Actor = terms.actor
		p.edit.Exact = terms.expected != nil
		return s.commit(ctx, p)
	})
}

func (s Service) proposeRemoval(ctx context.Context, head model.Snapshot, targets []addr.Target) (proposal, error) {
	var addresses []addr.Instance
	for _, target := range targets {
		found, err := s.instancesUnder(ctx, head, target)
		if err != nil {
			return proposal{}, err
		}
		if len(found) == 0 {
			return proposal{}, s.nothingUnder(ctx, head, target)
		}

		addresses = append(addresses, found...)
		if len(addresses) > maxEdited {
			return proposal{}, errTooManyInstances
		}
	}
	slices.SortFunc(addresses, addr.Instance.Compare)
	addresses = slices.Compact(addresses)

	if err := s.holdInstances(ctx, addresses, head); err != nil {
		return proposal{}, err
	}
	now, err := s.Store.ReadInstances(ctx, head, addresses)
	if err != nil {
		return proposal{}, err
	}

	steps := make([]step, len(addresses))
	changes := make([]api.RepairChange, len(addresses))
	for i, address := range addresses {
		steps[i] = step{address: address, from: sideOf(now, address)}
		changes[i] = api.RepairChange{Address: address.String(), Action: api.Remove}
	}

	edit, err := editFor(head, steps, nil)
	if err != nil {
		return proposal{}, err
	}
	edit.Note = "removes " + some(targets)

	report := reportOfChanges(head, changes)
	report.Warnings, err = s.warningsFor(ctx, head, steps)
	return proposal{report: report, edit: edit}, err
}

// instancesUnder lists what a target names. A key that is missing at its end stands for every key.
func (s Service) instancesUnder(ctx context.Context, head model.Snapshot, target addr.Target) ([]addr.Instance, error) {
	var listed []store.Listed
	err := s.memory.forList(ctx, func(ctx context.Context) (err error) {
		listed, err = s.Store.Instances(ctx, head, store.InstanceFilter{Target: target}, store.Position{}, maxEdited+1)
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(listed) > maxEdited {
		return nil, errTooManyInstances
	}

	var addresses []addr.Instance
	for _, instance := range listed {
		// A listing also lets the calls around a module stand for every key, which the binaries do not.
		if _, isUnder := below(instance.Address, target, true); isUnder {
			addresses = append(addresses, instance.Address)
		}
	}
	return addresses, nil
}

// nothingUnder is the error for a target that names nothing.
func (s Service) nothingUnder(ctx context.Context, head model.Snapshot, target addr.Target) error {
	if instance, isResource := target.Instance(); isResource {
		return s.NotFound(ctx, instance, head)
	}
	return model.Errorf(model.NotFound, "resource_not_found", "%s holds nothing in version %d of %s", target, head.Number, head.StateName)
}

// reportOfChanges is for edits that change no attribute.
func reportOfChanges(head model.Snapshot, changes []api.RepairChange) api.Repair {
	report := newReport(head)
	report.Changes = changes[:min(len(changes), maxListed)]
	report.Omitted = len(changes) - len(report.Changes)
	return report
}
