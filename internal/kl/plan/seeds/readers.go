package seeds

import (
	"slices"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/scope"
	"kld/pkg/addr"
)

// edit says what may have happened to something that is selected.
type edit uint8

const (
	// unedited passes no new value on.
	unedited edit = iota
	// edited may have any new value.
	edited
	// editedAsRecorded may have a new value, but only what differs from the record is meant. Without a record it is as edited.
	editedAsRecorded
	// rewired is editedAsRecorded for the readers whose inputs differ, and leaves out those with only edits of their own.
	rewired
)

// editOf returns how a path is selected.
func (s *sower) editOf(name string) edit {
	switch {
	case s.Destroy:
		return unedited
	case s.Paths.OnlyEdits(name):
		return editedAsRecorded
	}
	return edited
}

func (s *sower) asksRecord(how edit) bool { return s.Record != nil && how >= editedAsRecorded }

// choose selects a place. An edit to anything but a managed resource shows in no diff of its own, so its readers come too.
func (s *sower) choose(place refgraph.Place, relation string, how edit) {
	node := place.Node
	cause := because(place, relation)
	s.mark(place, cause, s.asksRecord(how))

	switch {
	case node.Opens != nil:
		s.chooseModule(place, cause, how)
	case how == unedited:
	case node.Is(config.Moved), node.Is(config.Removed):
		s.chooseEnds(node)
	case node.IsResource(addr.Managed):
		if node.Decl.Repetition() != nil && s.best[node] == scope.Selected {
			s.found.Reshaped = append(s.found.Reshaped, node)
		}
	case node.IsResource(addr.Data):
		s.follow(place, cause, scope.Reached, how)
	default:
		s.follow(place, cause, scope.Fed, how)
	}
}

// mark makes a place a selected seed. With onlyStaleKeys, it leaves out the keys that the record vouches for.
func (s *sower) mark(place refgraph.Place, cause *scope.Cause, onlyStaleKeys bool) {
	node := place.Node
	hasKeys := slices.ContainsFunc(node.Levels(), func(level *refgraph.Node) bool { return level.Decl.HasForEach() })
	onlyPassesOn := node.Is(config.Local) || node.Is(config.Output) && !node.ShowsInPlan()

	switch {
	case !onlyStaleKeys, !hasKeys && !onlyPassesOn:
		s.sow(place, scope.Selected, cause)
	case node.ShowsInPlan():
		for _, stale := range s.Record.under(place) {
			s.sow(stale.place, scope.Selected, &scope.Cause{Subject: stale.place, Relation: cause.Relation, From: cause.From})
		}
	}
}

// chooseEnds selects what a moved or removed block names, unless it has nothing left to move. Most moves are long done.
func (s *sower) chooseEnds(node *refgraph.Node) {
	move := refgraph.MoveOf(node)
	isPending := slices.ContainsFunc(s.Pending.Of(move.From), func(pending *refgraph.Move) bool { return pending.Node == node })
	if !isPending {
		return
	}

	relation := "is named by " + node.String()
	s.chooseAddress(move.From.Keyless(), relation)

	// An undeclared source brings in its destination by itself.
	if node.Is(config.Moved) && s.graph.At(move.From) != nil {
		s.chooseAddress(move.To.Keyless(), relation)
	}
}

// chooseAddress selects a block or a module, whether or not it is still declared.
func (s *sower) chooseAddress(target addr.Target, relation string) {
	node := s.graph.At(target)
	if node == nil {
		s.claims = append(s.claims, claim{target: target, relation: relation})
	} else if s.roles[whole(node)] != scope.Selected {
		s.choose(whole(node), relation, unedited)
	}
}

// chooseModule selects all that a call opens.
func (s *sower) chooseModule(call refgraph.Place, cause *scope.Cause, how edit) {
	module := call.Node.Opens
	s.claims = append(s.claims, claim{target: module.Path.Target(), relation: "was in " + module.Path.String() + ", which " + cause.Relation})

	for _, inner := range module.Within() {
		for _, node := range inner.Nodes {
			place := refgraph.Place{Node: node, Keys: call.Keys}
			s.mark(place, &scope.Cause{Subject: place, Relation: "is in", From: cause}, s.asksRecord(how))

			if node.Is(config.Moved) || node.Is(config.Removed) {
				s.claims = append(s.claims, claim{target: refgraph.MoveOf(node).From, relation: "is named by " + node.String()})
			}
		}
	}

	if how != unedited {
		s.followOutputs(call, cause, how)
	}
}

