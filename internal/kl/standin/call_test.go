package standin

import (
	"os"
	"strings"
	"testing"

	"kld/internal/kl/plan/planfile"
	"kld/internal/testkit/must"
)

func inDirectoryWithPlan(t testing.TB) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"TF_CLI_ARGS", "TF_CLI_ARGS_plan", "TF_CLI_ARGS_apply", "TF_INPUT"} {
		t.Setenv(name, "")
	}

	must.OK(t, os.Mkdir("sub", 0o700))
	must.OK(t, os.WriteFile("prod.tfvars", nil, 0o600))
	must.OK(t, planfile.Write("sub/kl.tfplan", planfile.Saved{}))
}

func TestWhatIsKept(t *testing.T) {
	inDirectoryWithPlan(t)

	for line, want := range map[string]Kind{
		"plan": Plan,
		"plan -input=false -refresh -out x -var-file prod.tfvars": Plan,
		"plan --var a=-target -lock=false -json":                  Plan,
		"apply -auto-approve -json -replace=a.b[0]":               Apply,
		"-chdir=sub apply -no-color kl.tfplan":                    ApplySaved,
		"apply -lock=false -- sub/kl.tfplan":                      ApplySaved,
		"show -json sub/kl.tfplan":                                ShowSaved,
		"show -plan=sub/kl.tfplan":                                ShowSaved,

		"":                             HandOver,
		"init":                         HandOver,
		"destroy":                      HandOver,
		"show":                         HandOver,
		"plan -help":                   HandOver,
		"plan -target a.b":             HandOver,
		"plan -destroy":                HandOver,
		"plan -refresh-only":           HandOver,
		"plan -of-a-later-version":     HandOver,
		"plan -auto-approve":           HandOver,
		"plan -replace=module.m":       HandOver,
		"plan -var":                    HandOver,
		"plan -var-file=" + os.DevNull: HandOver,
		"plan sub/kl.tfplan":           HandOver,
		"apply -json":                  HandOver,
		"apply -lock=false":            HandOver,
		"apply prod.tfvars":            HandOver,
		"apply sub/kl.tfplan -json":    HandOver,
	} {
		if got := Parse(strings.Fields(line)).Kind; got != want {
			t.Errorf("%q: got kind %d, want %d", line, got, want)
		}
	}
}

func TestOptionsInTheEnvironmentCount(t *testing.T) {
	inDirectoryWithPlan(t)
	t.Setenv("TF_CLI_ARGS_plan", "-target=a.b")
	t.Setenv("TF_CLI_ARGS_apply", "-input=false -no-color")

	must.Equal(t, Parse([]string{"plan"}).Obstacle, "-target")
	must.Equal(t, Parse([]string{"apply", "-var", "a=1"}), Call{Kind: Apply, Options: []string{"-var=a=1"}, NoColor: true})
}

func TestViewOptionsMayFollowThePlan(t *testing.T) {
	inDirectoryWithPlan(t)

	got := Parse(strings.Fields("apply -input=false sub/kl.tfplan -no-color -consolidate-warnings=false"))
	must.Equal(t, got, Call{
		Kind:     ApplySaved,
		PlanFile: "sub/kl.tfplan",
		Options:  []string{"-input=false", "-no-color", "-consolidate-warnings=false"},
		NoColor:  true,
	})
}

func TestTheNameChoosesTheBinary(t *testing.T) {
	for name, want := range map[string]string{"/bin/kl": "plan", "kl-next": "plan", "/bin/kl-tofu": "tofu plan", "terraform.exe": "terraform plan"} {
		must.Equal(t, strings.Join(Arguments([]string{name, "plan"}), " "), want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("-chdir=x plan -var a=1 -out")
	f.Add("apply -- -")
	f.Fuzz(func(t *testing.T, line string) {
		call := Parse(strings.Split(line, " "))
		for _, option := range call.Options {
			if (call.Kind == Plan || call.Kind == Apply) && strings.HasPrefix(option, "-target") {
				t.Errorf("%q is kept with %s", line, option)
			}
		}
	})
}
