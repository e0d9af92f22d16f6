// Package cli is the command tree of kld.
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
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	root := newRoot(streams)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if known, ok := errors.AsType[*model.Error](err); ok && known.Cause != nil {
		err = fmt.Errorf("%w: %w", err, known.Cause)
	}
	streams.Notef("kld: %s", ui.OneLine(err))
	return 1
}

func newRoot(streams ui.Streams) *cobra.Command {
	var db database
	root := &cobra.Command{
		Use:   "kld",
		Short: "A Terraform and OpenTofu state backend on PostgreSQL",
		Long: "kld stores Terraform and OpenTofu states as rows in PostgreSQL, and serves slices of them to kl.\n\n" +
			"Every flag but --apply and --write has a variable: --database-url is KLD_DATABASE_URL.",
		Example:           "  kld serve\n  KLD_DATABASE_URL=postgres://kld@db/kld kld check",
		Version:           version.String(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return flagsFromEnvironment(cmd.Flags()) },
	}
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)
	root.PersistentFlags().StringVar(&db.url, "database-url", "", "PostgreSQL to use; without one, kld runs its own in the data directory")
	root.PersistentFlags().StringVar(&db.dataDir, "data-dir", defaultDataDir(), "directory for the private PostgreSQL and the operator token")
	root.AddCommand(newServe(&db, streams), newSQL(&db, streams), newCheck(&db, streams), newPrune(&db, streams), newPurge(&db, streams),
		newBackup(&db, streams), newRestore(&db, streams))
	return root
}

func flagsFromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "KLD_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		// Consent to destroy something must be typed each time.
		consent := flag.Name == "apply" || flag.Name == "write"
		if value := os.Getenv(name); value != "" && !flag.Changed && !consent {
			if problem := flag.Value.Set(value); problem != nil {
				err = fmt.Errorf("%s: %w", name, problem)
			}
		}
	})
	return err
}

func defaultDataDir() string {
	if dir := os.Getenv("XDG_DATA_HOME"); dir != "" {
		return filepath.Join(dir, "kld")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".local", "share", "kld")
	}
	return "/var/lib/kld"
}
