package refgraph_test

import (
	"fmt"
	"slices"
	"testing"

	"kld/internal/kl/config/refgraph"
	"kld/internal/testkit/configtest"
)

func TestGraphs(t *testing.T) {
	for _, golden := range configtest.Goldens(t) {
		t.Run(golden.Name, func(t *testing.T) {
			graph := golden.Files.Load(t).Graph
			golden.Check(t, "graph", describe(graph))

			for _, node := range nodesOf(graph) {
				requireBothEnds(t, node)
			}
		})
	}
}

func requireBothEnds(t *testing.T, node *refgraph.Node) {
	for _, edge := range node.Reads {
		reverse := edge
		reverse.Node = node
		if !slices.Contains(edge.Node.Readers, reverse) {
			t.Errorf("%s reads %s, but is not among its readers", node, edge.Node)
		}
	}
}

// nodesOf returns the declarations, and then the nodes without one that they lead to.
func nodesOf(graph *refgraph.Graph) []*refgraph.Node {
	var nodes []*refgraph.Node
	for _, module := range graph.Modules {
		nodes = append(nodes, module.Nodes...)
	}

	for i := 0; i < len(nodes); i++ {
		for _, edge := range nodes[i].Reads {
			if !slices.Contains(nodes, edge.Node) {
				nodes = append(nodes, edge.Node)
			}
		}
	}
	return nodes
}

func describe(graph *refgraph.Graph) []string {
	var lines []string
	for _, node := range nodesOf(graph) {
		lines = append(lines, nameOf(node))
		for _, edge := range node.Reads {
			lines = append(lines, "  "+describeEdge(edge))
		}
		for _, needed := range node.Needs {
			lines = append(lines, "  needs "+nameOf(needed))
		}
	}

	for _, module := range graph.Modules {
		for _, dangling := range module.Dangling {
			lines = append(lines, fmt.Sprintf("dangling: %s refers to %q", dangling.From, dangling.To))
		}
	}
	for _, move := range graph.Moves {
		lines = append(lines, fmt.Sprintf("move: %v", move.Ends()))
	}
	return lines
}

// nameOf tells apart the nodes without a declaration, of which several print alike.
func nameOf(node *refgraph.Node) string {
	switch {
	case node.Decl != nil, node == node.Module.Whole:
		return node.String()
	case node.IsProvider():
		return fmt.Sprintf("view %v at depth %d", node.ProviderID(), node.Module.Depth)
	}
	return "the end of " + node.Module.Path.String()
}

var verbs = map[refgraph.EdgeKind]string{refgraph.Value: "reads", refgraph.Condition: "tests", refgraph.Order: "waits for", refgraph.Implied: "comes after"}

func describeEdge(edge refgraph.Edge) string {
	text := verbs[edge.Kind] + " " + nameOf(edge.Node)

	switch {
	case edge.Part == nil:
	case edge.Part.HasKey:
		text += fmt.Sprintf(", key %q", edge.Part.Key)
	case edge.Part.SameKey:
		text += ", the same key"
	}

	if edge.Attribute() != "" {
		text += ", attribute " + edge.Attribute()
	}
	if edge.Counts {
		text += ", to count its instances"
	}
	return text
}
