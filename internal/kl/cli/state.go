package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"kld/internal/kl/apply"
	"kld/internal/kl/client"
	"kld/internal/privatefile"
	"kld/internal/ui"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

func (a *app) newState() *cobra.Command {
	return parent("state", "Move a whole state in or out", a.newPull(), a.newPush(), a.newDelete())
}

func (a *app) newDelete() *cobra.Command {
	var apply bool
	cmd := &cobra.Command{
		Use:     "delete",
		Short:   "Hide the state; its history stays, and `kl rollback state` brings it back",
		Example: "  kl state delete --state staging/preview-41\n  kl state delete --state staging/preview-41 --apply",
		Args:    cobra.NoArgs,
		RunE: a.onState(func(ctx context.Context, state client.State, _ []string) error {
			status, err := state.Status(ctx)
			if err != nil {
				return err
			}
			head := cmp.Or(status.Head, &model.Snapshot{StateName: state.Name})
			if err = head.RequireExists(); err == nil && apply {
				err = state.Delete(ctx)
			}
			return show(a, struct {
				Applied bool            `json:"applied"`
				Head    *model.Snapshot `json:"head"`
			}{apply, head}, err, func() {
				a.Printf("%s is at version %d: %s.", state.URL(), head.Number, contentOf(head.Version))
				if apply {
					a.Printf("Deleted it. `kl rollback state --to %d` brings it back.", head.Number)
				} else {
					a.Printf("This was a preview. Add --apply to delete it; the next plan would then create everything again.")
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&apply, "apply", false, "delete the state; without it, only preview")
	return cmd
}

// progress returns a bar for a large transfer on a terminal. done removes it.
func (a *app) progress(label string, size int64) (bar io.Writer, done func()) {
	const large = 8 << 20
	if size < large || !ui.IsTerminal(a.Err) {
		return io.Discard, func() {}
	}
	shown := progressbar.NewOptions64(size, progressbar.OptionSetWriter(a.Err), progressbar.OptionSetDescription(label),
		progressbar.OptionShowBytes(true), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	return lenient{shown}, func() { _ = shown.Finish() }
}

// lenient keeps a bar that overshoots its estimate from failing the transfer.
type lenient struct{ bar *progressbar.ProgressBar }

func (l lenient) Write(data []byte) (int, error) {
	_ = l.bar.Add(len(data))
	return len(data), nil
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
				bar, done := a.progress("pulling", size)
				defer done()
				write := func(to io.Writer) error {
					if _, err := io.Copy(io.MultiWriter(to, bar), file); err != nil {
						return fmt.Errorf("the state did not arrive whole: %w", err)
					}
					_, err := io.WriteString(to, "\n")
					return err
				}
				if out != "" && out != "-" {
					return privatefile.Write(a.path(out), write)
				}
				return write(a.Out)
			})
		}),
	}
	cmd.Flags().Var(&at, "at", atUsage)
	cmd.Flags().StringVar(&out, "out", "", "write to this file, which only you can read")
	return cmd
}

func (a *app) newPush() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:     "push FILE",
		Short:   "Store a state file, with its lineage and serial",
		Long:    "Store a state file, with its lineage and serial. FILE may be - for standard input.\nA file with another lineage, or whose serial is not higher, needs --force.",
		Example: "  kl state push terraform.tfstate --state https://kld.example.com/v1/states/prod/network",
		Args:    cobra.ExactArgs(1),
		RunE: a.onState(func(ctx context.Context, state client.State, args []string) (err error) {
			var file *statefile.File
			if args[0] == "-" {
				file, err = statefile.Read(a.In, statefile.Widest)
			} else {
				file, err = statefile.ReadFile(a.path(args[0]))
			}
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

func (a *app) push(ctx context.Context, state client.State, file *statefile.File, force bool) (written model.Version, err error) {
	bar, done := a.progress("pushing", file.Size().Bytes)
	defer done()
	if force {
		err = state.WithLock(ctx, "kl state push", apply.Who(), func(lockID string) error {
			written, err = state.Push(ctx, file, lockID, bar)
			return err
		})
		return written, err
	}
	status, err := state.Status(ctx)
	if err != nil {
		return written, err
	}
	if _, isSlice := slice.ParseLineage(file.Header.Lineage); !isSlice && status.Head != nil {
		if err := status.Head.RequireLineage(file.Header.Lineage); err != nil {
			return written, fmt.Errorf("%w; --force replaces it all the same", err)
		}
	}
	if written, err = state.Push(ctx, file, "", bar); model.HasCode(err, model.CodeStaleSerial) {
		err = fmt.Errorf("the file differs from %s, but its serial %d is not higher, so it may be out of date; --force stores it all the same", state.Name, file.Header.Serial)
	}
	return written, err
}
