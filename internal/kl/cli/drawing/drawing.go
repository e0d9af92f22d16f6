// Package drawing turns a small closure into a tree, DOT, Mermaid or a path.
package drawing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dominikbraun/graph"

	"kld/internal/api"
)

// Edge says that From depends on To.
type Edge struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Drawing is a graph of blocks, sorted.
type Drawing struct {
	Blocks []string `json:"blocks"`
	Edges  []Edge   `json:"edges"`
	// Cyclic is set if the blocks depend on each other in a circle. Implied edges are then kept.
	Cyclic bool `json:"cyclic,omitempty"`

	starts []string
	graph  graph.Graph[string, string]
}

// New builds the drawing of a closure. States record every ancestor, so the edges that others imply are removed.
func New(closure api.Closure) (*Drawing, error) {
	d := &Drawing{Blocks: []string{}, Edges: []Edge{}, graph: graph.New(graph.StringHash, graph.Directed())}
	for _, block := range closure.Blocks {
		if d.Blocks = append(d.Blocks, block.Address.String()); block.Why == api.Requested {
			d.starts = append(d.starts, block.Address.String())
		}
		if err := d.graph.AddVertex(block.Address.String()); err != nil {
			return nil, err
		}
	}
	for _, block := range closure.Blocks {
		for _, dependency := range block.Dependencies {
			// The library refuses an edge twice, or to a block outside the closure, which is what is wanted.
			if _, isBlock := dependency.Block(); isBlock && dependency.String() != block.Address.String() {
				_ = d.graph.AddEdge(block.Address.String(), dependency.String())
			} else if !isBlock {
				for _, other := range closure.Blocks {
					if dependency.Covers(other.Address) && other.Address != block.Address {
						_ = d.graph.AddEdge(block.Address.String(), other.Address.String())
					}
				}
			}
		}
	}
	_, err := graph.TopologicalSort(d.graph)
	if d.Cyclic = err != nil; !d.Cyclic {
		if d.graph, err = graph.TransitiveReduction(d.graph); err != nil {
			return nil, err
		}
	}
	edges, err := d.graph.Edges()
	for _, edge := range edges {
		d.Edges = append(d.Edges, Edge{edge.Source, edge.Target})
	}
	slices.Sort(d.Blocks)
	slices.Sort(d.starts)
	slices.SortFunc(d.Edges, func(a, b Edge) int { return cmp.Or(strings.Compare(a.From, b.From), strings.Compare(a.To, b.To)) })
	return d, err
}

// Tree draws what the starting blocks depend on or, reversed, what depends on them.
func (d *Drawing) Tree(reversed bool) (lines []string) {
	children := map[string][]string{}
	for _, edge := range d.Edges {
		if reversed {
			edge.From, edge.To = edge.To, edge.From
		}
		children[edge.From] = append(children[edge.From], edge.To)
	}
	drawn := map[string]bool{}
	var draw func(block, prefix, indent string)
	draw = func(block, prefix, indent string) {
		if drawn[block] && len(children[block]) > 0 {
			lines = append(lines, prefix+block+" (see above)")
			return
		}
		drawn[block], lines = true, append(lines, prefix+block)
		for i, child := range children[block] {
			if i == len(children[block])-1 {
				draw(child, indent+"└── ", indent+"    ")
			} else {
				draw(child, indent+"├── ", indent+"│   ")
			}
		}
	}
	for _, start := range d.starts {
		if !drawn[start] {
			draw(start, "", "")
		}
	}
	return lines
}

// DOT draws for Graphviz. The library's own writer does not escape quotes.
func (d *Drawing) DOT() []string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
	lines := []string{"digraph {", "  rankdir=RL;", "  node [shape=box];"}
	for _, block := range d.Blocks {
		lines = append(lines, `  "`+escape(block)+`";`)
	}
	for _, edge := range d.Edges {
		lines = append(lines, `  "`+escape(edge.From)+`" -> "`+escape(edge.To)+`";`)
	}
	return append(lines, "}")
}

// Mermaid draws a flowchart. Addresses stand only in labels, where they cannot be taken for keywords.
func (d *Drawing) Mermaid() []string {
	escape := strings.NewReplacer(`"`, "#quot;", "#", "#35;", "<", "#lt;", ">", "#gt;").Replace
	id := func(block string) int { i, _ := slices.BinarySearch(d.Blocks, block); return i }
	lines := []string{"flowchart RL"}
	for i, block := range d.Blocks {
		lines = append(lines, fmt.Sprintf(`  n%d["%s"]`, i, escape(block)))
	}
	for _, edge := range d.Edges {
		lines = append(lines, fmt.Sprintf("  n%d --> n%d", id(edge.From), id(edge.To)))
	}
	return lines
}

// Path returns a chain of dependencies from one block to another, or nil.
func (d *Drawing) Path(from, to string) []string {
	if _, found := slices.BinarySearch(d.Blocks, to); !found {
		return nil
	}
	path, _ := graph.ShortestPath(d.graph, from, to) // its only error is that there is none
	return path
}
