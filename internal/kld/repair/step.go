package repair

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"kld/internal/api"
	"kld/internal/attrs"
	"kld/pkg/addr"
	"kld/pkg/statefile"
)

// side is an instance in one version. It has no objects if it does not exist there.
type side struct {
	// resource is the instance's resource in that version, with the siblings that were read.
	resource statefile.Resource
	// objects are the current object, if there is one, and then the deposed ones.
	objects []statefile.Object
}

func sideOf(file *statefile.File, instance addr.Instance) side {
	resource, _ := file.Find(instance.Resource)

	// Objects are sorted by key, so those of one instance stand together.
	start, _ := slices.BinarySearchFunc(resource.Objects, statefile.Object{Key: instance.Key}, statefile.Object.Compare)
	end := start
	for end < len(resource.Objects) && resource.Objects[end].Key == instance.Key {
		end++
	}

	return side{resource: resource, objects: resource.Objects[start:end]}
}

func (s side) exists() bool { return len(s.objects) > 0 }

// facts describes the first object. The side must exist.
func (s side) facts() statefile.Facts { return s.objects[0].Facts() }

// current returns the JSON of the current object, or nil if there is none.
func (s side) current() []byte {
	if s.exists() && s.objects[0].Deposed == "" {
		return s.objects[0].Body
	}
	return nil
}

func (s side) provider() string {
	return statefile.Resource{Header: s.resource.Header, Objects: s.objects}.Provider()
}

func (s side) deposedKeys() []string {
	var keys []string
	for _, object := range s.objects {
		if object.Deposed != "" {
			keys = append(keys, object.Deposed)
		}
	}
	return keys
}

func (s side) sameObjects(other side) bool {
	return slices.EqualFunc(s.objects, other.objects, func(a, b statefile.Object) bool {
		return bytes.Equal(a.Body, b.Body)
	})
}

// equal also compares the providers, which may stand outside the objects.
func (s side) equal(other side) bool {
	return s.sameObjects(other) && (!s.exists() || s.provider() == other.provider())
}

// step takes one instance from one side to the other.
type step struct {
	address addr.Instance
	from    side
	to      side
	// conflict is set in a merge where someone else has changed the instance too.
	conflict bool
}

func stepBetween(from, to *statefile.File, address addr.Instance) step {
	return step{address: address, from: sideOf(from, address), to: sideOf(to, address)}
}

// stepsBetween lists, sorted, every instance that differs.
func stepsBetween(from, to *statefile.File) []step {
	var addresses []addr.Instance
	for _, resource := range slices.Concat(from.Resources, to.Resources) {
		for _, object := range resource.Objects {
			addresses = append(addresses, addr.Instance{Resource: resource.Addr, Key: object.Key})
		}
	}
	slices.SortFunc(addresses, addr.Instance.Compare)

	var steps []step
	for _, address := range slices.Compact(addresses) {
		s := stepBetween(from, to, address)
		if s.action() != api.NoOp {
			steps = append(steps, s)
		}
	}
	return steps
}

func actionOf(existed, exists, same bool) api.Action {
	switch {
	case same:
		return api.NoOp
	case !existed:
		return api.Restore
	case !exists:
		return api.Remove
	default:
		return api.Replace
	}
}

func (s step) action() api.Action {
	return actionOf(s.from.exists(), s.to.exists(), s.from.equal(s.to))
}

// change describes the step for a report.
func (s step) change(ctx context.Context, comparer *attrs.Comparer) (api.RepairChange, error) {
	changes, err := comparer.Objects(ctx, s.address.Resource, s.from.current(), s.to.current())
	if err != nil {
		return api.RepairChange{}, err
	}

	if s.from.exists() && s.to.exists() {
		around, err := comparer.Objects(ctx, addr.Resource{}, s.from.surroundings(), s.to.surroundings())
		if err != nil {
			return api.RepairChange{}, err
		}
		changes = append(changes, around...)
	}

	change := s.outline()
	change.Attributes = changes
	return change, nil
}

// outline is the change without its attributes.
func (s step) outline() api.RepairChange {
	return api.RepairChange{Address: s.address.String(), Action: s.action(), Conflict: s.conflict}
}

// surroundings is what the current object does not say about its instance, as JSON to compare.
func (s side) surroundings() []byte {
	type fields struct {
		Provider string   `json:"resource provider"`
		Deposed  []string `json:"deposed objects"`
	}

	text, _ := json.Marshal(fields{Provider: s.provider(), Deposed: s.deposedKeys()}) // strings always marshal
	return text
}

// outputStep takes a root output from one JSON to another. Either is nil if the output does not exist there.
type outputStep struct {
	name string
	from []byte
	to   []byte
}

func outputOf(file *statefile.File, name string) []byte {
	i, found := slices.BinarySearchFunc(file.Outputs, name, func(e statefile.Entry, name string) int {
		return strings.Compare(e.Name, name)
	})
	if !found {
		return nil
	}
	return file.Outputs[i].Body
}

// outputStepsBetween lists, sorted, every root output that differs.
func outputStepsBetween(from, to *statefile.File) []outputStep {
	var names []string
	for _, output := range slices.Concat(from.Outputs, to.Outputs) {
		names = append(names, output.Name)
	}
	slices.Sort(names)

	var steps []outputStep
	for _, name := range slices.Compact(names) {
		s := outputStep{name: name, from: outputOf(from, name), to: outputOf(to, name)}
		if !bytes.Equal(s.from, s.to) {
			steps = append(steps, s)
		}
	}
	return steps
}

func (s outputStep) change(ctx context.Context, comparer *attrs.Comparer) (change api.RepairChange, err error) {
	change = s.outline()
	change.Attributes, err = comparer.Outputs(ctx, s.name, s.from, s.to)
	return change, err
}

func (s outputStep) outline() api.RepairChange {
	return api.RepairChange{Address: "output." + s.name, Action: actionOf(s.from != nil, s.to != nil, false)}
}
