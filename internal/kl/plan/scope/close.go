package scope

import (
	"fmt"
	"slices"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/reason"
	"kld/internal/ui"
	"kld/pkg/addr"
)

// Close returns the smallest scope that holds some seeds, all that they need, and all that the changes among the findings reach.
func Close(basis Basis, seeds []Seed, findings Findings) *Scope {
	c := newCloser(basis, findings)
	c.plant(seeds)
	c.settle()
	c.noteWholeBlocks(seeds)
	return c.Scope
}

// closer grows one scope.
type closer struct {
	*Scope
	Basis
	findings Findings

	// unvisited are the nodes whose needs have yet to be included, or to be included again under more keys.
	unvisited []*refgraph.Node
	isQueued  map[*refgraph.Node]bool
	// unexamined are the blocks whose findings have yet to count.
	unexamined []addr.Block
	// hasNewKeys says that changes which lay under other keys may count now.
	hasNewKeys bool

	narrowable map[*refgraph.Node]bool
	// takenWhole are the module instances that are in the scope with all that they hold.
	takenWhole map[moduleKey]bool
	flow       flow
}

func newCloser(basis Basis, findings Findings) *closer {
	return &closer{
		Scope: &Scope{
			graph:       basis.Graph,
			nodes:       map[*refgraph.Node]*member{},
			blocks:      map[addr.Block]*member{},
			outputs:     map[string]*Cause{},
			keys:        map[*refgraph.Node]*keySet{},
			keyedCauses: map[refgraph.Place]*Cause{},
			inside:      placeSet{},
			changed:     map[addr.Block]bool{},
			witnessed:   map[*refgraph.Node]bool{},
		},
		Basis:      basis,
		findings:   findings,
		isQueued:   map[*refgraph.Node]bool{},
		narrowable: map[*refgraph.Node]bool{},
		takenWhole: map[moduleKey]bool{},
		flow:       newFlow(),
	}
}

func (c *closer) plant(seeds []Seed) {
	for _, seed := range seeds {
		switch {
		case seed.Place.Node != nil:
			c.includePlace(seed.Place, seed.Role, seed.Cause)
		case seed.OrphanOutput != "":
			c.outputs[seed.OrphanOutput] = seed.Cause
		default:
			c.wantWhole(seed.Orphan, seed.Role, seed.Cause)
		}
	}
}

// settle runs to the fixpoint. Needs come first, and breadth first, which keeps the chains of causes short.
func (c *closer) settle() {
	for {
		switch {
		case len(c.unvisited) > 0:
			node := c.unvisited[0]
			c.unvisited = c.unvisited[1:]
			c.isQueued[node] = false
			c.includeNeeds(node)

		case len(c.unexamined) > 0 || c.hasNewKeys:
			c.examine()

		default:
			if !c.includeLastly() {
				return
			}
		}
	}
}

// includePlace adds a node with the instances of a place.
func (c *closer) includePlace(place refgraph.Place, role Role, cause *Cause) {
	c.include(place.Node, role, cause)
	c.demandPlace(place, cause)

	if place.Keys != (refgraph.Keys{}) && c.keyedCauses[place] == nil {
		c.keyedCauses[place] = cause
	}
	if role >= Fed {
		c.inside.add(place)
	}
}

// include adds a node, or raises its role. It brings no key into play.
func (c *closer) include(node *refgraph.Node, role Role, cause *Cause) {
	if known := c.nodes[node]; known != nil {
		if role > known.role && role >= Fed {
			known.cause = cause
		}
		known.role = max(known.role, role)
		return
	}

	c.nodes[node] = &member{cause: cause, role: role}
	if node.Decl != nil && node.Decl.Repetition() != nil {
		c.keys[node] = c.firstKeys(node)
	}
	c.revisit(node)
}

func (c *closer) revisit(node *refgraph.Node) {
	if !c.isQueued[node] {
		c.isQueued[node] = true
		c.unvisited = append(c.unvisited, node)
	}
}

