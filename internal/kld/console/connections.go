package console

import (
	"slices"

	"kld/internal/api"
	"kld/internal/kld/console/drawing"
	"kld/internal/ui"
	"kld/pkg/model"
)

// maxDrawnStates is the most states that are drawn. The table below the drawing always has every link of the page.
const maxDrawnStates = 60

type connectionsPage struct {
	Links []connection
	Pager pager

	// Drawing is zero if there are too many states. Nodes are the states in it.
	Drawing drawing.Graph
	Nodes   []graphNode
}

type connection struct {
	Reader        model.StateName
	Source        model.StateName
	SourceDeleted bool
	// Outputs is empty if the reader may take any.
	Outputs string
}

// Connections shows which states read which.
func Connections(v *Visit) error {
	v.frame.Title = "Connections"
	v.frame.Section = "connections"

	list, err := get[api.Links](v, link("/v1/links", "limit", 2*listPage, "cursor", v.query("cursor")))
	if err != nil {
		return err
	}
	page := connectionsPage{Pager: v.pagerAfter(list.Next)}

	for _, found := range list.Links {
		reader, err := model.ParseStateName(found.Reader)
		if err != nil {
			return err
		}
		source, err := model.ParseStateName(found.Source)
		if err != nil {
			return err
		}

		const namedOutputs = 8
		outputs := ui.Some(found.Outputs, namedOutputs)
		if found.Outputs != nil && outputs == "" {
			outputs = "none"
		}
		page.Links = append(page.Links, connection{Reader: reader, Source: source, SourceDeleted: found.SourceDeleted, Outputs: outputs})
	}

	page.draw()
	return v.render("connections", page)
}

func (p *connectionsPage) draw() {
	var states []model.StateName
	indexOf := func(state model.StateName) int {
		if !slices.Contains(states, state) {
			states = append(states, state)
		}
		return slices.Index(states, state)
	}

	edges := make([]drawing.Edge, len(p.Links))
	for i, c := range p.Links {
		edges[i] = drawing.Edge{Left: indexOf(c.Source), Right: indexOf(c.Reader)}
	}
	if len(states) == 0 || len(states) > maxDrawnStates {
		return
	}

	widths := make([]float64, len(states))
	for i, state := range states {
		node := graphNode{
			Name:    clip(maxNodeText, state.Name),
			Note:    clip(maxNodeText, state.Environment),
			Address: state.String(),
			Link:    stateLink(state, ""),
		}
		p.Nodes = append(p.Nodes, node)
		widths[i] = node.width()
	}

	p.Drawing = drawing.Flow(widths, edges)
	for i, box := range p.Drawing.Boxes {
		p.Nodes[i].Box = box
	}
}
