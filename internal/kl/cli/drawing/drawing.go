// Package drawing turns a small closure, or the states that read one another, into a tree, DOT, Mermaid or a path.
package drawing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dominikbraun/graph"

	"kld/internal/api"
	"kld/pkg/addr"
)

// Edge says that From depends on To.
type Edge struct {
	From string `json:"from"`
	To   string `json:"to"`

	// label may be empty.
	label string
}

// Drawing is a graph of blocks, sorted.
type Drawing struct {
	Blocks []string `json:"blocks"`
	Edges  []Edge   `json:"edges"`
	// Cyclic is set if the blocks depend on each other in a circle. Implied edges are then kept.
	Cyclic bool `json:"cyclic,omitempty"`

	// starts are the blocks that were asked for, which are the roots of a tree.
	starts []string
	graph  graph.Graph[string, string]
}

// New builds the drawing of a closure. States record every ancestor, so the edges that others imply are removed.
func New(closure api.Closure) (*Drawing, error) {
	blocks, err := graphOf(closure)
	if err != nil {
		return nil, err
	}

	_, err = graph.TopologicalSort(blocks)
	cyclic := err != nil
	if !cyclic {
		blocks, err = graph.TransitiveReduction(blocks)
		if err != nil {
			return nil, err
		}
	}

	edges, err := blocks.Edges()
	if err != nil {
		return nil, err
	}

	d := &Drawing{Blocks: []string{}, Edges: []Edge{}, Cyclic: cyclic, graph: blocks}
	for _, block := range closure.Blocks {
		d.Blocks = append(d.Blocks, block.Address.String())
		if block.Why == api.Requested {
			d.starts = append(d.starts, block.Address.String())
		}
	}
	for _, edge := range edges {
		d.Edges = append(d.Edges, Edge{From: edge.Source, To: edge.Target})
	}

	slices.Sort(d.Blocks)
	slices.Sort(d.starts)
	slices.SortFunc(d.Edges, func(a, b Edge) int {
		return cmp.Or(strings.Compare(a.From, b.From), strings.Compare(a.To, b.To))
	})
	return d, nil
}

// graphOf returns the blocks of a closure, with every recorded dependency between them.
func graphOf(closure api.Closure) (graph.Graph[string, string], error) {
	blocks := graph.New(graph.StringHash, graph.Directed())
	for _, block := range closure.Blocks {
		if err := blocks.AddVertex(block.Address.String()); err != nil {
			return nil, err
		}
	}

	connect := func(from, to addr.Block) {
		if from != to {
			// The library refuses an edge twice, or to a block outside the closure, which is what is wanted.
			_ = blocks.AddEdge(from.String(), to.String())
		}
	}

	for _, block := range closure.Blocks {
		for _, dependency := range block.Dependencies {
			if other, isBlock := dependency.Block(); isBlock {
				connect(block.Address, other)
				continue
			}

			// A dependency on a module is one on each block inside it.
			for _, other := range closure.Blocks {
				if dependency.Covers(other.Address) {
					connect(block.Address, other.Address)
				}
			}
		}
	}

	return blocks, nil
}

// Tree draws what the starting blocks depend on or, reversed, what depends on them.
func (d *Drawing) Tree(reversed bool) []string {
	t := tree{children: map[string][]Edge{}, drawn: map[string]bool{}}
	for _, edge := range d.Edges {
		if reversed {
			edge.From, edge.To = edge.To, edge.From
		}
		t.children[edge.From] = append(t.children[edge.From], edge)
	}

	for _, start := range d.starts {
		if !t.drawn[start] {
			t.draw(Edge{To: start}, "", "")
		}
	}
	return t.lines
}

// tree is a drawing in lines of text, while it is being made.
type tree struct {
	children map[string][]Edge
	drawn    map[string]bool
	lines    []string
}

// draw adds the block at the end of an edge behind prefix, and its children behind indent. The children of a block are drawn only once.
func (t *tree) draw(edge Edge, prefix, indent string) {
	block := edge.To
	line := prefix + block
	if edge.label != "" {
		line += " (" + edge.label + ")"
	}

	children := t.children[block]
	if t.drawn[block] && len(children) > 0 {
		t.lines = append(t.lines, line+" (see above)")
		return
	}

	t.drawn[block] = true
	t.lines = append(t.lines, line)

	for i, child := range children {
		if i == len(children)-1 {
			t.draw(child, indent+"└── ", indent+"    ")
		} else {
			t.draw(child, indent+"├── ", indent+"│   ")
		}
	}
}

// DOT draws for Graphviz. The library's own writer does not escape quotes.
func (d *Drawing) DOT() []string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace

	lines := []string{"digraph {", "  rankdir=RL;", "  node [shape=box];"}
	for _, block := range d.Blocks {
		lines = append(lines, `  "`+escape(block)+`";`)
	}
	for _, edge := range d.Edges {
		var attributes string
		if edge.label != "" {
			attributes = ` [label="` + escape(edge.label) + `"]`
		}
		lines = append(lines, `  "`+escape(edge.From)+`" -> "`+escape(edge.To)+`"`+attributes+";")
	}
	return append(lines, "}")
}

// Mermaid draws a flowchart. Addresses stand only in labels, where they cannot be taken for keywords.
func (d *Drawing) Mermaid() []string {
	escape := strings.NewReplacer(`"`, "#quot;", "#", "#35;", "<", "#lt;", ">", "#gt;").Replace
	id := func(block string) int {
		i, _ := slices.BinarySearch(d.Blocks, block)
		return i
	}

	lines := []string{"flowchart RL"}
	for i, block := range d.Blocks {
		lines = append(lines, fmt.Sprintf(`  n%d["%s"]`, i, escape(block)))
	}
	for _, edge := range d.Edges {
		arrow := "-->"
		if edge.label != "" {
			arrow += `|"` + escape(edge.label) + `"|`
		}
		lines = append(lines, fmt.Sprintf("  n%d %s n%d", id(edge.From), arrow, id(edge.To)))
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