func (c *closer) includeNeeds(node *refgraph.Node) {
	cause := c.nodes[node].cause
	neededBy := func(needed *refgraph.Node) *Cause {
		if known := c.nodes[needed]; known != nil {
			return known.cause
		}
		return &Cause{Subject: needed, Relation: "is needed by", From: cause}
	}

	if !c.isOnlyDeclared(node) {
		for _, block := range node.Blocks() {
			c.want(block, Needed, cause)
		}
	}

	for _, edge := range node.Reads {
		why := neededBy(edge.Node)
		c.include(edge.Node, Needed, why)
		c.demandRead(node, edge, why)
	}

	for _, needed := range node.Needs {
		why := neededBy(needed)
		c.include(needed, Needed, why)

		// An import into a key that the cut lacks would be an error.
		if needed.Is(config.Resource) {
			to := needed.Target().WithKeys(append(make([]addr.Key, node.Module.Depth), node.Decl.To().Keys()...))
			c.demandPlace(refgraph.Place{Node: needed, Keys: refgraph.KeysOf(to)}, why)
		}
	}

	if node.IsResource(addr.Data) && !c.isOnlyDeclared(node) && watchesAncestors(node) {
		c.demandWatched(node, cause)
	}

	if node == node.Module.Whole {
		c.wantOrphans(node.Module.Path, func(orphan addr.Block) bool { return orphan.Module() == node.Module.Path }, "is waited for by", cause)
	}
}

// wantWhole adds a block of the state with all its instances, and whatever declares it.
func (c *closer) wantWhole(block addr.Block, role Role, cause *Cause) {
	if node := c.Graph.Declaring(block); node != nil {
		c.includePlace(refgraph.Place{Node: node}, role, cause)
		return
	}

	if call := c.Graph.Nearest(block.Module()).Call; call != nil {
		c.demandPlace(refgraph.Place{Node: call}, cause)
	}
	c.want(block, role, cause)
}

// want adds a block of the state, and every address that a pending move ties it to.
func (c *closer) want(block addr.Block, role Role, cause *Cause) {
	if known := c.blocks[block]; known != nil {
		known.role = max(known.role, role)
		return
	}

	c.blocks[block] = &member{cause: cause, role: role}
	c.unexamined = append(c.unexamined, block)
	c.includeMoves(block, cause)
}

func (c *closer) wantOrphans(within addr.Module, wanted func(addr.Block) bool, relation string, cause *Cause) {
	for _, orphan := range c.Orphans {
		if c.blocks[orphan] == nil && within.Contains(orphan.Module()) && wanted(orphan) {
			c.wantWhole(orphan, Needed, &Cause{Subject: orphan, Relation: relation, From: cause})
		}
	}
}

// examine lets the findings of new blocks and new keys count.
func (c *closer) examine() {
	blocks := c.unexamined
	c.unexamined = nil

	for _, block := range blocks {
		c.includeRecorded(block)
	}
	c.followChanges(blocks)
}

// includeRecorded adds what the state says a block needs. The configuration may no longer say so, but destroying the block's objects needs it.
func (c *closer) includeRecorded(block addr.Block) {
	cause := c.blocks[block].cause

	for _, dependency := range c.findings.Dependencies[block] {
		// Records are transitive and have no keys. Where the configuration has brought the block in, it knows better which keys are read.
		if node := c.Graph.Declaring(dependency); !c.Has(node) && c.blocks[dependency] == nil {
			c.wantWhole(dependency, Needed, &Cause{Subject: dependency, Relation: "is recorded as a dependency of", From: cause})
		}
	}

	for _, provider := range c.findings.Providers[block] {
		module := c.Graph.Module(provider.Module)
		if module == nil {
			continue
		}
		if view := module.Provider(config.NewProviderID(provider.Source, provider.Alias)); view != nil {
			c.include(view, Needed, &Cause{Subject: view, Relation: "is recorded as the provider of", From: cause})
		}
	}
}

const nothingToDo = "nothing; a full plan would look at them too"

func (c *closer) note(code reason.Code, at *refgraph.Node, remedy, format string, args ...any) {
	found := reason.Reason{Code: code, Message: fmt.Sprintf(format, args...), Remedy: remedy}
	if at != nil {
		found.File, found.Line = at.Position()
	}

	if !slices.Contains(c.Notes, found) {
		c.Notes = append(c.Notes, found)
	}
}

// some names the first few of a list.
func some[T fmt.Stringer](items []T) string { return ui.Some(items, 3) }
