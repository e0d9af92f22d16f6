package repair

import (
	"slices"

	"kld/internal/api"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

// editFor turns steps, which must be sorted, into an edit of the head. It returns nil if they change nothing.
func editFor(head model.Snapshot, steps []step, outputs []outputStep) (*store.Edit, error) {
	edit := &store.Edit{Base: head, Content: &statefile.File{}}

	for _, group := range changesByResource(steps) {
		after, err := resourceAfter(group)
		if err != nil {
			return nil, err
		}
		edit.Resources = append(edit.Resources, store.ResourceEdit{Before: group[0].from.resource, After: after})
	}

	// An output that the edit names and its content lacks is removed.
	for _, output := range outputs {
		edit.Outputs = append(edit.Outputs, output.name)
		if output.to != nil {
			edit.Content.Outputs = append(edit.Content.Outputs, statefile.Entry{Name: output.name, Body: output.to})
		}
	}

	if len(edit.Resources) == 0 && len(edit.Outputs) == 0 {
		return nil, nil
	}
	return edit, nil
}

// changesByResource groups sorted steps by their resource, and leaves out the no-ops.
func changesByResource(steps []step) [][]step {
	var groups [][]step

	for _, s := range steps {
		if s.action() == api.NoOp {
			continue
		}

		last := len(groups) - 1
		if last >= 0 && groups[last][0].address.Resource == s.address.Resource {
			groups[last] = append(groups[last], s)
		} else {
			groups = append(groups, []step{s})
		}
	}

	return groups
}

// resourceAfter applies the steps of one resource. It refuses a result that the binaries could not use.
func resourceAfter(steps []step) (statefile.Resource, error) {
	source := steps[0].to.resource

	touched := map[addr.Key]bool{}
	var incoming []statefile.Object
	for _, s := range steps {
		touched[s.address.Key] = true
		incoming = append(incoming, s.to.objects...)
	}

	resource := steps[0].from.resource
	resource.Addr = steps[0].address.Resource // the head may lack the resource

	isTouched := func(object statefile.Object) bool { return touched[object.Key] }
	staying := slices.DeleteFunc(slices.Clone(resource.Objects), isTouched)

	// The provider is in the resource's header, so it can change only when no object stays.
	if len(staying) == 0 {
		resource.Header = source.Header
	} else if err := requireSharedProvider(steps); err != nil {
		return resource, err
	}

	resource.Objects = slices.Concat(staying, incoming)
	slices.SortFunc(resource.Objects, statefile.Object.Compare)

	// Mixed keys are not this repair's doing if it only removes, or if it puts the resource back exactly as it was.
	exactCopy := len(staying) == 0 && len(incoming) == len(source.Objects)
	if len(incoming) == 0 || exactCopy {
		return resource, nil
	}
	return resource, requireOneKindOfKey(resource)
}

// requireSharedProvider refuses steps that cannot be taken while the resource keeps its present provider.
func requireSharedProvider(steps []step) error {
	for _, s := range steps {
		if s.needsItsHeader() {
			return model.Errorf(model.Conflict, "mixed_providers",
				"%s had another provider than its resource has now, and the instances of one resource share theirs; name all of them together", s.address)
		}
	}
	return nil
}

// needsItsHeader reports whether a step makes no sense unless the resource's provider goes back too:
// because nothing else differs, or because one side has the provider on each instance and none in its header.
func (s step) needsItsHeader() bool {
	now := statefile.Resource{Header: s.from.resource.Header}.Provider()
	then := statefile.Resource{Header: s.to.resource.Header}.Provider()
	if !s.to.exists() || now == then {
		return false
	}

	return now == "" || then == "" || s.from.sameObjects(s.to)
}

// requireOneKindOfKey relies on the objects being sorted, which puts keys of one kind together.
func requireOneKindOfKey(resource statefile.Resource) error {
	first := addr.Instance{Resource: resource.Addr, Key: resource.Objects[0].Key}
	last := addr.Instance{Resource: resource.Addr, Key: resource.Objects[len(resource.Objects)-1].Key}
	if first.Key.Kind() == last.Key.Kind() {
		return nil
	}

	return model.Errorf(model.Conflict, "mixed_keys",
		"this would leave %s beside %s, and one resource cannot mix kinds of key; name the instances of both kinds together", first, last)
}
