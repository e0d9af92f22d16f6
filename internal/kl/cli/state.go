package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"kld/internal/kl/apply"
	"kld/internal/kl/client"
	"kld/internal/privatefile"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

func (a *app) newState() *cobra.Command {
	return parent("state", "List, show, move or remove instances, or move a whole state in or out",
		a.newStateList(), a.newStateShow(), a.newStateRename(), a.newStateMove(), a.newStateRemove(), a.newPull(), a.newPush(), a.newDelete())
}

func (a *app) newDelete() *cobra.Command {
	var confirmed bool

	cmd := &cobra.Command{
		Use:     "delete",
		Short:   "Hide the state; its history stays, and `kl rollback state` brings it back",
		Example: "  kl state delete --state staging/preview-41\n  kl state delete --state staging/preview-41 --apply",
		Args:    cobra.NoArgs,
		RunE: a.onState(func(ctx context.Context, state client.State, _ []string) error {
			return a.deleteState(ctx, state, confirmed)
		}),
	}

	cmd.Flags().BoolVar(&confirmed, "apply", false, "delete the state; without it, only preview")
	return cmd
}

func (a *app) deleteState(ctx context.Context, state client.State, confirmed bool) error {
	status, err := state.Status(ctx)
	if err != nil {
		return err
	}

	// A state that was never written has no head, and an empty one gives the right error.
	head := cmp.Or(status.Head, &model.Snapshot{StateName: state.Name})
	if err := head.RequireExists(); err != nil {
		return err
	}

	if confirmed {
		if err := state.Delete(ctx); err != nil {
			return err
		}
	}

	type result struct {
		Applied bool            `json:"applied"`
		Head    *model.Snapshot `json:"head"`
	}
	return show(a, result{Applied: confirmed, Head: head}, nil, func() {
		a.Printf("%s is at version %d: %s.", state.URL(), head.Number, contentOf(head.Version))
		if confirmed {
			a.Printf("Deleted it. `kl rollback state --to %d` brings it back.", head.Number)
		} else {
			a.Printf("This was a preview. Add --apply to delete it; the next plan would then create everything again.")
		}
	})
}

func (a *app) newPull() *cobra.Command {
	var (
		at  moment
		out string
	)

	cmd := &cobra.Command{
		Use:     "pull",
		Short:   "Print the state file",
		Example: "  kl state pull --out backup.tfstate\n  kl state pull --at 41 | jq .outputs",
		Args:    cobra.NoArgs,
		RunE: a.onState(func(ctx context.Context, state client.State, _ []string) error {
			return state.Pull(ctx, string(at), func(file io.Reader, size int64) error {
				return a.writePulled(file, size, out)
			})
		}),
	}

	cmd.Flags().Var(&at, "at", atUsage)
	cmd.Flags().StringVar(&out, "out", "", "write to this file, which only you can read")
	return cmd
}

// writePulled copies a state to the file out, or to standard output if out is empty or "-".
func (a *app) writePulled(state io.Reader, size int64, out string) error {
	progress, done := a.progress("pulling", size)
	defer done()

	write := func(to io.Writer) error {
		if _, err := io.Copy(io.MultiWriter(to, progress), state); err != nil {
			return fmt.Errorf("the state did not arrive whole: %w", err)
		}
		_, err := io.WriteString(to, "\n")
		return err
	}

	if out == "" || out == "-" {
		return write(a.Out)
	}
	return privatefile.Write(a.path(out), write)
}

func (a *app) newPush() *cobra.Command {
	var force bool

	cmd := &cobra.Command{
		Use:     "push FILE",
		Short:   "Store a state file, with its lineage and serial",
		Long:    "Store a state file, with its lineage and serial. FILE may be - for standard input.\nA file with another lineage, or whose serial is not higher, needs --force.",
		Example: "  kl state push terraform.tfstate --state https://kld.example.com/v1/states/prod/network",
		Args:    cobra.ExactArgs(1),
		RunE: a.onState(func(ctx context.Context, state client.State, args []string) error {
			file, err := a.readStateFile(args[0])
			if err != nil {
				return err
			}

			written, err := a.push(ctx, state, file, force)
			return show(a, written, err, func() {
				a.Printf("%s is at version %d (serial %d): %s.", state.Name, written.Number, written.Serial, contentOf(written))
			})
		}),
	}

	cmd.Flags().BoolVar(&force, "force", false, "replace the state whatever its lineage and serial; the old version stays in its history")
	return cmd
}

// readStateFile reads standard input if name is "-".
func (a *app) readStateFile(name string) (*statefile.File, error) {
	if name == "-" {
		return statefile.Read(a.In, statefile.Widest)
	}
	return statefile.ReadFile(a.path(name))
}

func (a *app) push(ctx context.Context, state client.State, file *statefile.File, force bool) (model.Version, error) {
	progress, done := a.progress("pushing", file.Size().Bytes)
	defer done()

	if force {
		return pushLocked(ctx, state, file, progress)
	}
	return pushChecked(ctx, state, file, progress)
}

// pushLocked stores a file whatever its serial, which kld allows only to the holder of the lock.
func pushLocked(ctx context.Context, state client.State, file *statefile.File, progress io.Writer) (model.Version, error) {
	var written model.Version
	err := state.WithLock(ctx, "kl state push", apply.Who(), func(lockID string) (err error) {
		written, err = state.Push(ctx, file, lockID, progress)
		return err
	})
	return written, err
}

// pushChecked stores a file only if it continues the state.
func pushChecked(ctx context.Context, state client.State, file *statefile.File, progress io.Writer) (model.Version, error) {
	status, err := state.Status(ctx)
	if err != nil {
		return model.Version{}, err
	}

	// kld itself takes another lineage, as a migration needs. It refuses a slice even with
	// --force, so a slice is left to its error.
	_, isSlice := slice.ParseLineage(file.Header.Lineage)
	if status.Head != nil && !isSlice {
		if err := status.Head.RequireLineage(file.Header.Lineage); err != nil {
			return model.Version{}, fmt.Errorf("%w; --force replaces it all the same", err)
		}
	}

	written, err := state.Push(ctx, file, "", progress)
	if model.HasCode(err, model.CodeStaleSerial) {
		return written, fmt.Errorf("the file differs from %s, but its serial %d is not higher, so it may be out of date; --force stores it all the same",
			state.Name, file.Header.Serial)
	}
	return written, err
}
