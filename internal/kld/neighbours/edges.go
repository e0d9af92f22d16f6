package neighbours

import (
	"kld/internal/api"
	"kld/pkg/addr"
	"kld/pkg/closure"
)

// centre is the index of the node that the query names.
const centre = 0

// matrix says for each two nodes whether the first depends on the second.
type matrix [][]bool

// edgesAmong returns edges that join every node to the centre, and that have no cycle.
func edgesAmong(graph *closure.Graph, nodes []node) []api.Edge {
	depends := make(matrix, len(nodes))
	for i := range depends {
		depends[i] = make([]bool, len(nodes))
	}

	owners := map[addr.Block]int{}
	for i, n := range nodes {
		for _, member := range n.members {
			owners[member] = i
		}

		// The way to the centre may lead through blocks that are not shown.
		depends[centre][i] = n.Why == api.Dependency
		depends[i][centre] = n.Why == api.Dependent
	}

	for from, n := range nodes {
		for _, member := range n.members {
			block, _ := graph.Block(member)

			for _, dependency := range block.Dependencies {
				target, _ := dependency.Block()
				to, isShown := owners[target]
				isNew := isShown && nodes[to].Why == n.Why && !depends[from][to]

				// Two folded modules can each depend on the other, and then only one edge is drawn.
				if isNew && !depends.leads(to, from) {
					depends[from][to] = true
				}
			}
		}
	}

	return depends.reduce()
}

// reduce removes each edge that a longer way makes needless, and returns the others.
// A state records indirect dependencies too, so most are.
func (m matrix) reduce() []api.Edge {
	edges := []api.Edge{}

	for from := range m {
		for to := range m {
			if !m[from][to] {
				continue
			}

			m[from][to] = false
			if !m.leads(from, to) {
				m[from][to] = true
				edges = append(edges, api.Edge{From: from, To: to})
			}
		}
	}
	return edges
}

// leads reports whether a way leads from one node to another. One leads from each to itself.
func (m matrix) leads(from, to int) bool {
	seen := make([]bool, len(m))
	seen[from] = true

	for queue := []int{from}; len(queue) > 0; queue = queue[1:] {
		for next, isEdge := range m[queue[0]] {
			if isEdge && !seen[next] {
				seen[next] = true
				queue = append(queue, next)
			}
		}
	}
	return seen[to]
}
