package repair

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"kld/internal/api"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

// Rename previews or applies the move of a module, a resource or an instance to another address in its state.
//
// As in a moved block, two addresses that both end without a key move every key, and any others move one instance.
// What depends on the old address is left alone, so that the cost follows only what moves.
func (s Service) Rename(ctx context.Context, name model.StateName, request api.RenameRequest, actor string) (api.Repair, error) {
	if err := checkRename(request.From, request.To); err != nil {
		return api.Repair{}, err
	}

	terms := editTerms{apply: request.Apply, expected: request.ExpectVersion, actor: actor}
	return s.editHead(ctx, name, terms, func(head model.Snapshot) (proposal, error) {
		return s.proposeRename(ctx, head, request.From, request.To)
	})
}

func checkRename(from, to addr.Target) error {
	invalid := func(problem string) error {
		return model.Errorf(model.Invalid, "invalid_request", "%s cannot move to %s: %s", from, to, problem)
	}

	fromBlock, fromResource := from.Block()
	toBlock, toResource := to.Block()
	fromMode, fromType, _ := fromBlock.Parts()
	toMode, toType, _ := toBlock.Parts()

	switch {
	case from == addr.Target{} || to == addr.Target{}:
		return model.Errorf(model.Invalid, "invalid_request", `"from" and "to" must be addresses`)
	case from == to:
		return invalid("the addresses are the same")
	case fromResource != toResource:
		return invalid("one is a module, and the other a resource")
	case fromMode != toMode || fromType != toType:
		return invalid("the types differ; a moved block can do that, if the provider allows it")
	}
	return nil
}

// move takes one instance to another address.
type move struct {
	from addr.Instance
	to   addr.Instance
}

func (s Service) proposeRename(ctx context.Context, head model.Snapshot, from, to addr.Target) (proposal, error) {
	everyKey := !endsWithKey(from) && !endsWithKey(to)

	sources, err := s.instancesAt(ctx, head, from, everyKey)
	if err != nil {
		return proposal{}, err
	}
	if len(sources) == 0 {
		return proposal{}, s.nothingUnder(ctx, head, from)
	}

	taken, err := s.instancesAt(ctx, head, to, everyKey)
	if err != nil {
		return proposal{}, err
	}
	if len(taken) > 0 {
		return proposal{}, model.Errorf(model.Conflict, "address_taken", "%s cannot move to %s, since the state holds %s already", from, to, some(taken))
	}

	var (
		moves   []move
		changes []api.RepairChange
		touched []addr.Instance
	)
	for _, source := range sources {
		rest, _ := below(source, from, everyKey)
		destination, err := addr.ParseInstance(to.String() + rest)
		if err != nil {
			return proposal{}, model.Errorf(model.Invalid, "invalid_address", "%v", err)
		}

		// kld could not read a state with such an address again.
		if len(destination.Resource.Block().String()) > api.MaxName || len(destination.String()) > api.MaxAddress {
			return proposal{}, model.Errorf(model.Invalid, "too_long",
				"the address %.60q is too long: the limit is %d bytes, or %d with its keys", destination, api.MaxName, api.MaxAddress)
		}

		moves = append(moves, move{from: source, to: destination})
		changes = append(changes, api.RepairChange{Address: source.String(), Action: api.Move, To: destination.String()})
		touched = append(touched, source, destination)
	}

	now, err := s.Store.ReadInstances(ctx, head, touched)
	if err != nil {
		return proposal{}, err
	}
	resources, err := editsFor(now, moves)
	if err != nil {
		return proposal{}, err
	}

	edit := &store.Edit{Base: head, Resources: resources, Content: &statefile.File{}, Note: fmt.Sprintf("moves %s to %s", from, to)}
	return proposal{report: reportOfChanges(head, changes), edit: edit}, nil
}

func endsWithKey(target addr.Target) bool {
	keys := target.Keys()
	return keys[len(keys)-1].Kind() != addr.NoKey
}

// below returns what an instance's address adds to that of a target, if it lies at or under it.
// Unless everyKey is set, a target that ends without a key does not stand for those with one.
func below(instance addr.Instance, target addr.Target, everyKey bool) (rest string, isUnder bool) {
	// Both texts are canonical, so equal steps are spelled alike.
	rest, hasPrefix := strings.CutPrefix(instance.String(), target.String())
	return rest, hasPrefix && (rest == "" || rest[0] == '.' || rest[0] == '[' && everyKey)
}

