package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"kld/internal/api"
	"kld/internal/kl/cli/drawing"
	"kld/internal/kl/client"
	"kld/internal/ui"
	"kld/pkg/addr"
	"kld/pkg/closure"
)

const maxDrawn = 2000

type graphOptions struct {
	dependents bool
	format, to string
	limit      int
}

func (a *app) newGraph() *cobra.Command {
	var o graphOptions
	cmd := &cobra.Command{
		Use:   "graph ADDRESS",
		Short: "Draw what a resource depends on, or its blast radius",
		Example: `  kl graph aws_instance.web
  kl graph aws_vpc.main --dependents --format dot | dot -Tsvg > blast.svg
  kl graph aws_instance.web --to aws_vpc.main`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeAddress,
		RunE: a.onState(func(ctx context.Context, state client.State, args []string) error {
			if o.limit < 1 || o.limit > maxDrawn {
				return fmt.Errorf("--limit is from 1 to %d", maxDrawn)
			}
			if o.to != "" {
				return a.showPath(ctx, state, args[0], o)
			}
			return a.showGraph(ctx, state, args[0], o)
		}),
	}
	cmd.Flags().BoolVar(&o.dependents, "dependents", false, "draw what depends on it")
	cmd.Flags().StringVar(&o.format, "format", "tree", "tree, dot or mermaid")
	cmd.Flags().StringVar(&o.to, "to", "", "show the path to this resource instead")
	cmd.Flags().IntVar(&o.limit, "limit", 300, "draw at most this many blocks")
	_ = cmd.RegisterFlagCompletionFunc("to", a.completeAddress)
	return cmd
}

func nearestBlocks(ctx context.Context, state client.State, target addr.Target, direction closure.Direction, limit int) (api.Closure, error) {
	found, err := state.Closure(ctx, api.ClosureRequest{Addresses: []addr.Target{target}, Direction: direction, Limit: limit})
	if err != nil || len(found.Missing) == 0 {
		return found, err
	}
	if instance, ok := target.Instance(); ok {
		_, err = state.Resource(ctx, instance, "") // for its suggestions
	}
	return found, cmp.Or(err, fmt.Errorf("%s is not in the state", target))
}

func (a *app) draw(ctx context.Context, state client.State, address string, direction closure.Direction, limit int) (*drawing.Drawing, error) {
	target, err := addr.ParseTarget(address)
	if err != nil {
		return nil, err
	}
	found, err := nearestBlocks(ctx, state, target, direction, limit)
	if err != nil {
		return nil, err
	}
	if found.Omitted > 0 {
		a.Notef("Left out %s beyond the nearest %s; see --limit.", ui.Plural(found.Omitted, "block"), ui.Count(limit))
	}
	return drawing.New(found)
}

func (a *app) showGraph(ctx context.Context, state client.State, address string, o graphOptions) error {
	render, known := map[string]func(*drawing.Drawing) []string{
		"tree": func(d *drawing.Drawing) []string { return d.Tree(o.dependents) }, "dot": (*drawing.Drawing).DOT, "mermaid": (*drawing.Drawing).Mermaid,
	}[o.format]
	if !known {
		return errors.New("--format is tree, dot or mermaid")
	}
	direction := closure.Dependencies
	if o.dependents {
		direction = closure.Dependents
	}
	d, err := a.draw(ctx, state, address, direction, o.limit)
	return show(a, d, err, func() {
		if d.Cyclic {
			a.Notef("The recorded dependencies form a cycle.")
		}
		for _, line := range render(d) {
			a.Printf("%s", line)
		}
	})
}

// showPath looks both ways, each time among dependencies, which are far fewer than dependents.
func (a *app) showPath(ctx context.Context, state client.State, address string, o graphOptions) error {
	ends, err := parseEach([]string{address, o.to}, addr.ParseBlock)
	if err != nil {
		return err
	}
	path, cutShort := []string{}, false
	for i := 0; i < len(ends) && len(path) == 0; i++ {
		found, err := nearestBlocks(ctx, state, ends[i].Target(), closure.Dependencies, maxDrawn)
		if err != nil {
			return err
		}
		d, err := drawing.New(found)
		if err != nil {
			return err
		}
		path, cutShort = append(path, d.Path(ends[i].String(), ends[1-i].String())...), cutShort || found.Omitted > 0
	}
	if len(path) == 0 && cutShort {
		return fmt.Errorf("neither of %s and %s is among the nearest %d dependencies of the other", ends[0], ends[1], maxDrawn)
	}
	return show(a, struct {
		Path []string `json:"path"`
	}{path}, nil, func() {
		if len(path) == 0 {
			a.Printf("Neither of %s and %s depends on the other.", ends[0], ends[1])
			return
		}
		a.Printf("%s", path[0])
		for _, block := range path[1:] {
			a.Printf("  depends on %s", block)
		}
	})
}
