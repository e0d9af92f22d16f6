package refgraph

import (
	"slices"

	"kld/internal/kl/config"
	"kld/pkg/addr"
)

// Move is a moved or removed block, with its ends as full addresses without keys.
type Move struct {
	*Node
	// To is zero for a removed block.
	From, To addr.Target
}

// Partial reports whether the move names only some instances of its source.
func (m *Move) Partial() bool { return m.Decl.From.Keyed() }

// moveIndex finds moves by either end.
type moveIndex map[addr.Target][]*Move

func absolute(target addr.Target, in addr.Module) addr.Target {
	if block, ok := target.Block(); ok {
		return block.Under(in).Target()
	}
	return in.Join(target.Module()).Target()
}

// MoveOf returns the move that a moved or removed block declares.
func MoveOf(n *Node) *Move {
	move := &Move{Node: n, From: absolute(n.Decl.From, n.Module.Path)}
	if n.Is(config.Moved) {
		move.To = absolute(n.Decl.To, n.Module.Path)
	}
	return move
}

func (index moveIndex) add(n *Node) {
	move := MoveOf(n)
	index[move.From] = append(index[move.From], move)
	n.label = "the removal of " + move.From.String()
	if n.Is(config.Moved) {
		n.label = "the move of " + move.From.String()
		if move.To != move.From {
			index[move.To] = append(index[move.To], move)
		}
	}
}

// MovesOf returns the moves that have an end at a block or at a module above it.
func (g *Graph) MovesOf(block addr.Block) []*Move {
	if len(g.moves) == 0 {
		return nil
	}
	found := slices.Clone(g.moves[block.Target()])
	for path := block.Module(); !path.IsRoot(); path, _ = path.Parent() {
		found = append(found, g.moves[path.Target()]...)
	}
	return found
}

// across returns where a block under one end of a move lies under the other.
func across(block addr.Block, from, to addr.Target) (addr.Block, bool) {
	if from == (addr.Target{}) || to == (addr.Target{}) || !from.Covers(block) {
		return addr.Block{}, false
	}
	if other, ok := to.Block(); ok {
		return other, true
	}
	return block.Moved(from.Module(), to.Module()), true
}

// Aliases returns the other addresses that a block has had or will have, and the moves between them.
// With forwardOnly, it follows just the moves that take the whole block onward.
func (g *Graph) Aliases(block addr.Block, forwardOnly bool) (aliases []addr.Block, moves []*Move) {
	// A module can move into itself, which would give addresses without end.
	const maxGrowth = 8
	seen, used := map[addr.Block]bool{block: true}, map[*Move]int{}
	for queue := []addr.Block{block}; len(queue) > 0; queue = queue[1:] {
		for _, move := range g.MovesOf(queue[0]) {
			if used[move] == 0 {
				moves = append(moves, move)
			}
			nested := move.From.Module().Contains(move.To.Module()) || move.To.Module().Contains(move.From.Module())
			if _, isBlock := move.From.Block(); !isBlock && nested && used[move] >= maxGrowth {
				continue
			}
			used[move]++
			ends := [][2]addr.Target{{move.From, move.To}, {move.To, move.From}}
			if forwardOnly && move.Partial() {
				ends = nil
			} else if forwardOnly {
				ends = ends[:1]
			}
			for _, end := range ends {
				if other, ok := across(queue[0], end[0], end[1]); ok && !seen[other] {
					seen[other], aliases, queue = true, append(aliases, other), append(queue, other)
				}
			}
		}
	}
	return aliases, moves
}
