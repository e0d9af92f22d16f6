package fingerprint

import (
	"kld/internal/kl/config/refgraph"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// Tracer finds the attributes in the state that units are made from. Its zero value is ready.
type Tracer struct {
	// traced holds the inputs of the nodes that only pass values on. Many units share those.
	traced map[refgraph.Place][]model.Input
}

// Inputs returns the nearest resources upstream of a place, with the keys and attributes that reach it.
func (t *Tracer) Inputs(place refgraph.Place) []model.Input {
	var inputs []model.Input
	seen := map[model.Input]bool{}
	add := func(found ...model.Input) {
		for _, input := range found {
			if !seen[input] {
				seen[input] = true
				inputs = append(inputs, input)
			}
		}
	}

	for _, edge := range place.Node.Reads {
		// A data source that waits for a resource is expected to find something else once that has changed.
		waits := edge.Kind == refgraph.Order && place.Node.IsResource(addr.Data) && edge.Node.IsStoredResource() && !readsValueOf(place.Node, edge.Node)
		if !edge.CarriesValue() && !waits {
			continue
		}

		read := place.Read(edge)
		if read.Node.IsStoredResource() {
			add(model.Input{From: read.Target(), Attribute: edge.Attribute()})
		} else {
			add(t.through(read)...)
		}
	}
	return inputs
}

func readsValueOf(reader, read *refgraph.Node) bool {
	for _, edge := range reader.Reads {
		if edge.Node == read && edge.Kind == refgraph.Value {
			return true
		}
	}
	return false
}

func (t *Tracer) through(place refgraph.Place) []model.Input {
	if inputs, seen := t.traced[place]; seen {
		return inputs
	}
	if t.traced == nil {
		t.traced = map[refgraph.Place][]model.Input{}
	}

	// This ends a cycle of references, which the binary will report.
	t.traced[place] = nil
	t.traced[place] = t.Inputs(place)
	return t.traced[place]
}
