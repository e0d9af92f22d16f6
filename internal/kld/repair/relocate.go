package repair

// This file gives instances other addresses, for a renaming within a state and for a move to another.

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"kld/internal/api"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

// relocation takes all that lies at or under one address to another. As in a moved block,
// two addresses that both end without a key take every key, and any others take one instance.
type relocation struct {
	from addr.Target
	// to is zero for the root module.
	to addr.Target
	// everyKey follows from the two.
	everyKey bool
}

func newRelocation(from, to addr.Target) (relocation, error) {
	fromBlock, fromResource := from.Block()
	toBlock, toResource := to.Block()
	fromMode, fromType, _ := fromBlock.Parts()
	toMode, toType, _ := toBlock.Parts()

	switch {
	case fromResource != toResource:
		return relocation{}, cannotRelocate(from, to, "one is a module, and the other a resource")
	case fromMode != toMode || fromType != toType:
		return relocation{}, cannotRelocate(from, to, "the types differ; a moved block can do that, if the provider allows it")
	}

	// The root module has no key to take.
	everyKey := to != addr.Target{} && !endsWithKey(from) && !endsWithKey(to)
	return relocation{from: from, to: to, everyKey: everyKey}, nil
}

func cannotRelocate(from, to addr.Target, problem string) error {
	return model.Errorf(model.Invalid, "invalid_request", "%s cannot move to %s: %s", from, describeAddress(to.String()), problem)
}

// describeAddress has words for the root module, whose address is empty.
func describeAddress(text string) string {
	if text == "" {
		return "the root module"
	}
	return text
}

func endsWithKey(target addr.Target) bool {
	keys := target.Keys()
	return keys[len(keys)-1].Kind() != addr.NoKey
}

// destination returns the new address of an instance, if r takes it.
func (r relocation) destination(instance addr.Instance) (to addr.Instance, takes bool) {
	rest, isUnder := below(instance, r.from, r.everyKey)
	if !isUnder {
		return addr.Instance{}, false
	}
	if !r.renames() {
		return instance, true
	}

	to, err := addr.ParseInstance(strings.TrimPrefix(r.to.String()+rest, "."))
	return to, err == nil
}

func (r relocation) renames() bool { return r.from != r.to }

// takesModule reports whether r takes a module, or one that contains it. It ignores keys.
func (r relocation) takesModule(module addr.Module) bool {
	_, isResource := r.from.Block()
	return !isResource && r.from.Module().Contains(module)
}

// below returns what an instance's address adds to that of a target, if it lies at or under it.
// Unless everyKey is set, a target that ends without a key does not stand for those with one.
func below(instance addr.Instance, target addr.Target, everyKey bool) (rest string, isUnder bool) {
	// Both texts are canonical, so equal steps are spelled alike.
	rest, hasPrefix := strings.CutPrefix(instance.String(), target.String())
	return rest, hasPrefix && (rest == "" || rest[0] == '.' || rest[0] == '[' && everyKey)
}

// move takes one instance to another address.
type move struct {
	from addr.Instance
	to   addr.Instance
	by   *relocation
}

// movesOf lists what a relocation takes from a version. It is an error if that is nothing.
func (s Service) movesOf(ctx context.Context, head model.Snapshot, r relocation) ([]move, error) {
	sources, err := s.instancesAt(ctx, head, r.from, r.everyKey)
	if err != nil {
		return nil, err
	}
	if len(sources) == 0 {
		return nil, s.nothingUnder(ctx, head, r.from)
	}

	moves := make([]move, len(sources))
	for i, source := range sources {
		moves[i], err = r.moveOf(source)
		if err != nil {
			return nil, err
		}
	}
	return moves, nil
}

// moveOf returns the move of an instance that lies at or under the old address.
func (r *relocation) moveOf(source addr.Instance) (move, error) {
	destination, takes := r.destination(source)
	if !takes {
		return move{}, model.Errorf(model.Invalid, "invalid_address", "%s would have no valid address under %s", source, describeAddress(r.to.String()))
	}

	// kld could not read a state with such an address again.
	if len(destination.Resource.Block().String()) > api.MaxName || len(destination.String()) > api.MaxAddress {
		return move{}, model.Errorf(model.Invalid, "too_long",
			"the address %.60q is too long: the limit is %d bytes, or %d with its keys", destination, api.MaxName, api.MaxAddress)
	}

	return move{from: source, to: destination, by: r}, nil
}