// instancesAt lists the instances that one end of a move stands for.
func (s Service) instancesAt(ctx context.Context, head model.Snapshot, target addr.Target, everyKey bool) ([]addr.Instance, error) {
	// A listing would go through all the siblings of an instance that has no key.
	if instance, isResource := target.Instance(); isResource && !everyKey {
		objects, _, err := s.Store.ReadInstance(ctx, head, instance)
		if err != nil || len(objects) == 0 {
			return nil, err
		}
		return []addr.Instance{instance}, nil
	}

	found, err := s.instancesUnder(ctx, head, target)
	return slices.DeleteFunc(found, func(instance addr.Instance) bool {
		_, isUnder := below(instance, target, everyKey)
		return !isUnder
	}), err
}

// editsFor carries out moves on the part of a state that holds both their ends. No destination may be taken.
//
// A resource may be left with two kinds of key, as by the binaries: from count to for_each, instances move one by one.
func editsFor(now *statefile.File, moves []move) ([]store.ResourceEdit, error) {
	leaving := map[addr.Instance]bool{}
	for _, m := range moves {
		leaving[m.from] = true
	}

	edits := map[addr.Resource]*store.ResourceEdit{}
	editOf := func(address addr.Resource) *store.ResourceEdit {
		if edits[address] == nil {
			before, _ := now.Find(address)
			staying := slices.DeleteFunc(slices.Clone(before.Objects), func(object statefile.Object) bool {
				return leaving[addr.Instance{Resource: address, Key: object.Key}]
			})
			edits[address] = &store.ResourceEdit{Before: before, After: statefile.Resource{Addr: address, Header: before.Header, Objects: staying}}
		}
		return edits[address]
	}

	for _, m := range moves {
		source := editOf(m.from.Resource).Before
		destination := &editOf(m.to.Resource).After

		if len(destination.Objects) == 0 {
			destination.Header = headerAt(m.to.Resource, source.Header)
		} else if providerIn(destination.Header) != providerIn(source.Header) {
			return nil, model.Errorf(model.Conflict, "mixed_providers",
				"%s has another provider than %s, and the instances of one resource share theirs", m.from, m.to.Resource)
		}

		for _, object := range sideOf(now, m.from).objects {
			destination.Objects = append(destination.Objects, objectAt(m.to.Key, object))
		}
	}

	var sorted []store.ResourceEdit
	for _, address := range slices.SortedFunc(maps.Keys(edits), addr.Resource.Compare) {
		slices.SortFunc(edits[address].After.Objects, statefile.Object.Compare)
		sorted = append(sorted, *edits[address])
	}
	return sorted, nil
}

func providerIn(header []byte) string { return statefile.Resource{Header: header}.Provider() }

// headerAt returns a resource's header for another address.
func headerAt(address addr.Resource, header []byte) []byte {
	mode, resourceType, name := address.Block().Parts()

	var leading [][]byte
	if module := address.Module().String(); module != "" {
		leading = append(leading, textMember("module", module))
	}
	leading = append(leading, textMember("mode", string(mode)), textMember("type", resourceType), textMember("name", name))
	return withMembers(header, leading, "module", "mode", "type", "name")
}

// objectAt returns an object under another key.
func objectAt(key addr.Key, object statefile.Object) statefile.Object {
	var leading [][]byte
	switch key.Kind() {
	case addr.StringKeyKind:
		leading = append(leading, textMember("index_key", key.Text()))
	case addr.IntKeyKind:
		leading = append(leading, []byte(`"index_key":`+strings.Trim(key.String(), "[]")))
	}

	return statefile.Object{Key: key, Deposed: object.Deposed, Body: withMembers(object.Body, leading, "index_key")}
}

func textMember(name, text string) []byte {
	quoted, _ := json.Marshal(text) // a string always marshals
	return fmt.Appendf(nil, "%q:%s", name, quoted)
}

// withMembers returns a JSON object that starts with some members and lacks the replaced ones. The rest keep their bytes.
func withMembers(object []byte, leading [][]byte, replaced ...string) []byte {
	members := slices.Clone(leading)
	gjson.ParseBytes(object).ForEach(func(name, value gjson.Result) bool {
		if !slices.Contains(replaced, name.Str) {
			members = append(members, []byte(name.Raw+":"+value.Raw))
		}
		return true
	})
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(",")))
}
