package repair

// This file turns what has been read of two states into the edits and the report of a move. It reads nothing itself.

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"kld/internal/api"
	"kld/pkg/addr"
	"kld/pkg/closure"
	"kld/pkg/model"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

// moveNotice takes the source and the target.
const moveNotice = `This changes only what the two states record. No cloud resource is created, changed or destroyed.
Change both configurations before either is applied again:
  In that of %[1]s, take these blocks out, or its plan creates the objects again.
  In that of %[2]s, add them, or its plan destroys the objects.
To undo the move, move them back. Rolling back only %[1]s leaves them in both states, and only %[2]s in neither.`

// stateElsewhere stands for a state that the reader of a text may not be allowed to view.
const stateElsewhere = "a state of another environment"

// moveEnd is the source or the target of a move. For a state that does not exist, its part and its graph are empty.
type moveEnd struct {
	head model.Snapshot
	// part holds the instances at the addresses of the move, a sibling of each, and the check results that it concerns.
	part  *statefile.File
	graph *closure.Graph
}

// movePlan is all that a move is worked out from.
type movePlan struct {
	id             uuid.UUID
	source, target moveEnd
	relocations    []relocation
	// moves are sorted by their old addresses.
	moves  []move
	checks checkMoves

	// memory is told of what a new address adds.
	memory *memory
}

// propose returns the preview of the move, and its edits. It uses up the part of the source.
func (p movePlan) propose() (api.StateMove, store.StateMove, error) {
	if err := p.requireFreeAddresses(); err != nil {
		return api.StateMove{}, store.StateMove{}, err
	}
	if err := p.requireMatchingKeys(); err != nil {
		return api.StateMove{}, store.StateMove{}, err
	}

	origins, _ := endsOf(p.moves)
	departures := editsWithout(p.source.part, origins).sorted()
	edges := newMovedEdges(p, departures)

	report := api.StateMove{
		Repair: reportOfMoves(p.source.head, p.moves),
		Target: api.MoveTarget{State: p.target.head.String(), CurrentVersion: visibleVersion(p.target.head)},
	}
	report.Cuts, report.MoreCuts = edges.cuts()
	report.Warnings = append(report.Warnings, p.warnings()...)
	report.Notice = fmt.Sprintf(moveNotice, p.source.head.StateName, p.target.head.StateName)

	arrivals, err := p.arrivals(edges)
	if err != nil {
		return api.StateMove{}, store.StateMove{}, err
	}

	edit := p.storeMove(departures, arrivals)
	if slices.ContainsFunc(p.relocations, relocation.renames) {
		err = requireReadable(edit.Target)
	}
	return report, edit, err
}

func (p movePlan) requireFreeAddresses() error {
	var taken []addr.Instance
	for _, m := range p.moves {
		if sideOf(p.target.part, m.to).exists() {
			taken = append(taken, m.to)
		}
	}

	if len(taken) == 0 {
		return nil
	}
	return model.Errorf(model.Conflict, "address_taken", "%s holds %s already; --as gives another address", p.target.head.StateName, some(taken))
}

// arrivals returns the edits of the target. An object keeps its bytes, except where they name an address that changes.
//
// It drops the old bodies of each resource that moves whole, or a renaming would hold all of them twice.
func (p movePlan) arrivals(edges *movedEdges) ([]store.ResourceEdit, error) {
	edits := editsWithout(p.target.part, nil)

	for _, m := range p.moves {
		old := sideOf(p.source.part, m.from)

		objects := slices.Clone(old.objects)
		for i, object := range objects {
			objects[i].Body = edges.rewrite(m, withMovedProvider(object.Body, m.by))

			if err := p.memory.takeLittle(int64(max(0, len(objects[i].Body)-len(object.Body)))); err != nil {
				return nil, err
			}
			if edges.emptied[m.from.Resource] {
				old.objects[i].Body = nil
			}
		}

		if err := edits.put(m, withMovedProvider(old.resource.Header, m.by), objects); err != nil {
			return nil, err
		}
	}
	return edits.sorted(), nil
}

// withMovedProvider renames the provider configuration in a resource's header or in an object, if its module is renamed.
func withMovedProvider(body []byte, by *relocation) []byte {
	from := by.from.Module()
	to := by.to.Module()
	if from == to {
		return body
	}

	text := gjson.GetBytes(body, "provider").Str
	provider, err := addr.ParseProvider(text)
	if err != nil || !by.takesModule(provider.Module) {
		return body
	}

	// The rest stays as it is spelled, since parsing drops the key of a provider with for_each.
	rest := strings.TrimPrefix(text, from.String())
	return withValue(body, "provider", strings.TrimPrefix(to.String()+rest, "."))
}