// instancesAt lists the instances that one end of a relocation stands for.
func (s Service) instancesAt(ctx context.Context, head model.Snapshot, target addr.Target, everyKey bool) ([]addr.Instance, error) {
	// A listing would go through all the siblings of an instance that has no key.
	if instance, isResource := target.Instance(); isResource && !everyKey {
		if err := s.holdInstances(ctx, []addr.Instance{instance}, head); err != nil {
			return nil, err
		}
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

// endsOf returns the old and the new addresses of some moves.
func endsOf(moves []move) (origins, destinations []addr.Instance) {
	origins = make([]addr.Instance, len(moves))
	destinations = make([]addr.Instance, len(moves))
	for i, m := range moves {
		origins[i] = m.from
		destinations[i] = m.to
	}
	return origins, destinations
}

// resourceEdits gathers the edits that take instances out of a state and put others in.
type resourceEdits struct {
	// now is the part of the state that holds all those addresses.
	now     *statefile.File
	leaving map[addr.Instance]bool
	edits   map[addr.Resource]*store.ResourceEdit
}

// editsWithout begins with the edits that take some instances out.
func editsWithout(now *statefile.File, leaving []addr.Instance) resourceEdits {
	e := resourceEdits{now: now, leaving: map[addr.Instance]bool{}, edits: map[addr.Resource]*store.ResourceEdit{}}

	for _, instance := range leaving {
		e.leaving[instance] = true
	}
	for _, instance := range leaving {
		e.of(instance.Resource)
	}
	return e
}

// of returns the edit of a resource, which it begins if need be.
func (e resourceEdits) of(address addr.Resource) *store.ResourceEdit {
	if e.edits[address] == nil {
		before, _ := e.now.Find(address)
		staying := slices.DeleteFunc(slices.Clone(before.Objects), func(object statefile.Object) bool {
			return e.leaving[addr.Instance{Resource: address, Key: object.Key}]
		})

		after := statefile.Resource{Addr: address, Header: before.Header, Objects: staying}
		e.edits[address] = &store.ResourceEdit{Before: before, After: after}
	}
	return e.edits[address]
}

// put adds the objects of an instance at the destination of a move, which must be free. header is that of their old resource.
func (e resourceEdits) put(m move, header []byte, objects []statefile.Object) error {
	destination := &e.of(m.to.Resource).After

	switch {
	case len(destination.Objects) == 0 && m.from.Resource == m.to.Resource:
		destination.Header = header
	case len(destination.Objects) == 0:
		destination.Header = headerAt(m.to.Resource, header)
	case providerIn(destination.Header) != providerIn(header):
		return model.Errorf(model.Conflict, "mixed_providers",
			"%s has another provider than %s, and the instances of one resource share theirs", m.from, m.to.Resource)
	}

	for _, object := range objects {
		if m.from.Key != m.to.Key {
			object = objectAt(m.to.Key, object)
		}
		destination.Objects = append(destination.Objects, object)
	}
	return nil
}

func (e resourceEdits) sorted() []store.ResourceEdit {
	sorted := make([]store.ResourceEdit, 0, len(e.edits))
	for _, edit := range e.edits {
		slices.SortFunc(edit.After.Objects, statefile.Object.Compare)
		sorted = append(sorted, *edit)
	}

	slices.SortFunc(sorted, func(a, b store.ResourceEdit) int { return a.After.Addr.Compare(b.After.Addr) })
	return sorted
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

// withValue returns a JSON object in which a member that it has holds another value, in the same place.
func withValue[V any](object []byte, name string, value V) []byte {
	text, _ := json.Marshal(value) // its callers pass strings and valid JSON
	old := gjson.GetBytes(object, name)
	return slices.Concat(object[:old.Index], text, object[old.Index+len(old.Raw):])
}
