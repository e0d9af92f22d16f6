package repair

import (
	"context"
	"fmt"
	"slices"

	"kld/internal/api"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

// Rename previews or applies the move of a module, a resource or an instance to another address in its state.
//
// What depends on the old address is left alone, so that the cost follows only what moves.
// A resource may be left with two kinds of key, as by the binaries: from count to for_each, instances move one by one.
func (s Service) Rename(ctx context.Context, name model.StateName, request api.RenameRequest, actor string) (api.Repair, error) {
	if request.From == (addr.Target{}) || request.To == (addr.Target{}) {
		return api.Repair{}, model.Errorf(model.Invalid, "invalid_request", `"from" and "to" must be addresses`)
	}
	if request.From == request.To {
		return api.Repair{}, cannotRelocate(request.From, request.To, "the addresses are the same")
	}

	renaming, err := newRelocation(request.From, request.To)
	if err != nil {
		return api.Repair{}, err
	}

	terms := editTerms{apply: request.Apply, expected: request.ExpectVersion, actor: actor}
	return s.editHead(ctx, name, terms, func(head model.Snapshot) (proposal, error) {
		return s.proposeRename(ctx, head, renaming)
	})
}

func (s Service) proposeRename(ctx context.Context, head model.Snapshot, r relocation) (proposal, error) {
	moves, err := s.movesOf(ctx, head, r)
	if err != nil {
		return proposal{}, err
	}

	taken, err := s.instancesAt(ctx, head, r.to, r.everyKey)
	if err != nil {
		return proposal{}, err
	}
	if len(taken) > 0 {
		return proposal{}, model.Errorf(model.Conflict, "address_taken", "%s cannot move to %s, since the state holds %s already", r.from, r.to, some(taken))
	}

	origins, destinations := endsOf(moves)
	touched := slices.Concat(origins, destinations)
	if err := s.holdInstances(ctx, touched, head); err != nil {
		return proposal{}, err
	}
	now, err := s.Store.ReadInstances(ctx, head, touched)
	if err != nil {
		return proposal{}, err
	}

	edits := editsWithout(now, origins)
	for _, m := range moves {
		old := sideOf(now, m.from)
		if err := edits.put(m, old.resource.Header, old.objects); err != nil {
			return proposal{}, err
		}
	}

	edit := &store.Edit{Base: head, Resources: edits.sorted(), Content: &statefile.File{}, Note: fmt.Sprintf("moves %s to %s", r.from, r.to)}
	return proposal{report: reportOfMoves(head, moves), edit: edit}, nil
}

func reportOfMoves(head model.Snapshot, moves []move) api.Repair {
	report := newReport(head)
	for _, m := range moves[:min(len(moves), maxListed)] {
		report.Changes = append(report.Changes, api.RepairChange{Address: m.from.String(), Action: api.Move, To: m.to.String()})
	}

	report.Omitted = len(moves) - len(report.Changes)
	return report
}
