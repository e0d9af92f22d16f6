package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"kld/internal/testkit/must"
)

// open returns a workspace with some files, in an environment that holds no TF_ variable but the given ones.
func open(t *testing.T, files map[string]string, environment ...string) *Workspace {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "TF_") {
			// Setenv is what restores it afterwards.
			t.Setenv(name, "")
			must.OK(t, os.Unsetenv(name))
		}
	}
	for _, entry := range environment {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}

	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		must.OK(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must.OK(t, os.WriteFile(path, []byte(text), 0o644))
	}
	return must.Get(Open(dir))(t)
}

// describe returns each source as NAME=TEXT or as a relative path.
func describe(w *Workspace, sources []VariableSource) []string {
	var texts []string
	for _, source := range sources {
		if source.IsFile() {
			texts = append(texts, strings.TrimPrefix(source.Path, w.Root+"/"))
		} else {
			texts = append(texts, source.Name+"="+source.Text)
		}
	}
	return texts
}

func TestVariableSourcesAreInTheBinarysOrder(t *testing.T) {
	files := map[string]string{
		"terraform.tfvars": "", "terraform.tfvars.json": "", "z.auto.tfvars": "", "a.auto.tfvars.json": "", "unnamed.tfvars": "",
	}
	w := open(t, files,
		"TF_VAR_empty=",
		"TF_VAR_a=x=y",
		`TF_CLI_ARGS=--var "all=two words"`,
		`TF_CLI_ARGS_plan=-var-file='my env/plan.tfvars'`,
		`TF_CLI_ARGS_apply=-var-file my\ env/apply.tfvars`,
	)
	automatic := []string{"a=x=y", "empty=", "terraform.tfvars", "terraform.tfvars.json", "a.auto.tfvars.json", "z.auto.tfvars"}

	plan := must.Get(w.ReadInvocation(Plan, []string{"-var=typed=1"}))(t)
	must.Equal(t, describe(w, plan.Variables), slices.Concat(automatic, []string{"my env/plan.tfvars", "all=two words", "typed=1"}))

	fromEnvironment, typed := plan.VariableOptions()
	must.Equal(t, fromEnvironment, []string{"-var-file=" + w.Abs("my env/plan.tfvars"), "-var=all=two words"})
	must.Equal(t, typed, []string{"-var=typed=1"})

	apply := must.Get(w.ReadInvocation(Apply, nil))(t)
	must.Equal(t, describe(w, apply.Variables), slices.Concat(automatic, []string{"my env/apply.tfvars", "all=two words"}))
	must.Hold(t, strings.Join(apply.Warnings, ""), "TF_CLI_ARGS_plan")
}

func TestAFileLoadedTwiceCountsAtItsLaterPosition(t *testing.T) {
	w := open(t, map[string]string{"terraform.tfvars": ""})

	invocation := must.Get(w.ReadInvocation(Plan, []string{"-var-file=a", "-var=x=1", "-var-file=./terraform.tfvars", "-var-file=a"}))(t)
	must.Equal(t, describe(w, invocation.Variables), []string{"x=1", "terraform.tfvars", "a"})
}

func TestAVariableFileIsTheOneThatTheSystemWouldOpen(t *testing.T) {
	w := open(t, map[string]string{"envs/prod/main.tf": ""})
	must.OK(t, os.Symlink("envs/prod", w.Abs("current")))

	invocation := must.Get(w.ReadInvocation(Plan, []string{"-var-file=current/../common.tfvars"}))(t)
	must.Equal(t, describe(w, invocation.Variables), []string{"envs/common.tfvars"})
}

func TestTheCommandLineOutranksTheEnvironment(t *testing.T) {
	w := open(t, nil,
		"TF_CLI_ARGS=-input=false -lock=false -lock-timeout 2m -parallelism=3",
		"TF_CLI_ARGS_plan=-out=first -detailed-exitcode -lock-timeout=1m -refresh=false",
		"TF_CLI_ARGS_apply=-auto-approve",
	)

	must.Equal(t, must.Get(w.ReadInvocation(Plan, []string{"-out=second"}))(t), &Invocation{
		Out:              "second",
		DetailedExitCode: true,
		LockTimeout:      2 * time.Minute,
		PlanOptions:      []string{"-refresh=false", "-parallelism=3"},
		ApplyOptions:     []string{"-parallelism=3"},
	})

	must.Equal(t, must.Get(w.ReadInvocation(Apply, nil))(t).AutoApprove, true)
	must.Equal(t, must.Get(w.ReadInvocation(Apply, []string{"-auto-approve=false"}))(t).AutoApprove, false)
}

func TestBadOptionsInTheEnvironment(t *testing.T) {
	for _, c := range []struct {
		command Command
		options string
		want    string
	}{
		{Plan, `-var "a=1`, "check its quotes"},
		{Plan, `-var=a=two hunter2`, "word 2 of TF_CLI_ARGS is not an option"},
		{Plan, `-var hunter2`, "NAME=VALUE"},
		{Plan, `-var-file`, "needs a value"},
		{Plan, `-var-file=`, "names no file"},
		{Plan, `-detailed-exitcode=perhaps`, "true or false"},
		{Plan, `-lock-timeout=5`, "duration"},
		{Plan, `'--destroy'`, "would change what kl plans"},
		{Plan, `-generate-config-out=new.tf`, "cannot pass on"},
		{Plan, `-auto-approve`, "move it to TF_CLI_ARGS_apply"},
		{Apply, `-target a.b`, "would change what kl plans"},
		{Apply, `-out=saved`, "move it to TF_CLI_ARGS_plan"},
	} {
		_, err := open(t, nil, "TF_CLI_ARGS="+c.options).ReadInvocation(c.command, nil)
		must.Fail(t, err, c.want)
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error quotes a value: %v", err)
		}
	}
}

func TestAValueIsNotTakenForAnOption(t *testing.T) {
	w := open(t, nil, `TF_CLI_ARGS=-var "note=do not -destroy this" -var-file -target`)

	invocation := must.Get(w.ReadInvocation(Plan, nil))(t)
	must.Equal(t, describe(w, invocation.Variables), []string{"note=do not -destroy this", "-target"})
}

func TestASavedPlanIgnoresOptionsThatSelect(t *testing.T) {
	w := open(t, nil, "TF_CLI_ARGS_apply=-destroy -target=a.b")
	must.Equal(t, must.Get(w.ReadInvocation(ApplySaved, nil))(t), &Invocation{})
}

func FuzzOptionsSurviveBeingWrittenOut(f *testing.F) {
	f.Add("-var\na=b\n--no-color\n-x=")

	f.Fuzz(func(t *testing.T, lines string) {
		options, err := parseOptions(strings.Split(lines, "\n"), "")
		if err != nil {
			return
		}

		var words []string
		for _, parsed := range options {
			words = append(words, parsed.String())
		}
		must.Equal(t, must.Get(parseOptions(words, ""))(t), options)
	})
}
