package plan

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"kld/internal/kl/engine"
)

func (r *run) runPlan(ctx context.Context, command engine.Run, extra []string) error {
	var text, diagnostics bytes.Buffer
	command.Stdout, command.Stderr = &text, &diagnostics
	// A plan writes nothing, and its apply checks that it is still fresh, so it needs no lock.
	command.Args = slices.Concat([]string{"plan", "-input=false", "-lock=false", "-detailed-exitcode", "-out=" + r.result.PlanFile}, r.Variables, r.Args, extra)
	for _, instance := range r.Replace {
		command.Args = append(command.Args, "-replace="+instance.String())
	}
	code, err := r.Binary.Run(ctx, command)
	r.result.Text, r.result.Diagnostics = r.result.ModuleDirs.Restore(text.Bytes()), r.result.ModuleDirs.Restore(diagnostics.Bytes())
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	if r.result.HasChanges = code == 2; code != 0 && code != 2 {
		return &Failure{r.result.Text, r.result.Diagnostics}
	}
	return nil
}

func (r *run) readPlan(ctx context.Context, command engine.Run) (plan *engine.Plan, err error) {
	if r.result.JSON, err = r.Binary.ShowJSON(ctx, command, r.result.PlanFile); err != nil {
		return nil, err
	}
	return engine.ParsePlan(r.result.JSON)
}
