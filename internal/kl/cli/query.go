package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/pkg/addr"
	"kld/pkg/model"
)

func (a *app) newQuery() *cobra.Command {
	return parent("query", "Ask the state questions",
		a.newResources(), a.newResource(), a.newHistory(), a.newStates(), a.newVersions())
}

type resourcesOptions struct {
	// These narrow the list.
	resourceType string
	module       string
	provider     string
	pattern      string
	id           string
	attributes   []string

	// These say where to look.
	at          moment
	allStates   bool
	environment string

	limit int
}

func (a *app) newResources() *cobra.Command {
	var o resourcesOptions

	listState := a.onState(func(ctx context.Context, state client.State, args []string) error {
		found, err := state.Resources(ctx, o.filter(args), o.limit)
		return show(a, found, err, func() { a.printInstances(found, false) })
	})

	searchStates := a.onServer(func(ctx context.Context, c server, args []string) error {
		found, err := c.Search(ctx, environmentOf(o.environment, c), o.filter(args), o.limit)
		return show(a, found, err, func() { a.printInstances(found, true) })
	})

	cmd := &cobra.Command{
		Use:   "resources [PATTERN]",
		Short: "List instances",
		Example: `  kl query resources --type aws_instance --module app
  kl query resources '*.db*' --attr tags.team=web --at 2h
  kl query resources --all-states --env prod --id vpc-0a1b2c`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeAddress,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := refuseEmptyFilters(cmd); err != nil {
				return err
			}
			if !o.allStates && o.environment == "" {
				return listState(cmd, args)
			}

			if o.at != "" {
				return errors.New("--at needs one state; a search across states looks at their heads")
			}
			return searchStates(cmd, args)
		},
	}

	flags := cmd.Flags()
	flags.StringVar(&o.resourceType, "type", "", "only this resource type")
	flags.StringVar(&o.module, "module", "", "only this module and those below it")
	flags.StringVar(&o.provider, "provider", "", "only this provider: aws, hashicorp/aws or aws.ALIAS")
	flags.StringVar(&o.pattern, "address", "", "only addresses that match, with * for any text")
	flags.StringArrayVar(&o.attributes, "attr", nil, "only where an attribute has a value, as PATH=VALUE; may be repeated")
	flags.StringVar(&o.id, "id", "", "only the object with this id")
	flags.Var(&o.at, "at", atUsage)
	flags.BoolVar(&o.allStates, "all-states", false, "search every state of the environment")
	flags.StringVar(&o.environment, "env", "", "search every state of this environment")
	flags.IntVar(&o.limit, "limit", 0, "list at most this many")
	return cmd
}

// refuseEmptyFilters keeps an unset shell variable from turning a search into a list of everything.
func refuseEmptyFilters(cmd *cobra.Command) error {
	for _, name := range []string{"type", "module", "provider", "address", "id"} {
		flag := cmd.Flag(name)
		if flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	return nil
}

// filter returns the query for kld. A pattern in args takes the place of --address.
func (o resourcesOptions) filter(args []string) url.Values {
	pattern := o.pattern
	if len(args) > 0 && args[0] != "" {
		pattern = args[0]
	}

	attributes := slices.Clone(o.attributes)
	if o.id != "" {
		attributes = append(attributes, "id="+o.id)
	}

	return url.Values{
		"type":      {o.resourceType},
		"module":    {o.module},
		"provider":  {o.provider},
		"address":   {pattern},
		"attribute": attributes,
		"at":        {string(o.at)},
	}
}

// environmentOf returns the environment that --env names, else that of the current state, else the default one.
func environmentOf(flag string, c server) string {
	return cmp.Or(flag, c.state.Environment, "default")
}

func (a *app) printInstances(found api.Resources, withState bool) {
	header := "address provider since status"
	if withState {
		header = "state " + header
	}

	table(a, header, found.Resources, func(instance model.InstanceSummary) []string {
		var row []string
		if withState {
			row = append(row, instance.State)
		}
		return append(row,
			instance.Address.String(),
			providerName(instance.Provider),
			strconv.FormatInt(instance.Since, 10),
			instanceStatus(instance))
	})

	if len(found.Skipped) > 0 {
		a.Notef("Not searched, being encrypted or in format 3: %s", shorten(strings.Join(found.Skipped, ", ")))
	}
}

func instanceStatus(instance model.InstanceSummary) string {
	var notes []string
	if instance.Tainted {
		notes = append(notes, "tainted")
	}
	if instance.Deposed != "" {
		notes = append(notes, "deposed")
	}
	return strings.Join(notes, ", ")
}

// providerName shortens a provider as the state spells it to the name in a configuration, such as aws or aws.eu.
func providerName(text string) string {
	provider, err := addr.ParseProvider(text)
	if err != nil {
		return text
	}

	if provider.Alias == "" {
		return provider.Type()
	}
	return provider.Type() + "." + provider.Alias
}
