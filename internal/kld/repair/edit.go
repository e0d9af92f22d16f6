package repair

import (
	"slices"

	"kld/internal/api"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

// editFor turns steps, which are sorted, into the resources that they leave behind.
func editFor(head model.Snapshot, steps []step, outputs []outputStep) (store.Edit, error) {
	edit := store.Edit{Base: head, Content: &statefile.File{}}
	steps = slices.DeleteFunc(slices.Clone(steps), func(s step) bool { return s.action() == api.NoOp })
	for len(steps) > 0 {
		address, count := steps[0].address.Resource, 1
		for count < len(steps) && steps[count].address.Resource == address {
			count++
		}
		resource, err := resourceAfter(steps[:count])
		if err != nil {
			return edit, err
		}
		edit.Resources = append(edit.Resources, store.ResourceEdit{Before: steps[0].from.resource, After: resource})
		steps = steps[count:]
	}
	for _, output := range outputs {
		if edit.Outputs = append(edit.Outputs, output.name); output.to != nil {
			edit.Content.Outputs = append(edit.Content.Outputs, statefile.Entry{Name: output.name, Body: output.to})
		}
	}
	return edit, nil
}

// needsItsHeader reports whether a step makes no sense unless the resource's provider goes back too:
// because nothing else differs, or because one side has the provider on each instance instead.
func (s step) needsItsHeader() bool {
	now, then := statefile.Resource{Header: s.from.resource.Header}.Provider(), statefile.Resource{Header: s.to.resource.Header}.Provider()
	return s.to.exists() && now != then && (now == "" || then == "" || s.from.sameObjects(s.to))
}

// resourceAfter applies the steps of one resource.
func resourceAfter(steps []step) (statefile.Resource, error) {
	touched := map[addr.Key]bool{}
	var incoming []statefile.Object
	for _, s := range steps {
		touched[s.address.Key] = true
		incoming = append(incoming, s.to.objects...)
	}
	resource := steps[0].from.resource
	resource.Addr = steps[0].address.Resource
	resource.Objects = slices.DeleteFunc(slices.Clone(resource.Objects), func(o statefile.Object) bool { return touched[o.Key] })
	// The provider belongs to the resource, so it changes only with the last of its instances.
	if len(resource.Objects) == 0 {
		resource.Header = steps[0].to.resource.Header
	} else if i := slices.IndexFunc(steps, step.needsItsHeader); i >= 0 {
		return resource, model.Errorf(model.Conflict, "mixed_providers",
			"%s had another provider than its resource has now, and the instances of one resource share theirs; name all of them together", steps[i].address)
	}
	resource.Objects = append(resource.Objects, incoming...)
	slices.SortFunc(resource.Objects, statefile.Object.Compare)
	if len(incoming) == 0 || len(resource.Objects) == len(incoming) && len(steps[0].to.resource.Objects) == len(incoming) {
		return resource, nil
	}
	if first, last := resource.Objects[0].Key, resource.Objects[len(resource.Objects)-1].Key; first.Kind() != last.Kind() {
		return resource, model.Errorf(model.Conflict, "mixed_keys",
			"this would leave %s beside %s, and one resource cannot mix kinds of key; name the instances of both kinds together",
			addr.Instance{Resource: resource.Addr, Key: first}, addr.Instance{Resource: resource.Addr, Key: last})
	}
	return resource, nil
}
