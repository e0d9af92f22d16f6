package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"kld/internal/privatefile"
	"kld/internal/ui"
)

// runTool runs pg_dump or pg_restore against the private PostgreSQL.
func (d *database) runTool(ctx context.Context, create bool, connect func(*exec.Cmd), program string, args ...string) error {
	if d.url != "" {
		return errors.New("this command serves the private PostgreSQL; for your own, use its backups, or pg_dump and pg_restore on the schemas kld and kld_views")
	}
	cluster, err := d.cluster(create)
	if err != nil {
		return err
	}
	defer cluster.Close()
	var said strings.Builder
	tool := exec.CommandContext(ctx, cluster.Path(program), append(args, "--no-owner", "--no-privileges", "--dbname", cluster.URL())...)
	tool.Stderr = &said
	connect(tool)
	if err := tool.Run(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, said.String())
	}
	return nil
}

func newBackup(db *database, streams ui.Streams) *cobra.Command {
	return &cobra.Command{
		Use:     "backup FILE",
		Short:   "Write the private PostgreSQL to a file",
		Long:    "Write a consistent copy of the private PostgreSQL to a file, while kld runs or not. The file holds every secret of every state.",
		Example: "  kld backup kld-$(date +%F).dump",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := privatefile.Write(args[0], func(out io.Writer) error {
				return db.runTool(cmd.Context(), false, func(tool *exec.Cmd) { tool.Stdout = out }, "pg_dump", "--format=custom", "--schema=kld", "--schema=kld_views")
			}); err != nil {
				return err
			}
			streams.Notef("Wrote %s.", args[0])
			return nil
		},
	}
}

func newRestore(db *database, streams ui.Streams) *cobra.Command {
	return &cobra.Command{
		Use:     "restore FILE",
		Short:   "Fill an empty data directory from a backup",
		Example: "  kld restore kld-2026-01-02.dump --data-dir /var/lib/kld-restored",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer func() { _ = file.Close() }()
			err = db.runTool(cmd.Context(), true, func(tool *exec.Cmd) { tool.Stdin = file }, "pg_restore", "--single-transaction")
			if err != nil && strings.Contains(err.Error(), "already exists") {
				return fmt.Errorf("%s holds a database already, and nothing was changed; restore into an empty --data-dir", db.dataDir)
			} else if err != nil {
				return err
			}
			streams.Notef("Restored into %s. `kld check` verifies it.", db.dataDir)
			return nil
		},
	}
}
