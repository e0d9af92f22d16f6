package cli

import (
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

// maxDrawn is the highest --limit, and how many dependencies of a block are searched for a path.
const maxDrawn = 2000

type graphOptions struct {
	states     bool
	dependents bool
	format     string
	to         string
	limit      int
}

func (a *app) newGraph() *cobra.Command {
	var o graphOptions

	cmd := &cobra.Command{
		Use:   "graph {ADDRESS | --states [ENVIRONMENT/NAME]}",
		Short: "Draw what a resource or a state depends on, or its blast radius",
		Example: `  kl graph aws_instance.web
  kl graph aws_vpc.main --dependents --format dot | dot -Tsvg > blast.svg
  kl graph aws_instance.web --to aws_vpc.main
  kl graph --states --format mermaid
  kl graph --states prod/network --dependents`,
		Args: func(cmd *cobra.Command, args []string) error {
			if o.states {
				return cobra.MaximumNArgs(1)(cmd, args)
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
		ValidArgsFunction: a.completeAddress,
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.limit < 1 || o.limit > maxDrawn {
				return fmt.Errorf("--limit is from 1 to %d", maxDrawn)
			}

			if o.states {
				return a.onServer(func(ctx context.Context, c server, args []string) error {
					return a.showStates(ctx, c, args, o)
				})(cmd, args)
			}
			return a.onState(func(ctx context.Context, state client.State, args []string) error {
				if o.to != "" {
					return a.showPath(ctx, state, args[0], o)
				}
				return a.showGraph(ctx, state, args[0], o)
			})(cmd, args)
		},
	}

	cmd.Flags().BoolVar(&o.states, "states", false, "draw which states read which: all of them, or those around one")
	cmd.Flags().BoolVar(&o.dependents, "dependents", false, "draw what depends on it")
	cmd.Flags().StringVar(&o.format, "format", "tree", "tree, dot or mermaid")
	cmd.Flags().StringVar(&o.to, "to", "", "show the path to this resource or state instead")
	cmd.Flags().IntVar(&o.limit, "limit", 300, "draw at most this many blocks or states")
	_ = cmd.RegisterFlagCompletionFunc("to", a.completeAddress)
	return cmd
}

func (a *app) showGraph(ctx context.Context, state client.State, address string, o graphOptions) error {
	render, err := o.renderer()
	if err != nil {
		return err
	}

	target, err := addr.ParseTarget(address)
	if err != nil {
		return err
	}

	direction := closure.Dependencies
	if o.dependents {
		direction = closure.Dependents
	}

	found, err := nearestBlocks(ctx, state, target, direction, o.limit)
	if err != nil {
		return err
	}
	if found.Omitted > 0 {
		a.Notef("Left out %s beyond the nearest %s; see --limit.", ui.Plural(found.Omitted, "block"), ui.Count(o.limit))
	}

	d, err := drawing.New(found)
	return show(a, d, err, func() {
		if d.Cyclic {
			a.Notef("The recorded dependencies form a cycle.")
		}
		for _, line := range render(d) {
			a.Printf("%s", line)
		}
	})
}

// renderer returns the function that --format asks for.
func (o graphOptions) renderer() (func(*drawing.Drawing) []string, error) {
	switch o.format {
	case "tree":
		return func(d *drawing.Drawing) []string { return d.Tree(o.dependents) }, nil
	case "dot":
		return (*drawing.Drawing).DOT, nil
	case "mermaid":
		return (*drawing.Drawing).Mermaid, nil
	default:
		return nil, errors.New("--format is tree, dot or mermaid")
	}
}

// nearestBlocks returns up to limit blocks of the closure of a target, which must be in the state.
func nearestBlocks(ctx context.Context, state client.State, target addr.Target, direction closure.Direction, limit int) (api.Closure, error) {
	found, err := state.Closure(ctx, api.ClosureRequest{Addresses: []addr.Target{target}, Direction: direction, Limit: limit})
	if err != nil || len(found.Missing) == 0 {
		return found, err
	}

	// Asking for the instance itself fails too, but with suggestions.
	if instance, ok := target.Instance(); ok {
		if _, err := state.Resource(ctx, instance, ""); err != nil {
			return found, err
		}
	}
	return found, fmt.Errorf("%s is not in the state", target)
}

func (a *app) showPath(ctx context.Context, state client.State, address string, o graphOptions) error {
	first, err := addr.ParseBlock(address)
	if err != nil {
		return err
	}
	second, err := addr.ParseBlock(o.to)
	if err != nil {
		return err
	}

	path, err := pathBetween(ctx, state, first, second)

	type result struct {
		Path []string `json:"path"`
	}
	return show(a, result{Path: path}, err, func() {
		if len(path) == 0 {
			a.Printf("Neither of %s and %s depends on the other.", first, second)
			return
		}

		a.Printf("%s", path[0])
		for _, block := range path[1:] {
			a.Printf("  depends on %s", block)
		}
	})
}

// pathBetween returns a chain of dependencies from either block to the other, or an empty list if there is none.
// It looks from each end among its dependencies, which are far fewer than dependents.
func pathBetween(ctx context.Context, state client.State, first, second addr.Block) ([]string, error) {
	type search struct{ from, to addr.Block }

	cutShort := false
	for _, s := range []search{{from: first, to: second}, {from: second, to: first}} {
		found, err := nearestBlocks(ctx, state, s.from.Target(), closure.Dependencies, maxDrawn)
		if err != nil {
			return nil, err
		}

		d, err := drawing.New(found)
		if err != nil {
			return nil, err
		}

		path := d.Path(s.from.String(), s.to.String())
		if len(path) > 0 {
			return path, nil
		}
		cutShort = cutShort || found.Omitted > 0
	}

	if cutShort {
		return nil, fmt.Errorf("neither of %s and %s is among the nearest %d dependencies of the other", first, second, maxDrawn)
	}
	return []string{}, nil
}
