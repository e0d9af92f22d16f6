package scope

import (
	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/pkg/addr"
)

// showsInPlan reports whether a node has an effect of its own, rather than only passing values on.
func showsInPlan(node *refgraph.Node) bool {
	return node.IsResource(addr.Managed) || node.IsResource(addr.Data) || node.IsRootOutput() || node.Decl != nil && node.Decl.Conditions
}

// follow includes what reads a node, as far as the first managed resources on
// each path: the plan will tell whether those change. A change, unlike a mere
// value, also matters to what only waits for it. follow returns what it added.
func (s *Scope) follow(start *refgraph.Node, cause *Cause, isChange bool) (added []*refgraph.Node) {
	followed := s.valueFollowed
	if isChange {
		followed = s.changeFollowed
	}
	if followed[start] {
		return nil
	}
	followed[start] = true
	type step struct {
		node  *refgraph.Node
		cause *Cause
	}
	for queue := []step{{start, cause}}; len(queue) > 0; queue = queue[1:] {
		for _, edge := range queue[0].node.Readers {
			if edge.OrderOnly && !isChange || followed[edge.Node] {
				continue
			}
			next := step{edge.Node, &Cause{edge.Node, "reads", queue[0].cause}}
			if edge.OrderOnly {
				next.cause.Relation = "waits for"
			}
			if s.affected[next.node] = true; next.node.Opens != nil && !isChange && next.node.Decl.ComputesSource() {
				s.wantOrphansWithin(next.node.Opens, next.cause)
			}
			if showsInPlan(next.node) && !s.Has(next.node) {
				s.include(next.node, next.cause)
				added = append(added, next.node)
			}
			if !next.node.IsResource(addr.Managed) {
				followed[next.node] = true
				queue = append(queue, next)
			}
		}
	}
	return added
}

// choose selects one node. An edit to anything but a managed resource shows in no diff of its own, so its readers come too.
func (s *Scope) choose(node *refgraph.Node, relation string, edited bool) {
	cause := &Cause{Subject: node, Relation: relation}
	s.mark(node, cause)
	switch {
	case edited && (node.Is(config.Moved) || node.Is(config.Removed)):
		move := refgraph.MoveOf(node)
		s.chooseTarget(move.From, "is named by "+node.String())
		// An undeclared source pulls in its destination only if the state still holds it. Most moves are long done.
		if move.To != (addr.Target{}) && s.nodeOf(move.From) != nil {
			s.chooseTarget(move.To, "is named by "+node.String())
		}
	case node.Opens != nil:
		s.chooseModule(node.Opens, cause, edited)
	case edited && !node.IsResource(addr.Managed):
		s.follow(node, cause, false)
	}
}

func (s *Scope) mark(node *refgraph.Node, cause *Cause) {
	s.include(node, cause)
	if !s.selected[node] {
		s.nodes[node], s.selected[node], s.affected[node] = cause, true, true
	}
}

func (s *Scope) chooseModule(module *refgraph.Module, call *Cause, edited bool) {
	s.claimed = append(s.claimed, claim{module.Path.Target(), "was in " + module.Path.String() + ", which " + call.Relation})
	for _, inner := range module.Within() {
		for _, node := range inner.Nodes {
			s.mark(node, &Cause{node, "is in", call})
			if node.Is(config.Moved) || node.Is(config.Removed) {
				s.claimed = append(s.claimed, claim{refgraph.MoveOf(node).From, "is named by " + node.String()})
			}
		}
	}
	if !edited {
		return
	}
	// Another version of a module may wire its outputs in any way.
	rewired := !config.IsLocalSource(module.Call.Decl.ModuleSource) || module.Call.Decl.SourceIsOverridden()
	if module.Call.Decl.Repeated() {
		s.follow(module.Call, call, false)
	}
	// The call may have lost its count, which changes the shape of the module's value.
	if whole := module.Whole(); whole != nil {
		s.follow(whole, call, false)
	}
	for _, node := range module.Nodes {
		if node.Is(config.Output) && (rewired || !onlyForwards(node, map[*refgraph.Node]bool{})) {
			s.follow(node, s.nodes[node], false)
		}
	}
}

// onlyForwards reports whether a value is made of managed resources of its module alone.
// Then no edit to the module's call can alter it without a change that the plan shows.
func onlyForwards(node *refgraph.Node, known map[*refgraph.Node]bool) bool {
	if result, seen := known[node]; seen {
		return result
	}
	known[node] = false
	forwards := node.IsResource(addr.Managed)
	if node.Is(config.Output) || node.Is(config.Local) {
		for _, edge := range node.Reads {
			if edge.OrderOnly || edge.Opens != nil && !edge.Decl.Repeated() {
				continue
			}
			if forwards = onlyForwards(edge.Node, known); !forwards {
				break
			}
		}
	}
	known[node] = forwards
	return forwards
}

// chooseTarget selects a block or a module by its address, whether or not it is still declared.
func (s *Scope) chooseTarget(target addr.Target, relation string) {
	if node := s.nodeOf(target); node == nil {
		s.claimed = append(s.claimed, claim{target, relation})
	} else if !s.selected[node] {
		s.choose(node, relation, false)
	}
}

func (s *Scope) nodeOf(target addr.Target) *refgraph.Node {
	if block, ok := target.Block(); ok {
		return s.Graph.Declaring(block)
	}
	if module := s.Graph.Module(target.Module()); module != nil {
		return module.Call
	}
	return nil
}
