package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/pkg/addr"
	"kld/pkg/model"
)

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
		// An unset shell variable must not turn a search into a list of everything.
		for _, filter := range []string{"type", "module", "provider", "address", "id"} {
			if flag := cmd.Flag(filter); flag.Changed && flag.Value.String() == "" {
				return fmt.Errorf("--%s is empty", filter)
			}
		}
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
			found, err := c.Search(ctx, cmp.Or(environment, c.state.Environment, "default"), filter, limit)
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
	if len(found.Skipped) > 0 {
		a.Notef("Not searched, being encrypted or in format 3: %s", shorten(strings.Join(found.Skipped, ", ")))
	}
}

func providerName(text string) string {
	provider, err := addr.ParseProvider(text)
	if err != nil {
		return text
	}
	return strings.TrimSuffix(provider.Type()+"."+provider.Alias, ".")
}
