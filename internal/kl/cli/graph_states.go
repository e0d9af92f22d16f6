package cli

import (
	"context"
	"errors"

	"kld/internal/kl/cli/drawing"
	"kld/internal/kl/client"
	"kld/internal/ui"
	"kld/pkg/model"
)

// showStates is `kl graph --states`. args holds at most the state to start from.
func (a *app) showStates(ctx context.Context, c server, args []string, o graphOptions) error {
	render, err := o.renderer()
	if err != nil {
		return err
	}
	if o.to != "" && len(args) == 0 {
		return errors.New("--to needs a state to start from, as in `kl graph --states prod/app --to prod/network`")
	}

	var start string
	if len(args) > 0 {
		start = args[0]
		if err := requireState(ctx, c, start); err != nil {
			return err
		}
	}

	links, err := c.Links(ctx)
	if err != nil {
		return err
	}
	if o.to != "" {
		return a.showStatePath(ctx, c, links, start, o.to)
	}

	states := drawing.NearestStates(links, start, o.dependents, o.limit)
	if states.Omitted > 0 {
		a.Notef("Left out %s beyond the nearest %s; see --limit.", ui.Plural(states.Omitted, "state"), ui.Count(o.limit))
	}

	return show(a, states, nil, func() {
		if len(states.States) == 0 {
			a.Notef("No state that you may view reads another.")
		}
		for _, line := range render(states.Drawing()) {
			a.Printf("%s", line)
		}
	})
}

// requireState tells a mistyped name from a state that has no links. A deleted state may still have readers.
func requireState(ctx context.Context, c server, text string) error {
	name, err := model.ParseStateName(text)
	if err != nil {
		return err
	}

	_, err = client.State{Client: c.Client, Name: name}.Versions(ctx, 1)
	return err
}

func (a *app) showStatePath(ctx context.Context, c server, links []model.Link, first, second string) error {
	if err := requireState(ctx, c, second); err != nil {
		return err
	}

	type result struct {
		Path []string `json:"path"`
	}
	path := drawing.StatePath(links, first, second)

	return show(a, result{Path: path}, nil, func() {
		if len(path) == 0 {
			a.Printf("Neither of %s and %s reads the other.", first, second)
			return
		}

		a.Printf("%s", path[0])
		for _, state := range path[1:] {
			a.Printf("  reads %s", state)
		}
	})
}
