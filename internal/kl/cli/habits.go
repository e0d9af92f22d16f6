package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/internal/ui"
	"kld/internal/version"
	"kld/pkg/model"
)

// newDestroy is `kl apply -destroy` under the name that the binaries give it.
func (a *app) newDestroy() *cobra.Command {
	cmd := a.newApply()
	cmd.Use = "destroy [-f FILE... | --target ADDRESS...]"
	cmd.Short = "Destroy a selection and its dependents, or everything"
	cmd.Long = "Plan, ask, and destroy the selected resources and their dependents. With no selection, destroy everything.\nThis is `kl apply -destroy`; `kl plan -destroy` only shows it."
	cmd.Example = "  kl destroy --target module.preview\n  kl destroy -auto-approve"

	for _, name := range []string{"destroy", "replace", "refresh-only"} {
		_ = cmd.Flags().MarkHidden(name)
	}
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		// It may hold a -target, and to ignore that would destroy everything.
		if strings.TrimSpace(os.Getenv("TF_CLI_ARGS_destroy")) != "" {
			return errors.New("kl does not read TF_CLI_ARGS_destroy; unset it, and give kl its options")
		}
		return cmd.Flags().Set("destroy", "true")
	}
	return cmd
}

func (a *app) newImport() *cobra.Command {
	var flags scopeFlags

	cmd := &cobra.Command{
		Use:   "import ADDRESS ID",
		Short: "Have the binary adopt an existing object",
		Long: `Have tofu or terraform adopt an existing object, with the backend's own credentials.

The binary reads and locks the whole state. An import block and kl apply do the same on a slice, and show a plan first.`,
		Example: "  kl import aws_vpc.main vpc-0a1b2c\n  kl import -var-file=prod.tfvars 'aws_instance.web[0]' i-0a1b2c",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.runImport(cmd.Context(), slices.Concat(a.colourOptions(), flags.binaryOptions, []string{"--"}, args))
		},
	}

	set := cmd.Flags()
	flags.registerVariables(set)
	set.Bool("input", true, "ask for variables that have no value")
	set.Int("parallelism", 0, "limit the binary's concurrent operations")
	set.Duration("lock-timeout", 0, "how long to wait for the lock")
	flags.passOn(set, "input", "parallelism", "lock-timeout")
	return cmd
}

func (a *app) runImport(ctx context.Context, args []string) error {
	if a.state != "" || a.server != "" || a.json {
		return errors.New("the binary imports into the state that `init` chose, and prints no JSON; leave out --state, --server and --json")
	}

	s, err := a.open()
	if err != nil {
		return err
	}
	if err := s.workspace.RequireInitialised(); err != nil {
		return err
	}
	binary, err := s.findBinary(ctx)
	if err != nil {
		return err
	}

	command := []string{"import"}
	if a.chdir != "" {
		command = []string{"-chdir=" + a.chdir, "import"}
	}
	return binary.HandOver(append(command, args...))
}

func (a *app) newVersion() *cobra.Command {
	type versions struct {
		Kl string `json:"kl"`
		// Binary and Path are empty if no binary is found.
		Binary string `json:"binary,omitempty"`
		Path   string `json:"binary_path,omitempty"`
	}

	return &cobra.Command{
		Use:     "version",
		Short:   "Show the versions of kl and of the binary that it would run here",
		Example: "  kl version\n  kl version -json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := a.open()
			if err != nil {
				return err
			}

			found := versions{Kl: version.String()}
			binary, err := s.findBinary(cmd.Context())
			if err != nil {
				a.Notef("note: %s", ui.OneLine(err))
			} else {
				found.Binary = binary.Version.String()
				found.Path = binary.Path
			}

			return show(a, found, nil, func() {
				a.Printf("kl %s", found.Kl)
				if found.Binary != "" {
					a.Printf("%s at %s", found.Binary, found.Path)
				}
			})
		},
	}
}

func (a *app) newForceUnlock() *cobra.Command {
	var force bool

	cmd := &cobra.Command{
		Use:     "force-unlock LOCK_ID",
		Short:   "Release a lock whose holder is gone",
		Long:    "Release a lock on the whole state whose holder is gone. `kl status` shows its ID.\nA scoped apply holds no lock, and ends by itself or with `kl applies abort`.",
		Example: "  kl force-unlock 0b9c1f0e-5c1d-4a0e-9d57-2f3a6f1c7b11",
		Args:    cobra.ExactArgs(1),
		RunE: a.onState(func(ctx context.Context, state client.State, args []string) error {
			status, err := state.Status(ctx)
			if err != nil {
				return err
			}
			if err := requireLock(status, state.Name, args[0]); err != nil {
				return err
			}

			if !force {
				if err := a.askToUnlock(ctx, state.Name, status.Lock); err != nil {
					return err
				}
			}
			return a.confirm(state.ForceUnlock(ctx, args[0]), "Unlocked %s.", state.Name)
		}),
	}

	cmd.Flags().BoolVar(&force, "force", false, "do not ask")
	return cmd
}

// requireLock returns an error unless the state's lock has the ID.
func requireLock(status api.Status, name model.StateName, id string) error {
	isApply := slices.ContainsFunc(status.Applies, func(running model.Apply) bool { return running.ID.String() == id })

	switch {
	case status.Lock != nil && status.Lock.ID == id:
		return nil
	case isApply:
		return fmt.Errorf("%s is an apply of kl, not a lock; end it with `kl applies abort %[1]s`", id)
	case status.Lock == nil:
		return fmt.Errorf("%s is not locked; `kl status` shows any apply that is running", name)
	}
	return fmt.Errorf("the lock on %s has the ID %s, not %q", name, status.Lock.ID, id)
}

func (a *app) askToUnlock(ctx context.Context, name model.StateName, lock *model.Lock) error {
	a.Notef("%s (%s) has held %s since %s. If that run is still alive, its saves will be refused.", lock.Actor, lock.Who, name, ui.Time(lock.Since))
	_, _ = fmt.Fprint(a.Err, "Release the lock? Only 'yes' will be accepted: ")

	// An answer that cannot be read is no yes.
	answer, _ := untilInterrupted(ctx, func() ([]byte, error) { return bufio.NewReader(a.In).ReadBytes('\n') })
	if strings.TrimSpace(string(answer)) != "yes" {
		return errors.New("the lock stays; -force releases it without asking")
	}
	return nil
}
