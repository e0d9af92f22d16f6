package klcmd

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"kld/internal/api"
	"kld/internal/attrs"
	"kld/internal/client"
	"kld/internal/model"
	"kld/internal/ui"
	"kld/pkg/addr"
	"kld/pkg/statefile"
)

const atUsage = "a version number, or a time such as 2026-01-02T15:04:05Z, 2026-01-02 or 2h (ago)"

func (a *app) newQuery() *cobra.Command {
	return parent("query", "Ask the state questions", a.newResources(), a.newResource(), a.newHistory(), a.newStates(), a.newVersions())
}

func (a *app) newResources() *cobra.Command {
	var (
		resourceType, module, provider, pattern, id, environment string
		attributes                                               []string
		at                                                       moment
		allStates                                                bool
		limit                                                    int
	)
	cmd := &cobra.Command{
		Use:   "resources [PATTERN]",
		Short: "List instances",
		Example: `  kl query resources --type aws_instance --module app
  kl query resources '*.db*' --attr tags.team=web --at 2h
  kl query resources --all-states --env prod --id vpc-0a1b2c`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeAddress,
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if id != "" {
			attributes = append(attributes, "id="+id)
		}
		filter := url.Values{"type": {resourceType}, "module": {module}, "provider": {provider}, "address": {cmp.Or(append(args, pattern)...)},
			"attribute": attributes, "at": {string(at)}}
		if !allStates && environment == "" {
			return a.onState(func(ctx context.Context, state client.State, _ []string) error {
				found, err := state.Resources(ctx, filter, limit)
				return show(a, found, err, func() { a.printInstances(found, false) })
			})(cmd, args)
		}
		if at != "" {
			return errors.New("--at needs one state; a search across states looks at their heads")
		}
		return a.onServer(func(ctx context.Context, c server, _ []string) error {
			found, err := c.Search(ctx, cmp.Or(environment, c.environment, "default"), filter, limit)
			return show(a, found, err, func() { a.printInstances(found, true) })
		})(cmd, args)
	}
	flags := cmd.Flags()
	flags.StringVar(&resourceType, "type", "", "only this resource type")
	flags.StringVar(&module, "module", "", "only this module and those below it")
	flags.StringVar(&provider, "provider", "", "only this provider: aws, hashicorp/aws or aws.ALIAS")
	flags.StringVar(&pattern, "address", "", "only addresses that match, with * for any text")
	flags.StringArrayVar(&attributes, "attr", nil, "only where an attribute has a value, as PATH=VALUE; may be repeated")
	flags.StringVar(&id, "id", "", "only the object with this id")
	flags.Var(&at, "at", atUsage)
	flags.BoolVar(&allStates, "all-states", false, "search every state of the environment")
	flags.StringVar(&environment, "env", "", "search every state of this environment")
	flags.IntVar(&limit, "limit", 0, "list at most this many")
	return cmd
}

func (a *app) printInstances(found api.Resources, withState bool) {
	header := "address provider since status"
	if withState {
		header = "state " + header
	}
	table(a, header, found.Resources, func(r model.InstanceSummary) []string {
		var notes []string
		if r.Tainted {
			notes = append(notes, "tainted")
		}
		if r.Deposed != "" {
			notes = append(notes, "deposed")
		}
		row := []string{r.State, r.Address.String(), providerName(r.Provider), strconv.FormatInt(r.Since, 10), strings.Join(notes, ", ")}
		if !withState {
			return row[1:]
		}
		return row
	})
}

func providerName(text string) string {
	provider, err := addr.ParseProvider(text)
	if err != nil {
		return text
	}
	return strings.TrimSuffix(provider.Type()+"."+provider.Alias, ".")
}

func (a *app) newResource() *cobra.Command {
	var (
		at   moment
		view valueView
	)
	cmd := &cobra.Command{
		Use:               "resource ADDRESS",
		Short:             "Show one instance",
		Example:           "  kl query resource aws_db_instance.main\n  kl query resource 'module.app[\"eu\"].aws_instance.web[0]' --at 41",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeAddress,
		RunE: a.onState(func(ctx context.Context, state client.State, args []string) error {
			address, err := addr.ParseInstance(args[0])
			if err != nil {
				return err
			}
			found, err := state.Resource(ctx, address, string(at))
			found.Instance = view.object(found.Instance)
			for i := range found.Deposed {
				found.Deposed[i] = view.object(found.Deposed[i])
			}
			return show(a, found, err, func() { a.printResource(found) })
		}),
	}
	cmd.Flags().Var(&at, "at", atUsage)
	view.register(cmd)
	return cmd
}

func (a *app) printResource(r api.Resource) {
	a.Printf("%s in version %d", r.Address, r.Version)
	a.Printf("  provider:     %s", r.Provider)
	a.Printf("  source file:  %s", cmp.Or(strings.Join(r.Files, ", "), "not recorded"))
	if (statefile.Object{Body: r.Instance}).Facts().Tainted {
		a.Printf("  status:       tainted")
	}
	for _, body := range r.Deposed {
		object, _ := statefile.ParseObject(body) // kld has checked it
		a.Printf("  deposed:      %s", object.Deposed)
	}
	printList(a, "Dependencies", r.Dependencies)
	printList(a, "Dependents", slices.SortedFunc(slices.Values(r.Dependents), addr.Block.Compare))
	if r.MoreDependents > 0 {
		a.Printf("  and %s more, which `kl graph --dependents` shows", ui.Count(r.MoreDependents))
	}
	leaves, width := attrs.Attributes(r.Instance), 0
	for _, leaf := range leaves {
		width = max(width, min(len(leaf.Path), 48))
	}
	if len(leaves) > 0 {
		a.Printf("\nAttributes:")
	}
	for _, leaf := range leaves {
		a.Printf("  %-*s = %s", width, leaf.Path, readable(leaf.Raw))
	}
}

func printList[T any](a *app, title string, items []T) {
	if len(items) > 0 {
		a.Printf("\n%s:", title)
	}
	for _, item := range items {
		a.Printf("  %s", item)
	}
}

func (a *app) newHistory() *cobra.Command {
	var (
		view  valueView
		limit int
	)
	cmd := &cobra.Command{
		Use:               "history ADDRESS",
		Short:             "Show every change to one instance",
		Example:           "  kl query history aws_db_instance.main",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeAddress,
		RunE: a.onState(func(ctx context.Context, state client.State, args []string) error {
			address, err := addr.ParseInstance(args[0])
			if err != nil {
				return err
			}
			found, err := state.History(ctx, address, limit)
			for _, event := range found.History {
				view.changes(event.Attributes)
			}
			return show(a, found, err, func() {
				table(a, "version time actor by change attributes", found.History, func(e api.HistoryEvent) []string {
					paths := make([]string, len(e.Attributes))
					for i, change := range e.Attributes {
						paths[i] = change.Path
					}
					return []string{strconv.FormatInt(e.Version, 10), ui.Time(e.At), e.Actor, string(e.Kind), string(e.Change), shorten(strings.Join(paths, ", "))}
				})
			})
		}),
	}
	cmd.Flags().IntVar(&limit, "limit", 0, "list at most this many")
	view.register(cmd)
	return cmd
}
