package console

import (
	"slices"
	"strings"

	"kld/internal/api"
)

// listPage is how many rows a page of a plain list has.
const listPage = 100

type overviewPage struct {
	Totals       api.Totals
	Environments []environmentStates
	// Empty are the first environments without a state, and MoreEmpty counts the others.
	Empty     []string
	MoreEmpty int64
	// Origin begins the address of a new state.
	Origin string

	// Name and Only are the filters.
	Name  string
	Only  string
	Pager pager
}

type environmentStates struct {
	Name   string
	States []api.StateSummary
}

// Overview lists the states that the caller may view.
func Overview(v *Visit) error {
	v.frame.Title = "States"
	v.frame.Section = "states"
	v.frame.Events = Root + "events"

	page := overviewPage{Name: v.query("name"), Only: v.query("only"), Origin: v.origin()}

	overview, err := get[api.Overview](v, link("/v1/overview", "name", page.Name, "only", page.Only, "limit", listPage, "cursor", v.query("cursor")))
	if err != nil {
		return err
	}
	page.Totals = overview.Totals
	page.Pager = v.pagerAfter(overview.Next)

	for i, state := range overview.States {
		if i == 0 || state.Environment != overview.States[i-1].Environment {
			page.Environments = append(page.Environments, environmentStates{Name: state.Environment})
		}

		last := &page.Environments[len(page.Environments)-1]
		last.States = append(last.States, state)
	}

	// They follow the last of the states.
	if page.Only == "" && overview.Next == "" {
		empty := slices.DeleteFunc(overview.EmptyEnvironments, func(environment string) bool {
			return !strings.Contains(strings.ToLower(environment)+"/", strings.ToLower(page.Name))
		})
		page.Empty = empty[:min(len(empty), listPage)]
		page.MoreEmpty = int64(len(empty) - len(page.Empty))
	}

	return v.render("overview", page)
}

type searchPage struct {
	api.Search
	Pager pager
}

// Search finds instances in all states, by address or by id.
func Search(v *Visit) error {
	v.frame.Title = "Search"
	v.frame.Search = strings.TrimSpace(v.query("q"))

	if v.frame.Search == "" {
		return v.render("search", searchPage{})
	}

	found, err := get[api.Search](v, link("/v1/search", "q", v.frame.Search, "limit", listPage, "cursor", v.query("cursor")))
	if err != nil {
		return err
	}
	return v.render("search", searchPage{Search: found, Pager: v.pagerAfter(found.Next)})
}
