package scope

import (
	"fmt"
	"maps"
	"slices"

	"kld/internal/kl/config/refgraph"
	"kld/internal/reason"
	"kld/pkg/addr"
	"kld/pkg/slice"
)

// MaxKeys is the most keys to which one for_each is narrowed. With more, it is taken whole.
const MaxKeys = 1000

// keySet is the keys in play of one resource or call.
type keySet struct {
	all  bool
	some map[string]bool
	// overflowed says that all are in play because more than MaxKeys were.
	overflowed bool
}

func (k *keySet) isEmpty() bool { return !k.all && len(k.some) == 0 }

func (k *keySet) equal(other *keySet) bool {
	return k.all == other.all && maps.Equal(k.some, other.some)
}

// Narrowed returns the keys that stay of a node of the scope, unless all do. A resource with none is only declared.
func (s *Scope) Narrowed(node *refgraph.Node) (keys []string, isNarrowed bool) {
	set := s.keys[node]
	if set == nil || set.all {
		return nil, false
	}
	return append([]string{}, slices.Sorted(maps.Keys(set.some))...), true
}

// Keys returns what narrows the blocks of the Selection.
func (s *Scope) Keys() slice.Keys {
	var narrowings slice.Keys
	for _, node := range s.Nodes() {
		if keys, isNarrowed := s.Narrowed(node); isNarrowed && !s.isOnlyDeclared(node) {
			narrowings = append(narrowings, slice.Narrowing{Of: node.Target(), Keys: keys})
		}
	}
	return narrowings
}

// isOnlyDeclared reports whether a resource is in the cut with no instance, so that the binary records dependencies on it.
func (s *Scope) isOnlyDeclared(node *refgraph.Node) bool {
	set := s.keys[node]
	return set != nil && set.isEmpty() && node.Opens == nil
}

// OnlyDeclared returns the blocks that the cut declares with no instance. They must stay out of the slice.
func (s *Scope) OnlyDeclared() []addr.Block {
	var blocks []addr.Block
	for node := range s.keys {
		if s.isOnlyDeclared(node) {
			blocks = append(blocks, node.Blocks()...)
		}
	}

	slices.SortFunc(blocks, addr.Block.Compare)
	return blocks
}

// Covers reports whether every instance of a place is planned.
func (s *Scope) Covers(place refgraph.Place) bool {
	if !s.Has(place.Node) {
		return false
	}

	for level, node := range place.Node.Levels() {
		set := s.keys[node]
		if set == nil || set.all {
			continue
		}
		if key, hasKey := place.Keys.At(level); !hasKey || !set.some[key] {
			return false
		}
	}
	return true
}

// demandPlace brings a place's keys into play, and all keys of the levels for which it has none.
func (c *closer) demandPlace(place refgraph.Place, cause *Cause) {
	for level, node := range place.Node.Levels() {
		if key, hasKey := place.Keys.At(level); hasKey {
			c.demandKey(node, key, cause)
		} else {
			c.demandAll(node, cause)
		}
	}
}

// demandRead brings into play the keys that a reader of the scope reads along an edge.
func (c *closer) demandRead(reader *refgraph.Node, edge refgraph.Edge, cause *Cause) {
	levels := edge.Node.Levels()
	if edge.Level() >= len(levels) {
		return
	}
	read := levels[edge.Level()]

	needsNoInstance := edge.Kind == refgraph.Implied || c.isOnlyDeclared(reader) && !edge.Counts
	switch {
	case needsNoInstance && read.Opens == nil:
	case edge.Part != nil && edge.Part.HasKey:
		c.demandKey(read, edge.Part.Key, cause)
	case edge.Part != nil && edge.Part.SameKey:
		c.demandLike(read, reader.Levels()[edge.Level()], cause)
	default:
		c.demandAll(read, cause)
	}
}

