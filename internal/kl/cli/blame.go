package cli

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"kld/internal/api"
	"kld/internal/attrs"
	"kld/internal/kl/client"
	"kld/internal/ui"
	"kld/pkg/addr"
	"kld/pkg/model"
)

func (a *app) newBlame() *cobra.Command {
	var view valueView

	cmd := &cobra.Command{
		Use:   "blame ADDRESS",
		Short: "Show the version, actor and commit that last changed each attribute",
		Long: `Show the version, actor and commit that last changed each attribute of an instance,
or each value of a root output as output.NAME. It follows the instance through moves.`,
		Example:           "  kl blame aws_db_instance.main\n  kl blame output.endpoint --json",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeAddress,
		RunE: a.onInstance(func(ctx context.Context, state client.State, address addr.Instance) error {
			blame, err := state.Blame(ctx, address)

			for i, value := range blame.Attributes {
				if value.Sensitive && !view.showSensitive {
					blame.Attributes[i].Value = json.RawMessage(attrs.Masked)
				}
			}
			return show(a, blame, err, func() { a.printBlame(blame) })
		}),
	}

	view.register(cmd)
	return cmd
}

func (a *app) printBlame(blame api.Blame) {
	table(a, "attribute version time actor commit message value", blame.Attributes, func(value api.BlamedValue) []string {
		var text string
		if value.Value != nil {
			text = shorten(readable(string(value.Value)))
		}

		if value.Version == 0 {
			return []string{value.Path, "?", "", "", "", "", text}
		}
		return []string{
			value.Path,
			versionCell(value.Version, value.State),
			ui.Time(value.At),
			value.Actor,
			commitCell(value.Source),
			messageCell(value.Source),
			text,
		}
	})

	if slices.ContainsFunc(blame.Attributes, func(value api.BlamedValue) bool { return value.Version == 0 }) {
		a.Notef("A version of ? means that the change lies in versions that were pruned, or that kld cannot see into.")
	}
}

// versionCell names the state of a version if that is another than the one asked about.
func versionCell(version int64, otherState string) string {
	text := strconv.FormatInt(version, 10)
	if otherState == "" {
		return text
	}
	return text + " of " + otherState
}

// The next three give the columns of a source, which is nil unless a kl that records it made the change.

func commitCell(source *model.Source) string {
	if source == nil {
		return ""
	}
	return shorten(source.Checkout())
}

func messageCell(source *model.Source) string {
	if source == nil {
		return ""
	}
	return shorten(source.Message)
}

func jobCell(source *model.Source) string {
	if source == nil {
		return ""
	}
	return source.JobURL
}
