package cli

import (
	"context"

	"github.com/spf13/cobra"

	"kld/internal/api"
	"kld/internal/kl/capacity"
	"kld/internal/kl/client"
	"kld/internal/kl/engine"
	"kld/internal/ui"
	"kld/pkg/model"
)

func (a *app) newStatus() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show the state's lock, running applies and kept saves",
		Example: "  kl status\n  kl status --state prod/network --json",
		Args:    cobra.NoArgs,
		RunE: a.onState(func(ctx context.Context, state client.State, _ []string) error {
			status, err := state.Status(ctx)
			if err := show(a, status, err, func() { a.printStatus(state.Name, status) }); err != nil {
				return err
			}
			return a.warnOfSize(ctx, state, status)
		}),
	}
}

// warnOfSize says so if the state is near kld's limit.
func (a *app) warnOfSize(ctx context.Context, state client.State, status api.Status) error {
	if !capacity.MayBeNearLimit(status) {
		return nil
	}

	session, err := a.open()
	if err != nil {
		return err
	}

	// This command needs no binary. Without one, the larger of the two files is the safe guess.
	product := engine.Terraform
	if binary, err := session.findBinary(ctx); err == nil {
		product = binary.Version.Product
	}

	usage, err := capacity.FromStatus(ctx, state, status, product)
	if err != nil {
		return err
	}
	for _, warning := range usage.Warnings(0) {
		a.printReason(warning)
	}
	return nil
}

func (a *app) printStatus(name model.StateName, status api.Status) {
	head := status.Head
	switch {
	case head == nil:
		a.Printf("%s has not been written yet.", name)
	case head.Deleted:
		a.Printf("%s was deleted at version %d.", name, head.Number)
	default:
		a.Printf("%s is at version %d (serial %d), written %s by %s: %s.",
			name, head.Number, head.Serial, ui.Time(head.CreatedAt), head.Actor, contentOf(head.Version))
	}

	lock := status.Lock
	if lock != nil {
		a.Printf("Locked since %s by %s (%s) for %s; lock ID %s.", ui.Time(lock.Since), lock.Actor, lock.Who, lock.Operation, lock.ID)
	} else if len(status.Applies) == 0 {
		a.Printf("No lock, and no apply is running.")
	}

	if status.Drifted > 0 {
		a.Printf("Drift was found in %s, which `kl drift --list` shows.", ui.Plural(status.Drifted, "instance"))
	}

	if len(status.Applies) > 0 {
		a.Printf("\nRunning applies:")
		a.printApplies(status.Applies)
	}

	if len(status.Recoveries) > 0 {
		a.Printf("\nKept saves, which `kl recover ID` previews:")
		a.printRecoveries(status.Recoveries)
	}
}
