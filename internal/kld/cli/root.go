// Package cli is the command tree of kld.
//
// `kld serve` wires the daemon together. The other commands are for whoever runs the server:
// they work on the database directly, and need neither a running daemon nor a token.
// The database is the user's own, named by --database-url, or else the private PostgreSQL
// that kld runs in its data directory.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"kld/internal/ui"
	"kld/internal/version"
	"kld/pkg/model"
)

// Main runs kld and returns its exit code.
func Main(args []string, streams ui.Streams) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	// The first signal starts an orderly shutdown. Ceasing to listen then lets a second one end the process at once.
	context.AfterFunc(ctx, stop)

	root := newRoot(streams)
	root.SetArgs(args)

	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}

	// A cause is kept from clients, but whoever runs kld itself may see it.
	known, ok := errors.AsType[*model.Error](err)
	if ok && known.Cause != nil {
		err = fmt.Errorf("%w: %w", err, known.Cause)
	}

	streams.Notef("kld: %s", ui.OneLine(err))
	return 1
}

func newRoot(streams ui.Streams) *cobra.Command {
	root := &cobra.Command{
		Use:   "kld",
		Short: "A Terraform and OpenTofu state backend on PostgreSQL",
		Long: "kld stores Terraform and OpenTofu states as rows in PostgreSQL, and serves slices of them to kl.\n\n" +
			"Every flag but --apply and --write has a variable: --database-url is KLD_DATABASE_URL.",
		Example:       "  kld serve\n  KLD_DATABASE_URL=postgres://kld@db/kld kld check",
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			return flagsFromEnvironment(cmd.Flags())
		},
	}
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)

	db := &database{}
	flags := root.PersistentFlags()
	flags.StringVar(&db.url, "database-url", "", "PostgreSQL to use; without one, kld runs its own in the data directory")
	flags.StringVar(&db.dataDir, "data-dir", defaultDataDir(), "directory for the private PostgreSQL and the operator token")

	root.AddCommand(
		newServe(db, streams),
		newSQL(db, streams),
		newCheck(db, streams),
		newPrune(db, streams),
		newPurge(db, streams),
		newBackup(db, streams),
		newRestore(db, streams),
	)
	return root
}

// flagsFromEnvironment gives each flag that was not typed the value of its KLD_ variable.
func flagsFromEnvironment(flags *pflag.FlagSet) error {
	var failure error

	flags.VisitAll(func(flag *pflag.Flag) {
		// Consent to destroy something must be typed each time.
		if flag.Changed || flag.Name == "apply" || flag.Name == "write" {
			return
		}

		variable := "KLD_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := os.Getenv(variable)
		if value == "" {
			return
		}

		if err := flag.Value.Set(value); err != nil {
			failure = fmt.Errorf("%s: %w", variable, err)
		}
	})

	return failure
}

func defaultDataDir() string {
	if dir := os.Getenv("XDG_DATA_HOME"); dir != "" {
		return filepath.Join(dir, "kld")
	}

	home, err := os.UserHomeDir()
	if err != nil {
		return "/var/lib/kld"
	}
	return filepath.Join(home, ".local", "share", "kld")
}
