package scope

import (
	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/reason"
	"kld/pkg/addr"
)

// includeMoves adds the moves that name a block, and the other ends of those that are pending.
func (c *closer) includeMoves(block addr.Block, cause *Cause) {
	concerns := func(move *refgraph.Move) *Cause { return &Cause{Subject: move.Node, Relation: "concerns", From: cause} }

	// A finished move ties nothing together. It stays in the cut since it turns off the move that a new count implies.
	for _, move := range c.Finished.Of(block.Target()) {
		c.include(move.Node, Needed, concerns(move))
	}

	aliases, moves := c.Pending.Aliases(block, refgraph.BothWays)
	for _, move := range moves {
		c.include(move.Node, Needed, concerns(move))
	}
	if len(moves) == 0 {
		return
	}

	// A move may take an instance from one key to another.
	c.wantWhole(block, Needed, cause)

	for _, alias := range aliases {
		// What is moved away under an old name belongs to whoever selected the new one.
		role := Needed
		if c.Graph.Declaring(alias) == nil && c.Role(c.Graph.Declaring(block)) == Selected {
			role = Selected
		}
		c.wantWhole(alias, role, &Cause{Subject: alias, Relation: "is moved to or from", From: cause})
	}

	for _, move := range moves {
		if move.IsOfModule() {
			c.takeMovedModule(move, cause)
		}
	}
}

// takeMovedModule takes both ends whole. The binaries skip the move of a module for good once its
// destination holds anything, and then destroy what was left behind.
func (c *closer) takeMovedModule(move *refgraph.Move, cause *Cause) {
	grew := false
	for _, end := range move.Ends() {
		grew = c.takeModule(moduleKey{path: end.Module()}, "moves with", cause) || grew
	}

	if grew && move.Node.Is(config.Moved) {
		c.note(reason.ModuleMove, move.Node, nothingToDo, "%s moves to %s, and a module moves whole", move.From, move.To)
	}
}

// takeModuleInstance takes a module instance that appears or goes. Half of one would be
// a module that never existed, and would block the move that a new count implies.
func (c *closer) takeModuleInstance(instance addr.ModuleInstance, cause *Cause) {
	key := moduleKey{path: instance.Module(), keys: refgraph.KeysOf(instance.Target())}
	if c.takeModule(key, "comes or goes with", cause) {
		call := c.Graph.Nearest(instance.Module()).Call
		c.note(reason.WholeModule, call, nothingToDo, "%s appears, goes or moves, and a module instance does that whole", instance)
	}
}

// moduleKey names the instances of a module under some keys.
type moduleKey struct {
	path addr.Module
	keys refgraph.Keys
}

// takeModule adds every block at or below a module, declared or not. It reports whether any was new to the scope.
func (c *closer) takeModule(key moduleKey, relation string, cause *Cause) (grew bool) {
	if c.takenWhole[key] {
		return false
	}
	c.takenWhole[key] = true

	if module := c.Graph.Module(key.path); module != nil {
		for _, inner := range module.Within() {
			for _, node := range inner.Nodes {
				place := refgraph.Place{Node: node, Keys: key.keys}
				if len(node.Blocks()) == 0 || c.Covers(place) {
					continue
				}
				c.includePlace(place, Needed, &Cause{Subject: place, Relation: relation, From: cause})
				grew = true
			}
		}
	}

	before := len(c.blocks)
	c.wantOrphans(key.path, func(addr.Block) bool { return true }, relation, cause)
	return grew || len(c.blocks) > before
}
