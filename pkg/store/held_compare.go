package store

// This file compares what keys hold in two versions.

import (
	"context"
	"slices"

	"kld/pkg/addr"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// firstHeldDifference is firstDifference for only the instances that keys hold.
func firstHeldDifference(ctx context.Context, q querier, stateID, a, b int64, selection slice.Selection, keys slice.Keys) (string, error) {
	index := keys.Index()
	whole, narrowed := index.Split(selection.Blocks)

	name, err := firstDifference(ctx, q, stateID, a, b, slice.Selection{Blocks: whole, Outputs: selection.Outputs})
	if err != nil || name != "" || a == b || len(narrowed) == 0 {
		return name, err
	}

	before, err := findHeld(ctx, q, stateID, a, narrowed, index)
	if err != nil {
		return "", err
	}
	after, err := findHeld(ctx, q, stateID, b, narrowed, index)
	if err != nil {
		return "", err
	}

	for _, resource := range slices.Concat(before, after) {
		name := heldAt(before, resource).difference(heldAt(after, resource))
		if name != "" {
			return name, nil
		}
	}
	return "", nil
}

// heldAt returns the row that a sorted list has for the same resource, or else one without a header or objects.
func heldAt(resources []heldResource, same heldResource) heldResource {
	i, found := slices.BinarySearchFunc(resources, same, func(a, b heldResource) int { return a.address.Compare(b.address) })
	if !found {
		return heldResource{address: same.address, keys: same.keys}
	}
	return resources[i]
}

// difference names what differs between two versions of a resource, as far as the keys hold it, or returns "".
func (r heldResource) difference(other heldResource) string {
	if r.sum == other.sum {
		return ""
	}
	if r.keys == nil {
		return r.address.String()
	}

	// A digest undoes itself, so only those of instances that differ are left.
	sums := map[addr.Key]digest{}
	for _, object := range slices.Concat(r.objects, other.objects) {
		sums[object.key] = sums[object.key].xor(object.sum)
	}

	var changed []addr.Key
	for key, sum := range sums {
		if sum != (digest{}) {
			changed = append(changed, key)
		}
	}
	if len(changed) > 0 {
		return addr.Instance{Resource: r.address, Key: slices.MinFunc(changed, addr.Key.Compare)}.String()
	}

	// All instances share the provider, so whoever changes it changes every key.
	if r.header != nil && other.header != nil && sharedProvider(r.header) != sharedProvider(other.header) {
		return "the provider of " + r.address.String()
	}
	return ""
}

// sharedProvider returns the provider in a resource's header, or "" if each instance has its own.
func sharedProvider(header []byte) string { return statefile.Resource{Header: header}.Provider() }
