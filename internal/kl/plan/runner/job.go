package runner

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"kld/internal/kl/engine"
	"kld/internal/kl/engine/providerhost"
	"kld/internal/kl/engine/scratch"
	"kld/internal/kl/plan/planfile"
	"kld/internal/kl/workspace"
)

// job is how one plan differs from another.
type job struct {
	chdir      string
	dataDir    workspace.DataDirView
	env        map[string]string
	args       []string
	moduleDirs planfile.ModuleDirs
	textOnly   bool
	// varFiles maps variable files to those that stand in for them.
	varFiles map[string]string
	// reach is what a slice reads through the mirror. It is nil for the trunk.
	reach *scratch.Reach
	// providers is nil for the plain way.
	providers *providerhost.Session
}

// plan runs `plan` and then `show`.
func (r *Runner) plan(ctx context.Context, work job) (*Outcome, error) {
	outcome, err := r.runPlan(ctx, work)

	failure, failed := errors.AsType[*Failure](err)
	if failed && failure.blamesBackend() && r.backendIsUnchanged(ctx, work) {
		outcome, err = r.runPlan(ctx, work)
	}
	if err != nil || work.textOnly {
		return outcome, err
	}

	outcome.JSON, err = r.setup.Binary.ShowJSON(ctx, r.command(work), outcome.PlanFile)
	if err != nil && work.providers != nil {
		return nil, hostTrouble{cause: err}
	}
	if err != nil {
		return nil, err
	}
	outcome.Plan, err = engine.ParsePlan(outcome.JSON)
	if err != nil {
		return nil, err
	}

	if outcome.Plan.Errored {
		return nil, &Failure{Text: outcome.Text, Diagnostics: outcome.Diagnostics}
	}
	outcome.HasChanges = outcome.Plan.HasChanges(slices.Contains(work.args, "-refresh-only"))
	return outcome, nil
}

// command returns what every run for a job has in common: the directories and the variables.
func (r *Runner) command(work job) engine.Run {
	env := map[string]string{"TF_DATA_DIR": r.dataDir()}
	maps.Copy(env, r.setup.Env)
	maps.Copy(env, work.env)

	fromEnvironment, typed := r.setup.Invocation.WithVarFiles(work.varFiles).VariableOptions()
	return engine.Run{Chdir: work.chdir, Env: env, PrivateArgs: fromEnvironment, Args: typed, Providers: work.providers}
}

func (r *Runner) dataDir() string { return r.dir.Join("data") }

func (r *Runner) runPlan(ctx context.Context, work job) (*Outcome, error) {
	if err := r.setup.Workspace.PrivateDataDir(r.dataDir(), work.dataDir); err != nil {
		return nil, err
	}

	// If a wrapper hid a failure, the plan of an earlier round would pass for this one's.
	planFile := r.dir.Join("plan")
	if err := os.Remove(planFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}

	// A plan writes nothing, and its apply checks that it is still fresh, so it needs no lock.
	own := []string{"-input=false", "-lock=false", "-out=" + planFile}

	var text, diagnostics bytes.Buffer
	run := r.command(work)
	run.Command = "plan"
	run.Args = slices.Concat(run.Args, r.setup.Invocation.PlanOptions, own, work.args)
	run.Stdout = &text
	run.Stderr = &diagnostics

	code, err := r.setup.Binary.Run(ctx, run)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, err
	}

	// A wrapper may add -detailed-exitcode of its own accord.
	exitedWell := code == 0 || code == 2 && !r.setup.Binary.Direct
	_, missing := os.Stat(planFile)

	if work.providers != nil {
		failed := !exitedWell || missing != nil
		said := diagnostics.String()

		// A wrapper may also hide a failure, and put the errors on standard output.
		if !r.setup.Binary.Direct {
			said += text.String()
			failed = failed || strings.Contains(said, "Error: ")
		}

		// With -json, the errors are part of the stream.
		if r.setup.Binary.Direct && slices.Contains(r.setup.Invocation.PlanOptions, "-json") {
			said += text.String()
		}

		report := work.providers.Detach(failed, said)
		if report.Trouble != "" {
			return nil, hostTrouble{cause: errors.New(report.Trouble)}
		}
		diagnostics.WriteString(report.Output)
	}

	outcome := &Outcome{
		Text:        work.moduleDirs.Restore(text.Bytes()),
		Diagnostics: work.moduleDirs.Restore(diagnostics.Bytes()),
		PlanFile:    planFile,
	}

	if exitedWell && missing != nil && len(outcome.Text)+len(outcome.Diagnostics) == 0 {
		return nil, errors.New(r.setup.Binary.Name() + " reported no error, but saved no plan; if it is a wrapper, it must pass on its arguments and see kl's temporary directory")
	}
	if !exitedWell || missing != nil {
		return nil, &Failure{Text: outcome.Text, Diagnostics: outcome.Diagnostics}
	}
	return outcome, nil
}

// blamesBackend looks in both streams, since a wrapper may merge them.
func (f *Failure) blamesBackend() bool {
	return bytes.Contains(slices.Concat(f.Text, f.Diagnostics), []byte("Backend "))
}

// backendIsUnchanged gets a second opinion on a backend block that the binary has refused.
//
// A plain run accepts a block whose hash has changed if its values are still the recorded ones, as after a switch of
// binary or when a -backend-config has moved into the block. Against kl's private record that comparison always fails,
// so the binary makes it here on a copy of the real one. If it then notes a new hash, kl plans with that.
func (r *Runner) backendIsUnchanged(ctx context.Context, work job) bool {
	view := workspace.DataDirView{Modules: work.dataDir.Modules}
	if err := r.setup.Workspace.PrivateDataDir(r.dataDir(), view); err != nil {
		return false
	}

	// This command loads the backend, and then stops without a request: the HTTP backend has no workspaces.
	run := r.command(work)
	run.Command = "workspace list"
	if !r.setup.Binary.Version.ShowTakesVariables() {
		run.PrivateArgs = nil
		run.Args = nil
	}
	if _, err := r.setup.Binary.Run(ctx, run); err != nil {
		return false
	}

	changed, err := r.setup.Workspace.AdoptBackendHash(r.dataDir())
	return err == nil && changed
}
