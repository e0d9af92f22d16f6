package refgraph

import (
	"slices"

	"kld/internal/kl/config"
)

// Reading is what a reference takes of the resource or the call that it names.
type Reading struct {
	Part
	// Output is the one output of a call that is read, or nil.
	Output *Node

	// waitsForAll is set if the binaries cannot tell which output is read. They can for
	// module.a[0].id, but take module.a[*].id and module.a[each.key].id for the whole module.
	waitsForAll bool
}

// ReadingOf interprets the steps of a reference to a node. Where kl cannot follow them, everything is read.
func ReadingOf(named *Node, ref config.Ref) Reading {
	var reading Reading
	if !named.Is(config.Resource) && named.Opens == nil {
		return reading
	}

	// The binaries take lookup to read all that it is given.
	steps := ref.Steps
	if looked := slices.IndexFunc(steps, func(step config.Step) bool { return step.ByLookup }); looked >= 0 {
		steps = steps[:looked]
	}

	if named.Decl.Repetition() != nil {
		if len(steps) == 0 || !reading.takeKey(steps[0], named.Decl.HasForEach()) {
			return Reading{}
		}
		steps = steps[1:]
	}
	if len(steps) == 0 || steps[0].Kind != config.ByName {
		return reading
	}

	if named.Opens == nil {
		reading.Attribute = steps[0].Text
	} else {
		reading.Output = named.Opens.Lookup(config.OutputSymbol(steps[0].Text))
		reading.waitsForAll = reading.waitsForAll || !steps[0].Dotted
	}
	return reading
}

// KeySource returns the resource or call whose instances are a node's for_each, as with for_each = aws_vpc.all, or nil.
// Each key of the node then reads just that key.
func (n *Node) KeySource() *Node {
	if n.Decl == nil || !n.Decl.HasForEach() {
		return nil
	}

	ref, isSole := n.Decl.Repetition().SoleRef()
	source := n.Module.Lookup(ref.Symbol())
	if !isSole || len(ref.Steps) > 0 || source == nil || !source.Decl.HasForEach() {
		return nil
	}
	return source
}

// takeKey notes the step that picks among instances. It reports false if the step leads to no instance.
func (r *Reading) takeKey(step config.Step, isForEach bool) bool {
	isConstant := step.Kind == config.ByName || step.Kind == config.ByNumber
	r.waitsForAll = !isConstant || step.Dotted

	switch {
	case !isForEach:
		// Indexes of count are not followed.
	case step.Kind == config.BySplat:
		// On a map, a splat only wraps the whole of it in a list.
		return false
	case isConstant:
		r.Key = step.Text
		r.HasKey = true
	case step.IsEachKey():
		r.SameKey = true
	}
	return true
}
