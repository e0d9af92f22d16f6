package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kld/internal/privatefile"
	"kld/internal/ui"
)

func newBackup(db *database, streams ui.Streams) *cobra.Command {
	return &cobra.Command{
		Use:     "backup FILE",
		Short:   "Write the private PostgreSQL to a file",
		Long:    "Write a consistent copy of the private PostgreSQL to a file, while kld runs or not. The file holds every secret of every state.",
		Example: "  kld backup kld-$(date +%F).dump",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := db.backUp(cmd.Context(), args[0]); err != nil {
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
			if err := db.restore(cmd.Context(), args[0]); err != nil {
				return err
			}

			streams.Notef("Restored into %s. `kld check` verifies it.", db.dataDir)
			return nil
		},
	}
}

func (d *database) backUp(ctx context.Context, path string) error {
	return privatefile.Write(path, func(out io.Writer) error {
		return d.runTool(ctx, tool{
			program: "pg_dump",
			args:    []string{"--format=custom", "--schema=kld", "--schema=kld_views"},
			stdout:  out,
		})
	})
}

func (d *database) restore(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()

	err = d.runTool(ctx, tool{
		program:       "pg_restore",
		args:          []string{"--single-transaction"},
		stdin:         file,
		createCluster: true,
	})
	if err != nil && strings.Contains(err.Error(), "already exists") {
		return fmt.Errorf("%s holds a database already, and nothing was changed; restore into an empty --data-dir", d.dataDir)
	}
	return err
}

// tool is one run of pg_dump or pg_restore.
type tool struct {
	program string
	args    []string
	stdin   io.Reader
	stdout  io.Writer
	// createCluster allows a data directory that holds no database yet.
	createCluster bool
}

// runTool runs a tool against the private PostgreSQL.
func (d *database) runTool(ctx context.Context, t tool) error {
	if d.url != "" {
		return errors.New("this command serves the private PostgreSQL; for your own, use its backups, or pg_dump and pg_restore on the schemas kld and kld_views")
	}

	cluster, err := d.cluster(t.createCluster)
	if err != nil {
		return err
	}
	defer cluster.Close()

	args := slices.Concat(t.args, []string{"--no-owner", "--no-privileges", "--dbname", cluster.URL()})

	var stderr strings.Builder
	process := exec.CommandContext(ctx, cluster.Path(t.program), args...)
	process.Stdin = t.stdin
	process.Stdout = t.stdout
	process.Stderr = &stderr

	if err := process.Run(); err != nil {
		return fmt.Errorf("%s: %w: %s", t.program, err, stderr.String())
	}
	return nil
}
