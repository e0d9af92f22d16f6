package console

import (
	"strings"

	"kld/internal/api"
)

type resourcesPage struct {
	Matches []api.Match
	// Text, Module, Type and Block are the filters.
	Text   string
	Module string
	Type   string
	Block  string
	Pager  pager
}

// Resources lists the instances of a state.
func Resources(v *Visit) error {
	if err := v.enterState("resources", "Resources"); err != nil {
		return err
	}

	page := resourcesPage{Text: v.query("q"), Module: v.query("module"), Type: v.query("type"), Block: v.query("block")}

	found, err := get[api.Search](v, v.stateAPI("search",
		"q", page.Text, "module", page.Module, "type", page.Type, "block", page.Block, "limit", listPage, "cursor", v.query("cursor")))
	if err != nil {
		return err
	}

	page.Matches = found.Matches
	page.Pager = v.pagerAfter(found.Next)
	return v.render("resources", page)
}

type outputsPage struct {
	Outputs []output
	Pager   pager
}

type output struct {
	Name   string
	Values changeTable
}

// Outputs lists the root outputs of a state.
func Outputs(v *Visit) error {
	if err := v.enterState("outputs", "Outputs"); err != nil {
		return err
	}

	list, err := get[api.OutputValues](v, v.stateAPI("output-values", "limit", listPage/2, "cursor", v.query("cursor")))
	if err != nil {
		return err
	}
	page := outputsPage{Pager: v.pagerAfter(list.Next)}

	tables := v.newChangeTables()
	for _, found := range list.Outputs {
		address := "output." + found.Name

		table := tables.add(found.Values, place{}, place{Address: address, Version: list.Version})
		table.More = v.frame.State.Link("resource", "address", address)
		for i, row := range table.Rows {
			table.Rows[i].Path = strings.TrimPrefix(row.Path, "value")
		}

		page.Outputs = append(page.Outputs, output{Name: found.Name, Values: table})
	}

	return v.render("outputs", page)
}