// followOutputs follows those outputs of a call that an edit to it could change without changing a resource.
func (s *sower) followOutputs(call refgraph.Place, cause *scope.Cause, how edit) {
	module, decl := call.Node.Opens, call.Node.Decl

	if decl.ComputesInstances() {
		s.follow(call, cause, scope.Reached, how)
	}

	// The call may have lost its count, which changes the shape of the module's value.
	if module.Whole != nil {
		s.follow(refgraph.Place{Node: module.Whole, Keys: call.Keys}, cause, scope.Reached, how)
	}

	// Another version of a module may wire its outputs in any way.
	mayBeRewired := !config.IsLocalSource(decl.Constant("source")) || decl.SourceIsOverridden()
	for _, node := range module.Nodes {
		if node.Is(config.Output) && (mayBeRewired || !onlyForwards(node, map[*refgraph.Node]bool{})) {
			output := refgraph.Place{Node: node, Keys: call.Keys}
			s.follow(output, &scope.Cause{Subject: output, Relation: "is in", From: cause}, scope.Reached, how)
		}
	}

	// The module's own files may have been edited too, or its source swapped.
	switch {
	case s.Record != nil:
		s.follow(call, cause, scope.Reached, rewired)
	case s.gitShowsEditsWithin(module):
		s.follow(call, cause, scope.Reached, edited)
	}
}

func (s *sower) gitShowsEditsWithin(module *refgraph.Module) bool {
	if len(s.Git.Earlier) == 0 {
		return false
	}

	return slices.ContainsFunc(module.Within(), func(inner *refgraph.Module) bool {
		return slices.ContainsFunc(inner.Source.Files, func(file *config.File) bool {
			return s.Git.Earlier[file.Path] != nil && !s.Paths.Has(file.Path)
		})
	})
}

// onlyForwards reports whether a value is made of managed resources of its module alone.
// Then no edit to the module's call can alter it without a change that the plan shows.
func onlyForwards(node *refgraph.Node, known map[*refgraph.Node]bool) bool {
	if forwards, seen := known[node]; seen {
		return forwards
	}
	known[node] = false

	forwards := node.IsResource(addr.Managed)
	if node.Is(config.Output) || node.Is(config.Local) {
		for _, edge := range node.Reads {
			isSingleCall := edge.Node.Opens != nil && !edge.Node.Decl.ComputesInstances()
			if !edge.CarriesValue() || isSingleCall {
				continue
			}

			forwards = onlyForwards(edge.Node, known)
			if !forwards {
				break
			}
		}
	}

	known[node] = forwards
	return forwards
}

// followKey is a place whose readers have been followed in some way.
type followKey struct {
	place refgraph.Place
	role  scope.Role
	how   edit
}

// follow adds what reads a value, as far as the first managed resources on each path: the plan will tell whether those change.
func (s *sower) follow(start refgraph.Place, cause *scope.Cause, role scope.Role, how edit) {
	type step struct {
		followKey
		cause *scope.Cause
	}

	queue := []step{{followKey: followKey{place: start, role: role, how: how}, cause: cause}}
	for ; len(queue) > 0; queue = queue[1:] {
		from := queue[0]
		if from.place.Node.Is(config.Provider) && from.how == editedAsRecorded {
			// The record leaves out the secrets that configure a provider, so it cannot vouch for what lies beyond.
			from.how = edited
		}
		if s.followed[from.followKey] {
			continue
		}
		s.followed[from.followKey] = true

		for _, edge := range from.place.Node.Readers {
			reader, reads := from.place.Reader(edge)
			if !reads || !edge.CarriesValue() {
				continue
			}

			next := step{followKey: from.followKey, cause: &scope.Cause{Subject: reader, Relation: "reads", From: from.cause}}
			next.place = reader
			s.reachReader(reader, next.cause, role, from.how)

			if !reader.Node.IsResource(addr.Managed) && edge.Kind != refgraph.Condition {
				queue = append(queue, next)
			}
		}
	}
}

func (s *sower) reachReader(reader refgraph.Place, cause *scope.Cause, role scope.Role, how edit) {
	node := reader.Node

	// A source that has changed with a value may lack anything that the module had.
	if node.Opens != nil && node.Decl.ComputesSource() {
		s.claims = append(s.claims, claim{target: node.Target(), relation: "was in " + node.String() + ", whose source may have changed"})
	}

	switch {
	case !node.ShowsInPlan():
	case !s.asksRecord(how):
		s.sow(reader, role, cause)
	default:
		for _, stale := range s.Record.under(reader) {
			if how != rewired || stale.hasOtherInputs {
				s.sow(stale.place, role, &scope.Cause{Subject: stale.place, Relation: cause.Relation, From: cause.From})
			}
		}
	}
}
