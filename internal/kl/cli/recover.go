package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/internal/ui"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

func (a *app) newRecover() *cobra.Command {
	var (
		flags              repairFlags
		prefer             string
		dismiss, printFile bool
	)
	cmd := &cobra.Command{
		Use:   "recover [ID | FILE]",
		Short: "Preview and merge a save that did not reach the state",
		Long: `Preview and merge a save that kld refused and kept, or an errored.tfstate.

What its writer changed is taken; what only others changed stays. Without an argument, list the kept saves.
A file joins that list, even for a preview, until it is merged or dismissed.`,
		Example: "  kl recover\n  kl recover errored.tfstate\n  kl recover 0b9c1f0e-5c1d-4a0e-9d57-2f3a6f1c7b11 --apply",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.onState(func(ctx context.Context, state client.State, args []string) error {
			if len(args) == 0 {
				if flags.apply || dismiss || printFile {
					return errors.New("name the kept save; `kl recover` lists them")
				}
				status, err := state.Status(ctx)
				return show(a, struct {
					Recoveries []model.Recovery `json:"recoveries"`
				}{status.Recoveries}, err, func() { a.printRecoveries(status.Recoveries) })
			}
			id, isID := parseID(args[0])
			if !isID {
				var err error
				if id, err = a.keepFile(ctx, state, args[0]); err != nil {
					return err
				}
			}
			switch {
			case dismiss:
				return a.confirm(state.Dismiss(ctx, id), "Dismissed %s.", id)
			case printFile:
				return state.PullKept(ctx, id, func(file io.Reader, _ int64) error { _, err := io.Copy(a.Out, file); return err })
			}
			report, err := state.Merge(ctx, id, api.MergeRequest{Apply: flags.apply, Prefer: api.Prefer(prefer), ExpectVersion: flags.expected()})
			if err := a.showRepair(report, err, flags); err != nil || isID {
				return err
			}
			if flags.apply {
				a.Notef("kld has a copy of %s, so you can delete the file.", args[0])
			} else {
				a.Notef("kld keeps the file as %s until it is merged, or dismissed with --dismiss.", id)
			}
			return nil
		}),
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&prefer, "prefer", "", "where both have changed an instance, keep the one from the save or from the state")
	cmd.Flags().BoolVar(&dismiss, "dismiss", false, "take it off the list without merging")
	cmd.Flags().BoolVar(&printFile, "print", false, "print the kept file")
	cmd.MarkFlagsMutuallyExclusive("apply", "dismiss", "print")
	return cmd
}

func parseID(text string) (uuid.UUID, bool) {
	id, err := uuid.Parse(text)
	return id, err == nil
}

// path resolves a file's name after -chdir, as the binaries do.
func (a *app) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(a.chdir, name)
}

func (a *app) keepFile(ctx context.Context, state client.State, name string) (uuid.UUID, error) {
	file, err := statefile.ReadFile(a.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return uuid.Nil, fmt.Errorf("%s is neither a file nor the whole id of a kept save; `kl recover` lists those", name)
	} else if err != nil {
		return uuid.Nil, err
	}
	return state.Keep(ctx, file)
}

func (a *app) printRecoveries(recoveries []model.Recovery) {
	table(a, "id kept actor instances reason", recoveries, func(r model.Recovery) []string {
		return []string{r.ID.String(), ui.Time(r.CreatedAt), r.Actor, ui.Count(r.Instances), shorten(r.Reason)}
	})
}