func (p movePlan) storeMove(departures, arrivals []store.ResourceEdit) store.StateMove {
	source := store.MoveSide{Base: p.source.head, Resources: departures, ChecksBefore: p.checks.before, ChecksAfter: p.checks.after}
	target := store.MoveSide{Base: p.target.head, Resources: arrivals}

	target.ChecksBefore, target.ChecksAfter = p.checks.inTarget(p.target.part.Checks)

	for _, r := range p.relocations {
		source.Addresses = append(source.Addresses, r.from)
		target.Addresses = append(target.Addresses, r.to)
	}
	source.Note, target.Note = p.auditNotes()

	instances := make([]model.Move, len(p.moves))
	for i, m := range p.moves {
		instances[i] = model.Move{From: m.from, To: m.to}
	}
	return store.StateMove{ID: p.id, Source: source, Target: target, Instances: instances}
}

// auditNotes returns what the audit trail says of the move in each state.
//
// The admins of one environment may have no role in another. Across environments, a note therefore
// tells nothing of the other state, and has the move's id, by which a reader of both trails pairs the two.
func (p movePlan) auditNotes() (ofSource, ofTarget string) {
	source := p.source.head.StateName
	target := p.target.head.StateName

	var leaving, arriving, both []string
	for _, r := range p.relocations {
		from := r.from.String()
		to := describeAddress(r.to.String())
		leaving = append(leaving, from)
		arriving = append(arriving, to)

		if r.renames() {
			from += " as " + to
		}
		both = append(both, from)
	}

	if source.Environment == target.Environment {
		return fmt.Sprintf("moves %s to %s", some(both), target), fmt.Sprintf("takes %s from %s", some(both), source)
	}

	other := fmt.Sprintf("%s (move %s)", stateElsewhere, p.id)
	return fmt.Sprintf("moves %s to %s", some(leaving), other), fmt.Sprintf("takes %s from %s", some(arriving), other)
}

// requireReadable holds the new names of providers and check results to the limits for a file that is written whole.
func requireReadable(target store.MoveSide) error {
	outline := statefile.File{Header: statefile.NewHeader("", 0), Checks: target.ChecksAfter}
	for _, edit := range target.Resources {
		outline.Resources = append(outline.Resources, statefile.Resource{Header: edit.After.Header})
	}

	if _, err := statefile.Read(bytes.NewReader(outline.Bytes()), statefile.Limits{}); err != nil {
		return model.Errorf(model.Invalid, "invalid_address", "%s could not hold the new addresses: %v", target.Base.StateName, err)
	}
	return nil
}

func (p movePlan) warnings() []string {
	var (
		tainted, deposed []addr.Instance
		providers        = map[string]bool{}
	)

	// Few providers serve many instances.
	type providerUse struct {
		provider string
		by       *relocation
	}
	uses := map[providerUse]bool{}

	for _, m := range p.moves {
		old := sideOf(p.source.part, m.from)

		if old.facts().Tainted {
			tainted = append(tainted, m.from)
		}
		if len(old.deposedKeys()) > 0 {
			deposed = append(deposed, m.from)
		}
		uses[providerUse{provider: old.provider(), by: m.by}] = true
	}

	for use := range uses {
		// The binaries supply a default configuration in the root module by themselves.
		provider, err := addr.ParseProvider(use.provider)
		isDefault := provider.Module.IsRoot() && provider.Alias == ""
		if err == nil && !isDefault && !use.by.takesModule(provider.Module) {
			providers[provider.String()] = true
		}
	}

	var warnings []string
	warn := func(count int, format, subject string) {
		if count > 0 {
			warnings = append(warnings, fmt.Sprintf(format, p.target.head.StateName, subject))
		}
	}

	if p.target.head.Deleted {
		warnings = append(warnings, fmt.Sprintf("%s was deleted, so it starts afresh with a new lineage, and what it held does not come back", p.target.head.StateName))
	}

	shared := p.sharedAddresses()
	warn(len(shared), "%s has other instances under %s already, which these join", some(shared))
	warn(len(providers), "the configuration of %s needs what does not move with these objects: %s", some(slices.Sorted(maps.Keys(providers))))
	warn(len(tainted), "the next apply of %s will replace what is tainted: %s", some(tainted))
	warn(len(deposed), "the next apply of %s will destroy the deposed objects of %s", some(deposed))
	return warnings
}

// sharedAddresses lists the modules and the whole resources that the move names, and of which the target has a part.
func (p movePlan) sharedAddresses() []addr.Target {
	var named []addr.Target
	for _, r := range p.relocations {
		_, isResource := r.to.Block()
		if r.to != (addr.Target{}) && (!isResource || r.everyKey) {
			named = append(named, r.to)
		}
	}

	inTarget := map[string]bool{}
	for resource := range resourcesAround(p.target.graph, named) {
		for prefix := range prefixesOf(resource.String()) {
			inTarget[prefix] = true
		}
	}
	return slices.DeleteFunc(named, func(address addr.Target) bool { return !inTarget[address.String()] })
}
