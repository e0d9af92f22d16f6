package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"kld/internal/kl/engine/providerhost"
)

// Run is one run of the binary.
type Run struct {
	// Chdir is passed as -chdir, which unlike a working directory leaves path.cwd alone.
	Chdir string
	// Command is the subcommand, such as "plan" or "workspace list".
	Command string
	// PrivateArgs come before Args. They travel in the environment, which other users cannot list.
	PrivateArgs []string
	Args        []string
	// Env is laid over the environment. An empty value removes the variable.
	Env    map[string]string
	Stdout io.Writer
	Stderr io.Writer

	// Marker, if set, is an argument that no other run has, such as the path of a private plan file. It finds the
	// binary behind a wrapper, so that the binary itself is interrupted and waited for.
	Marker string
	// Providers, unless nil, serves the binary's providers. It is interrupted together with the binary.
	Providers *providerhost.Session
}

// Run runs the binary to its end and returns its exit code. The binary gets none of the user's TF_CLI_ARGS*:
// what they hold reaches it through Args and PrivateArgs.
//
// When ctx ends the binary is interrupted exactly once, and then left to save
// its state: a second interrupt would abort that. It has a process group of
// its own, so that a terminal's Ctrl-C does not reach it as well.
func (b Binary) Run(ctx context.Context, run Run) (int, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}

	args := slices.Concat(strings.Fields(run.Command), run.Args)
	if run.Chdir != "" {
		args = slices.Insert(args, 0, "-chdir="+run.Chdir)
	}
	cmd := exec.Command(b.Path, args...)
	cmd.Stdout = run.Stdout
	cmd.Stderr = run.Stderr
	cmd.Env = run.environment()
	isolate(cmd)
	if run.Providers != nil {
		run.Providers.Attach(cmd)
	}

	if err := cmd.Start(); err != nil {
		return 0, err
	}

	mayBeWrapped := !b.Direct && run.Marker != ""
	stopWatching := context.AfterFunc(ctx, func() {
		if !mayBeWrapped || !interruptBehindWrapper(run.Marker, cmd.Process.Pid) {
			interruptGroup(cmd.Process.Pid)
		}
		if run.Providers != nil {
			run.Providers.Interrupt()
		}
	})
	defer stopWatching()

	err := cmd.Wait()
	if mayBeWrapped {
		waitBehindWrapper(run.Marker)
	}

	exit, isExit := errors.AsType[*exec.ExitError](err)
	if isExit && exit.Exited() {
		return exit.ExitCode(), nil
	}
	if err != nil {
		return 0, fmt.Errorf("%s did not finish: %w", b.Name(), err)
	}
	return 0, nil
}

func (r Run) environment() []string {
	overlay := map[string]string{
		// Providers and provisioners have no business with kl's tokens.
		"KL_TOKEN":    "",
		"KL_ID_TOKEN": "",
		"TF_CLI_ARGS": "",
		"TF_CLI_ARGS_" + strings.ReplaceAll(r.Command, " ", "_"): joinWords(r.PrivateArgs),
		// Without this, a plan ends with advice to apply a file that is about to be removed.
		"TF_IN_AUTOMATION": "1",
	}
	for name, value := range r.Env {
		overlay[name] = value
	}

	environment := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		_, replaced := overlay[name]
		return replaced
	})
	for name, value := range overlay {
		if value != "" {
			environment = append(environment, name+"="+value)
		}
	}
	return environment
}

// joinWords quotes words so that the binary splits them into the same again.
func joinWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'"'"'`) + "'"
	}
	return strings.Join(quoted, " ")
}

// ShowJSON returns the JSON form of a saved plan. The arguments of run must be the plan's -var and -var-file options:
// Terraform needs its constant variables in order to open a plan, and OpenTofu those of its encryption.
func (b Binary) ShowJSON(ctx context.Context, run Run, planFile string) ([]byte, error) {
	if !b.Version.ShowTakesVariables() {
		run.PrivateArgs = nil
		run.Args = nil
	}

	var output, diagnostics bytes.Buffer
	run.Command = "show"
	run.Args = slices.Concat(run.Args, []string{"-json", "-no-color", planFile})
	run.Stdout = &output
	run.Stderr = &diagnostics

	code, err := b.Run(ctx, run)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, err
	}

	document := planDocument(output.Bytes())
	if code != 0 || document == nil {
		return nil, fmt.Errorf("`%s show` printed no plan: %s", b.Name(), diagnostics.String())
	}
	return document, nil
}

// planDocument picks the JSON, which is one line, from the output of `show`. A warning about the CLI configuration
// may come before it, and a wrapper may print more on either side.
func planDocument(output []byte) []byte {
	start := bytes.Index(output, []byte(`{"format_version"`))
	if start < 0 {
		return nil
	}
	line, _, _ := bytes.Cut(output[start:], []byte("\n"))
	return bytes.TrimSpace(line)
}
