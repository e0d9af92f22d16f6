package refgraph

import (
	"slices"

	"kld/internal/kl/config"
	"kld/pkg/addr"
)

// Move is a moved or removed block, with its ends as full addresses.
// They keep the keys that the block writes, and have none for the calls around it.
type Move struct {
	Node *Node
	// To is zero for a removed block.
	From, To addr.Target
}

// MoveOf returns the move that a moved or removed block declares.
func MoveOf(node *Node) *Move {
	move := &Move{Node: node, From: absolute(node.Decl.From(), node.Module)}
	if node.Is(config.Moved) {
		move.To = absolute(node.Decl.To(), node.Module)
	}
	return move
}

func absolute(written addr.Target, in *Module) addr.Target {
	keyless := in.Path.Join(written.Module()).Target()
	if block, isBlock := written.Block(); isBlock {
		keyless = block.Under(in.Path).Target()
	}

	if !written.Keyed() {
		return keyless
	}
	return keyless.WithKeys(append(make([]addr.Key, in.Depth), written.Keys()...))
}

// Ends returns the addresses of a move: one for a removed block, and else two.
func (m *Move) Ends() []addr.Target {
	if m.To == (addr.Target{}) {
		return []addr.Target{m.From}
	}
	return []addr.Target{m.From, m.To}
}

// IsOfModule reports whether the move takes a module rather than a resource.
func (m *Move) IsOfModule() bool {
	_, isBlock := m.From.Block()
	return !isBlock
}

// MoveIndex finds some moves by either end, whatever its keys.
type MoveIndex struct {
	byEnd map[addr.Target][]*Move
}

// IndexMoves indexes a list of moves.
func IndexMoves(moves []*Move) MoveIndex {
	index := MoveIndex{byEnd: map[addr.Target][]*Move{}}
	for _, move := range moves {
		for _, end := range move.Ends() {
			if keyless := end.Keyless(); !slices.Contains(index.byEnd[keyless], move) {
				index.byEnd[keyless] = append(index.byEnd[keyless], move)
			}
		}
	}
	return index
}

// Of returns the moves that have an end at a target or at a module above it.
func (x MoveIndex) Of(target addr.Target) []*Move {
	if len(x.byEnd) == 0 {
		return nil
	}

	var found []*Move
	if block, isBlock := target.Block(); isBlock {
		found = slices.Clone(x.byEnd[block.Target()])
	}
	for path := target.Module(); !path.IsRoot(); path, _ = path.Parent() {
		found = append(found, x.byEnd[path.Target()]...)
	}
	return found
}

// Direction says which way Aliases follows moves.
type Direction int

const (
	// BothWays finds every address that a block, or any part of it, has had or will have.
	BothWays Direction = iota
	// Onward follows just the moves that take the whole block to a later address.
	Onward
)

// Aliases returns the other addresses that moves tie a block to, and those moves.
func (x MoveIndex) Aliases(block addr.Block, direction Direction) (aliases []addr.Block, moves []*Move) {
	// A module can move into itself, which would give addresses without end. No real state lies deeper than this.
	const maxNesting = 8

	seen := map[addr.Block]bool{block: true}
	uses := map[*Move]int{}

	for queue := []addr.Block{block}; len(queue) > 0; queue = queue[1:] {
		for _, move := range x.Of(queue[0].Target()) {
			if uses[move] == 0 {
				moves = append(moves, move)
			}
			uses[move]++
			if move.nestsModule() && uses[move] > maxNesting {
				continue
			}

			for _, other := range move.across(queue[0], direction) {
				if !seen[other] {
					seen[other] = true
					aliases = append(aliases, other)
					queue = append(queue, other)
				}
			}
		}
	}
	return aliases, moves
}

func (m *Move) nestsModule() bool {
	from, to := m.From.Module(), m.To.Module()
	return m.IsOfModule() && (from.Contains(to) || to.Contains(from))
}

// across returns where a block under one end of a move lies under the other.
func (m *Move) across(block addr.Block, direction Direction) []addr.Block {
	if m.To == (addr.Target{}) || direction == Onward && m.From.Keyed() {
		return nil
	}

	var found []addr.Block
	if m.From.Covers(block) {
		found = append(found, rebase(block, m.From, m.To))
	}
	if m.To.Covers(block) && direction == BothWays {
		found = append(found, rebase(block, m.To, m.From))
	}
	return found
}

func rebase(block addr.Block, from, to addr.Target) addr.Block {
	if other, isBlock := to.Block(); isBlock {
		return other
	}
	return block.Moved(from.Module(), to.Module())
}

// SortMoves tells the moves that may still have something to move from those that have not.
// isStored reports whether the state holds anything at the source of a move.
func SortMoves(moves []*Move, isStored func(from addr.Target) bool) (pending, finished MoveIndex) {
	isPending := map[*Move]bool{}
	var queue []*Move
	for _, move := range moves {
		if isStored(move.From) {
			isPending[move] = true
			queue = append(queue, move)
		}
	}

	// What one move brings, another may take further.
	for ; len(queue) > 0; queue = queue[1:] {
		for _, next := range moves {
			if !isPending[next] && queue[0].mayFeed(next) {
				isPending[next] = true
				queue = append(queue, next)
			}
		}
	}

	done := slices.DeleteFunc(slices.Clone(moves), func(move *Move) bool { return isPending[move] })
	open := slices.DeleteFunc(slices.Clone(moves), func(move *Move) bool { return !isPending[move] })
	return IndexMoves(open), IndexMoves(done)
}

// mayFeed reports whether a move's destination overlaps the source of another.
func (m *Move) mayFeed(next *Move) bool {
	if m.To == (addr.Target{}) {
		return false
	}

	toBlock, toIsBlock := m.To.Block()
	fromBlock, fromIsBlock := next.From.Block()
	var overlaps bool
	switch {
	case toIsBlock:
		overlaps = next.From.Covers(toBlock)
	case fromIsBlock:
		overlaps = m.To.Covers(fromBlock)
	default:
		overlaps = m.To.Module().Contains(next.From.Module()) || next.From.Module().Contains(m.To.Module())
	}
	return overlaps && !differInKey(m.To, next.From)
}

func differInKey(a, b addr.Target) bool {
	these, those := a.Keys(), b.Keys()
	for level := range min(len(these), len(those)) {
		if these[level] != those[level] && these[level].Kind() != addr.NoKey && those[level].Kind() != addr.NoKey {
			return true
		}
	}
	return false
}
