package console

import (
	"strings"
	"unicode/utf8"

	"kld/internal/api"
	"kld/internal/kld/console/drawing"
	"kld/internal/ui"
	"kld/pkg/addr"
)

const (
	// listedInstances is how many instances of the centre are named below the graph.
	listedInstances = 12

	// maxNodeText is in characters, and the two widths are in pixels. They go with the font in drawings.css.
	maxNodeText    = 36
	characterWidth = 7.1
	nodePadding    = 26
)

type graphPage struct {
	Heading      resourceHeading
	Dependencies int64
	Dependents   int64

	Drawing drawing.Graph
	// Nodes run parallel to the drawing's boxes.
	Nodes []graphNode
	// Whole leads back to the graph without a closer look at one side. It is empty if this is that graph.
	Whole  string
	Within string

	Instances []api.Match
	// AllInstances leads to the list of all that the centre stands for, if Instances is not that.
	AllInstances string
}

type graphNode struct {
	drawing.Box
	Why  api.Why
	Name string
	Note string
	// Address is the whole of what Name may cut short.
	Address  string
	IsFolded bool
	Link     string
}

func (n graphNode) width() float64 {
	return nodePadding + characterWidth*float64(max(utf8.RuneCountInString(n.Name), utf8.RuneCountInString(n.Note)))
}

// Graph draws what an address depends on, and what depends on it.
func Graph(v *Visit) error {
	heading, err := v.enterResource("graph")
	if err != nil {
		return err
	}

	found, err := get[api.Neighbours](v, v.stateAPI("neighbours",
		"address", heading.Address, "side", v.query("side"), "within", v.query("within"), "skip", v.query("skip")))
	if err != nil {
		return err
	}

	page := graphPage{Heading: heading, Dependencies: int64(found.Dependencies), Dependents: int64(found.Dependents), Within: v.query("within")}
	if v.query("side") != "" {
		page.Whole = v.frame.State.Link("graph", "address", heading.Address)
	}

	widths := make([]float64, len(found.Nodes))
	for i, node := range found.Nodes {
		shown := v.graphNodeFor(node)
		page.Nodes = append(page.Nodes, shown)
		widths[i] = shown.width()
	}

	edges := make([]drawing.Edge, len(found.Edges))
	for i, edge := range found.Edges {
		edges[i] = drawing.Edge{Left: edge.To, Right: edge.From}
	}

	page.Drawing = drawing.Layers(widths, edges)
	for i, box := range page.Drawing.Boxes {
		page.Nodes[i].Box = box
	}

	if err := v.listCentre(&page, found.Nodes[0].Address); err != nil {
		return err
	}
	return v.render("graph", page)
}

func (v *Visit) graphNodeFor(node api.Node) graphNode {
	shown := graphNode{Why: node.Why, Address: node.Address.String()}
	block, isBlock := node.Address.Block()

	switch {
	case node.Skip > 0:
		shown.Name = ui.Plural(node.Blocks, "more block")
		shown.Note = "show the next"
		shown.IsFolded = true

		within := ""
		if v.query("side") == string(node.Why) {
			within = v.query("within")
		}
		shown.Link = v.here("side", node.Why, "within", within, "skip", node.Skip)

	case isBlock:
		local := block.Local().String()
		dot := strings.LastIndexByte(local, '.')

		shown.Name = local[:dot]
		shown.Note = local[dot+1:]
		if !block.Module().IsRoot() {
			shown.Note += " · " + moduleLabel(block.Module())
		}
		shown.Link = v.frame.State.Link("graph", "address", block)

	default:
		shown.Name = moduleLabel(node.Address.Module())
		shown.Note = "module · " + ui.Plural(node.Blocks, "block")
		shown.IsFolded = true
		shown.Link = v.here("side", node.Why, "within", node.Address, "skip", "")
	}

	shown.Name = clip(maxNodeText, shown.Name)
	shown.Note = clip(maxNodeText, shown.Note)
	return shown
}

func moduleLabel(module addr.Module) string {
	return strings.ReplaceAll(strings.TrimPrefix(module.String(), "module."), ".module.", " › ")
}

// listCentre finds the instances that the centre stands for, since a graph knows only blocks.
func (v *Visit) listCentre(page *graphPage, centre addr.Target) error {
	filter := []any{"q", centre}
	if _, isBlock := centre.Block(); isBlock {
		filter = []any{"block", centre}
	}

	found, err := get[api.Search](v, v.stateAPI("search", append(filter, "limit", listedInstances)...))
	if err != nil {
		return err
	}
	page.Instances = found.Matches
	if found.Next != "" {
		page.AllInstances = v.frame.State.Link("resources", filter...)
	}

	// Whoever has come from an instance named it with its keys. A block without keys is its own instance.
	isOwnInstance := len(found.Matches) > 0 && found.Matches[0].Address.String() == page.Heading.Address
	page.Heading.IsGroup = page.Heading.Address == centre.String() && !isOwnInstance
	if isOwnInstance && len(found.Matches) == 1 {
		page.Instances = nil
	}
	return nil
}
