package cli

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"kld/internal/kl/plan"
	"kld/internal/reason"
	"kld/internal/testkit/must"
	"kld/internal/ui"
	"kld/pkg/model"
)

// parseScope parses a command line as plan and apply do.
func parseScope(t *testing.T, args ...string) (*scopeFlags, plan.Options) {
	var flags scopeFlags
	cmd := &cobra.Command{}
	flags.register(&app{}, cmd)

	must.OK(t, cmd.ParseFlags(withDoubleDashes(cmd, args)))
	return &flags, must.Get(flags.planOptions(cmd.Flags().Args()))(t)
}

func TestWhatToPlan(t *testing.T) {
	_, options := parseScope(t, "-f", "a.tf", "b,c.tf", "-target=module.m", "--replace", `a.b["k"]`, "-fail-on", "new-state,lock-file", "--fail-on=dependents")

	must.Equal(t, options.Files, []string{"a.tf", "b,c.tf"})
	must.Equal(t, fmt.Sprint(options.Targets, options.Replace), `[module.m] [a.b["k"]]`)
	must.Equal(t, options.FailOn, []reason.Code{reason.NewState, reason.LockFile, reason.Dependents})
}

func TestTheBinarysOptionsKeepTheirOrder(t *testing.T) {
	flags, _ := parseScope(t, "--full", "-var", "a=-destroy", "--var-file=x,y", "-var=a=2", "-refresh=false", "-parallelism", "3",
		"-compact-warnings", "-lock-timeout=90s", "-input=false")

	must.Equal(t, flags.binaryOptions, []string{
		"-var=a=-destroy", "-var-file=x,y", "-var=a=2", "-refresh=false", "-parallelism=3", "-compact-warnings", "-lock-timeout=1m30s",
	})
}

func TestADefaultThatIsNotTypedLeavesTheEnvironmentItsSay(t *testing.T) {
	flags, _ := parseScope(t, "--full")
	must.Equal(t, flags.binaryOptions, nil)
}

func TestBadCommandLinesAreRefusedBeforeAnythingIsRead(t *testing.T) {
	for line, want := range map[string]string{
		"plan a.tf":                         "select a file with -f",
		"plan --file=":                      "empty -f",
		"plan --changed-since=":             "empty --changed-since",
		"plan --target a":                   `"a"`,
		"plan -destroy -replace a.b":        "exclude each other",
		"plan --full --fail-on new_state":   "no reason code",
		"plan --full -parallelism=many":     "parallelism",
		"apply saved --target a.b":          "has its scope already",
		"apply saved -destroy":              "has its scope already",
		"apply saved --fail-on typo":        "no reason code",
		"apply one two":                     "select a file with -f",
		"apply -f a.tf -out saved":          "has no flag -out",
		"apply -f a.tf -lock-timeout=never": "lock-timeout",
	} {
		var said bytes.Buffer
		args := append(strings.Fields(line), "--chdir", "missing")

		must.Equal(t, Main(args, ui.Streams{Out: &said, Err: &said}), exitFailed)
		must.Hold(t, said.String(), want)
	}
}

func TestOnlyYesApproves(t *testing.T) {
	for answer, approves := range map[string]bool{"yes\n": true, " yes \r\n": true, "y\n": false, "YES\n": false, "": false} {
		var said bytes.Buffer
		a := &app{Streams: ui.Streams{In: strings.NewReader(answer), Err: &said}}

		err := a.askApproval(t.Context(), model.StateName{Environment: "prod", Name: "app"})
		must.Equal(t, err == nil, approves)
		must.Hold(t, said.String(), "Apply this plan to prod/app?")
	}
}
