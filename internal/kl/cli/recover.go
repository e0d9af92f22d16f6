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

type recoverOptions struct {
	repairFlags
	prefer    string
	dismiss   bool
	printFile bool
}

func (a *app) newRecover() *cobra.Command {
	var o recoverOptions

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
				return a.listKeptSaves(ctx, state, o)
			}
			return a.recoverSave(ctx, state, args[0], o)
		}),
	}

	o.register(cmd)
	cmd.Flags().StringVar(&o.prefer, "prefer", "", "where both have changed an instance, keep the one from the save or from the state")
	cmd.Flags().BoolVar(&o.dismiss, "dismiss", false, "take it off the list without merging")
	cmd.Flags().BoolVar(&o.printFile, "print", false, "print the kept file")
	cmd.MarkFlagsMutuallyExclusive("apply", "dismiss", "print")
	return cmd
}

func (a *app) listKeptSaves(ctx context.Context, state client.State, o recoverOptions) error {
	if o.apply || o.dismiss || o.printFile {
		return errors.New("name the kept save; `kl recover` lists them")
	}

	status, err := state.Status(ctx)

	type result struct {
		Recoveries []model.Recovery `json:"recoveries"`
	}
	return show(a, result{Recoveries: status.Recoveries}, err, func() { a.printRecoveries(status.Recoveries) })
}

// recoverSave acts on a kept save. The argument is its id, or a file that first becomes one.
func (a *app) recoverSave(ctx context.Context, state client.State, argument string, o recoverOptions) error {
	id, err := uuid.Parse(argument)
	isFile := err != nil
	if isFile {
		id, err = a.keepFile(ctx, state, argument)
		if err != nil {
			return err
		}
	}

	if o.dismiss {
		err := state.Dismiss(ctx, id)
		return a.confirm(err, "Dismissed %s.", id)
	}
	if o.printFile {
		return state.PullKept(ctx, id, func(file io.Reader, _ int64) error {
			_, err := io.Copy(a.Out, file)
			return err
		})
	}

	request := api.MergeRequest{Apply: o.apply, Prefer: api.Prefer(o.prefer), ExpectVersion: o.expectedVersion()}
	report, err := state.Merge(ctx, id, request)
	if err != nil {
		return err
	}
	if err := a.showRepair(report, o.repairFlags); err != nil {
		return err
	}

	switch {
	case isFile && o.apply:
		a.Notef("kld has a copy of %s, so you can delete the file.", argument)
	case isFile:
		a.Notef("kld keeps the file as %s until it is merged, or dismissed with --dismiss.", id)
	}
	return nil
}

// path resolves a file's name after -chdir, as the binaries do.
func (a *app) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(a.chdir, name)
}

// keepFile uploads a state file as a kept save.
func (a *app) keepFile(ctx context.Context, state client.State, name string) (uuid.UUID, error) {
	file, err := statefile.ReadFile(a.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return uuid.Nil, fmt.Errorf("%s is neither a file nor the whole id of a kept save; `kl recover` lists those", name)
	}
	if err != nil {
		return uuid.Nil, err
	}

	return state.Keep(ctx, file)
}

func (a *app) printRecoveries(recoveries []model.Recovery) {
	table(a, "id kept actor instances reason", recoveries, func(kept model.Recovery) []string {
		return []string{kept.ID.String(), ui.Time(kept.CreatedAt), kept.Actor, ui.Count(kept.Instances), shorten(kept.Reason)}
	})
}
