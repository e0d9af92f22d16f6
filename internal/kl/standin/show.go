package standin

import (
	"bytes"
	"context"
	"os"
	"slices"
	"strings"

	"kld/internal/kl/engine"
	"kld/internal/kl/engine/scratch"
	"kld/internal/kl/plan/planfile"
	"kld/internal/ui"
)

// Show has the binary show its own plan from within a saved plan of kl, and returns the exit code.
func (c Call) Show(ctx context.Context, binary engine.Binary, streams ui.Streams) (int, error) {
	saved, err := planfile.Read(c.Path(c.PlanFile))
	if err != nil {
		return 0, err
	}

	// `kl plan` does not run the binary when nothing differs from the record.
	if len(saved.Plan) == 0 {
		shown := saved.Report.Text
		if slices.Contains(c.Options, "-json") {
			shown = append(saved.Report.JSON, '\n')
		}
		_, err := streams.Out.Write(shown)
		return 0, err
	}

	dir, err := scratch.New()
	if err != nil {
		return 0, err
	}
	defer dir.Remove()

	inner := dir.Join("plan")
	if err := os.WriteFile(inner, saved.Plan, 0o600); err != nil {
		return 0, err
	}

	args := slices.Clone(c.Options)
	args[c.PlanArgument] = strings.TrimSuffix(args[c.PlanArgument], c.PlanFile) + inner

	var diagnostics bytes.Buffer
	code, err := binary.Run(ctx, engine.Run{
		Chdir:   c.Chdir,
		Command: "show",
		Args:    args,
		// A Run hides these by default, and here nothing else has read them.
		Env:    map[string]string{"TF_CLI_ARGS": os.Getenv("TF_CLI_ARGS"), "TF_CLI_ARGS_show": os.Getenv("TF_CLI_ARGS_show")},
		Stdout: streams.Out,
		Stderr: &diagnostics,
	})
	_, _ = streams.Err.Write(saved.ModuleDirs.Restore(diagnostics.Bytes()))
	return code, err
}
