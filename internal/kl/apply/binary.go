package apply

import (
	"context"
	"maps"
	"net/http"
	"os"
	"slices"
	"time"

	"kld/internal/kl/engine"
	"kld/internal/kl/engine/scratch"
	"kld/internal/kl/plan/planfile"
	"kld/pkg/model"
)

// preparedRun is the binary's `apply`, ready to start. Its directory holds the token.
type preparedRun struct {
	dir scratch.Dir
	run engine.Run
}

// prepare writes the files for the binary. secret is the token of a scoped apply. An empty plan needs nothing.
func (a Applier) prepare(ctx context.Context, saved planfile.Saved, secret string, lockTimeout time.Duration) (_ preparedRun, err error) {
	if saved.Empty {
		return preparedRun{}, nil
	}

	dir, err := scratch.New()
	if err != nil {
		return preparedRun{}, err
	}
	defer func() {
		if err != nil {
			dir.Remove()
		}
	}()

	planFile := dir.Join("plan")
	run := engine.Run{Chdir: a.Workspace.Chdir, Command: "apply", Marker: planFile, Env: map[string]string{}}
	if saved.LendsTokenFor == a.State.Server {
		run.Env = a.State.RemoteStateLogin()
	}

	plan := saved.Plan
	backend := a.backend(saved.Claim, secret)
	if engine.Encrypted(plan) {
		maps.Copy(run.Env, backend.Environment())
	} else {
		plan, err = engine.WithBackend(plan, backend)
		if err != nil {
			return preparedRun{}, err
		}
	}
	if err := os.WriteFile(planFile, plan, 0o600); err != nil {
		return preparedRun{}, err
	}

	var typed []string
	if saved.NeedsVariablesAgain() && a.Binary.Version.ApplyTakesVariables() {
		run.PrivateArgs, typed = a.Invocation.VariableOptions()
	}

	// The plan's own values outrank the environment and the files, which may have changed since. What the user has
	// typed outranks them in turn, so that the binary refuses a value that contradicts the plan.
	planned, err := a.plannedVariables(ctx, saved, dir)
	if err != nil {
		return preparedRun{}, err
	}

	own := []string{"-input=false", "-lock=true", "-lock-timeout=" + lockTimeout.String(), planFile}
	run.Args = slices.Concat(planned, typed, a.Invocation.ApplyOptions, own)
	return preparedRun{dir: dir, run: run}, nil
}

// plannedVariables returns the option that gives a binary the values of its plan again, if it needs that.
func (a Applier) plannedVariables(ctx context.Context, saved planfile.Saved, dir scratch.Dir) ([]string, error) {
	if !a.Binary.Version.ApplyRereadsVariables() {
		return nil, nil
	}

	values := saved.Variables
	if values == nil {
		fromEnvironment, typed := a.Invocation.VariableOptions()
		show := engine.Run{Chdir: a.Workspace.Chdir, PrivateArgs: fromEnvironment, Args: typed}

		document, err := a.Binary.ShowJSON(ctx, show, dir.Join("plan"))
		if err != nil {
			return nil, err
		}
		values = engine.VariableValues(document)
	}

	file := dir.Join("planned.tfvars.json")
	return []string{"-var-file=" + file}, os.WriteFile(file, values, 0o600)
}

// backend returns where the binary saves: the slice of a scoped apply with its own token, or else the trunk.
func (a Applier) backend(claim model.Claim, secret string) engine.Backend {
	id := claim.ID.String()
	backend := engine.Backend{
		Address:      a.State.URL("applies", id, "state"),
		LockAddress:  a.State.URL("applies", id, "lock"),
		UpdateMethod: http.MethodPost,
		LockMethod:   http.MethodPost,
		UnlockMethod: http.MethodDelete,

		Username: "kl",
		Password: secret,
		Headers:  a.State.Headers,

		CACert:     a.State.CACert,
		ClientCert: a.State.ClientCert,
		ClientKey:  a.State.ClientKey,
		SkipVerify: a.State.SkipVerify,
	}
	if claim.Mode == model.Full {
		backend.Address = a.State.URL() + "?apply=" + id
		backend.LockAddress = a.State.URL("lock")
		backend.Password = a.State.Token
	}
	backend.UnlockAddress = backend.LockAddress

	// It keeps trying for about two minutes, so that an apply outlives a restart of kld.
	if os.Getenv("TF_HTTP_RETRY_MAX") == "" {
		backend.RetryMax = 40
	}
	if os.Getenv("TF_HTTP_RETRY_WAIT_MAX") == "" {
		backend.RetryWaitMaxSeconds = 3
	}
	return backend
}

// runBinary returns ErrFailed if the binary has reported a failure.
func (a Applier) runBinary(ctx context.Context, prepared preparedRun, manifest planfile.Manifest) error {
	diagnostics, err := startRelay(prepared.dir.Join("stderr"), a.Streams.Err, manifest.ModuleDirs)
	if err != nil {
		return err
	}

	run := prepared.run
	run.Stdout = a.Output
	run.Stderr = diagnostics.file
	relays := []*relay{diagnostics}

	// A wrapper may hide a failure, and put the errors on standard output.
	wrapped := !a.Binary.Direct
	_, inheritable := a.Output.(*os.File)
	if wrapped || !inheritable {
		output, err := startRelay(prepared.dir.Join("stdout"), a.Output, manifest.ModuleDirs)
		if err != nil {
			diagnostics.close()
			return err
		}
		run.Stdout = output.file
		relays = []*relay{output, diagnostics}
	}

	stopNotice := context.AfterFunc(ctx, func() {
		a.Streams.Notef("Waiting for %s to stop and save what it has done.", a.Binary.Version.Product)
	})
	defer stopNotice()

	run.Providers = a.startProviders(ctx, manifest.Hosting, diagnostics.file)
	code, err := a.Binary.Run(ctx, run)
	if run.Providers != nil {
		endProviders(run.Providers, code != 0 || wrapped, diagnostics.file)
	}

	var said verdict
	for _, stream := range relays {
		said = said.and(stream.close())
	}
	if err != nil {
		return err
	}

	hiddenFailure := wrapped && (said.failed(ctx.Err() != nil) || a.leftErroredState(manifest.Claim))
	if code != 0 || hiddenFailure {
		return ErrFailed
	}
	return nil
}