func (c *closer) demandLike(node, model *refgraph.Node, cause *Cause) {
	set := c.keys[model]
	if set == nil || set.all {
		c.demandAll(node, cause)
		return
	}

	for key := range set.some {
		c.demandKey(node, key, cause)
	}
}

func (c *closer) demandKey(node *refgraph.Node, key string, cause *Cause) {
	set := c.keySetOf(node, cause)
	if set == nil || set.all || set.some[key] {
		return
	}

	if !c.canNarrow(node) || len(set.some) >= MaxKeys {
		set.overflowed = len(set.some) >= MaxKeys
		c.demandAll(node, cause)
		return
	}

	set.some[key] = true
	c.keysGrew(node)
}

func (c *closer) demandAll(node *refgraph.Node, cause *Cause) {
	if set := c.keySetOf(node, cause); set != nil && !set.all {
		set.all = true
		set.some = nil
		c.keysGrew(node)
	}
}

// keySetOf includes a level, and returns its keys. That is nil if it has neither count nor for_each.
func (c *closer) keySetOf(level *refgraph.Node, cause *Cause) *keySet {
	if !c.Has(level) {
		c.include(level, Needed, &Cause{Subject: level, Relation: "holds", From: cause})
	}
	return c.keys[level]
}

// firstKeys returns what is in play of a node that has just been included: nothing, where a cut can arrange that.
func (c *closer) firstKeys(node *refgraph.Node) *keySet {
	canHaveNone := node.Decl.CanNarrow() && (node.Opens == nil || c.canNarrow(node))
	if !canHaveNone {
		return &keySet{all: true}
	}
	return &keySet{some: map[string]bool{}}
}

func (c *closer) canNarrow(node *refgraph.Node) bool {
	can, asked := c.narrowable[node]
	if !asked {
		can = node.Decl.HasForEach() && node.Decl.CanNarrow() && c.KnowsKeys(node)
		c.narrowable[node] = can
	}
	return can
}

// keysGrew looks again at all that follows the keys of a node.
func (c *closer) keysGrew(node *refgraph.Node) {
	c.hasNewKeys = true
	c.revisit(node)

	if node.Opens == nil {
		return
	}
	for _, variable := range node.Opens.Nodes {
		if variable.Argument != nil && c.Has(variable) {
			c.revisit(variable)
		}
	}
}

// noteWholeBlocks says why a seed has brought in keys that it does not name.
func (c *closer) noteWholeBlocks(seeds []Seed) {
	noted := map[*refgraph.Node]bool{}

	for _, seed := range seeds {
		if seed.Place.Keys == (refgraph.Keys{}) {
			continue
		}

		for level, node := range seed.Place.Node.Levels() {
			_, hasKey := seed.Place.Keys.At(level)
			if set := c.keys[node]; !hasKey || noted[node] || set == nil || !set.all {
				continue
			}
			noted[node] = true

			why := "something else in the plan needs them"
			if !c.canNarrow(node) {
				why = "its keys are not known before a plan"
			} else if c.keys[node].overflowed {
				why = fmt.Sprintf("more than %d of them are in the plan", MaxKeys)
			}
			c.note(reason.WholeBlock, node, "", "%s is planned with all its keys, since %s", node, why)
		}
	}
}

// placeSet is a set of places, in which one with fewer keys covers those below it.
type placeSet map[*refgraph.Node]map[refgraph.Keys]bool

// add reports whether the place is new.
func (p placeSet) add(place refgraph.Place) bool {
	if p[place.Node][place.Keys] || p[place.Node][refgraph.Keys{}] {
		return false
	}

	if p[place.Node] == nil {
		p[place.Node] = map[refgraph.Keys]bool{}
	}
	p[place.Node][place.Keys] = true
	return true
}

func (p placeSet) covers(place refgraph.Place) bool {
	known := p[place.Node]
	if known[place.Keys] || known[refgraph.Keys{}] {
		return true
	}

	for keys := range known {
		if keys.Covers(place.Keys) {
			return true
		}
	}
	return false
}
