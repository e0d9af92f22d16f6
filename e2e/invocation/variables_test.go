package invocation

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kld/internal/testkit/must"
)

var sized = `variable "size" { default = "default" }` + "\n" + block("app", "var.size")

func TestASavedPlanKeepsItsValues(t *testing.T) {
	withBoth(t, func(_ *testing.T, s *site) {
		s.write("variables.tf", `
variable "a" {}
variable "b" {}
variable "late" { default = ["${"$"}{literal}"] }
variable "unset" { default = "default" }
variable "typed" { type = map(list(number)) }
variable "secret" { sensitive = true }`)
		s.write("a.tf", block("a", "[var.a, var.late, var.unset, var.typed]"))
		s.write("b.tf", block("b", "var.b"))
		s.setenv("TF_VAR_secret=one")
		s.iac("init")
		s.write("terraform.tfvars", "a = 1\nb = 1\nunset = null\ntyped = {}")
		s.iac("apply", "-auto-approve")

		const typed = `-var=typed={ k = ["1", 0.1, 123456789012345678901234567890] }`
		s.write("terraform.tfvars", "a = 2\nb = 1\nunset = null\ntyped = {}")
		s.kl("plan", "-f", "a.tf", typed, "--out", "a.plan")
		s.write("terraform.tfvars", "a = 1\nb = 2\nunset = null\ntyped = {}")
		s.kl("plan", "-f", "b.tf", "--out", "b.plan")

		s.write("late.auto.tfvars", `late = "late"`)
		s.setenv("TF_VAR_secret=two", "TF_CLI_ARGS_apply=-var=b=3")
		must.Hold(s.t, s.exits(1, "apply", "a.plan", "-var=a=3"), "holds its variables already")
		s.kl("apply", "a.plan", typed)
		s.kl("apply", "b.plan")

		s.requireInput("a", `[2,["${literal}"],null,{"k":[1,0.1,123456789012345678901234567890]}]`)
		s.requireInput("b", "2")
	})
}

func TestOptionsInTheEnvironment(t *testing.T) {
	withBoth(t, func(t *testing.T, s *site) {
		s.write("a.tf", sized)
		s.write("my env/prod.tfvars", `size = "prod"`)
		s.iac("init")

		s.setenv(`TF_CLI_ARGS=-input=false`, `TF_CLI_ARGS_show=-broken`, `TF_CLI_ARGS_version=-broken`)
		s.setenv(`TF_CLI_ARGS_plan=-var "size=it's \"planned\"" -out 'my plan' -detailed-exitcode`)
		s.setenv(`TF_CLI_ARGS_apply=-var-file="my env/prod.tfvars" -auto-approve -parallelism 2`)

		s.exits(2, "plan", "-f", "a.tf")
		s.kl("apply", "my plan")
		s.requireInput("app", `"it's \"planned\""`)

		must.Hold(t, s.kl("apply", "-f", "a.tf"), "TF_CLI_ARGS_plan sets variables")
		s.requireInput("app", `"prod"`)

		s.setenv("TF_CLI_ARGS=-var=size=all")
		s.kl("apply", "--full")
		s.requireInput("app", `"all"`)
	})
}

func TestEphemeralVariablesAreGivenAgain(t *testing.T) {
	withBoth(t, func(t *testing.T, s *site) {
		s.write("a.tf", `
variable "size" {}
variable "secret" {
  ephemeral = true
  default   = "default"
}
resource "terraform_data" "app" {
  input = var.size
  provisioner "local-exec" { command = "echo ${var.secret} > seen" }
}`)
		s.write("terraform.tfvars", `size = "file"`)
		s.iac("init")

		s.kl("plan", "-f", "a.tf", "-var=size=typed", "-var=secret=for-the-plan", "--out", "saved")
		s.requireNotSaved("for-the-plan")
		s.setenv("TF_CLI_ARGS_apply=-var=secret=for-the-apply")
		s.kl("apply", "saved")

		s.requireInput("app", `"typed"`)
		must.Equal(t, string(must.Get(os.ReadFile(filepath.Join(s.Dir, "seen")))(t)), "for-the-apply\n")
	})
}

func TestAVariableFileThatIsAPipe(t *testing.T) {
	t.Parallel()
	s := newSite(t, "tofu")
	s.write("a.tf", sized)
	s.iac("init")

	cmd := s.Command(s.Kl, "apply", "-f", "a.tf", "-var-file=/dev/stdin", "-auto-approve").Cmd(t.Context())
	cmd.Stdin = strings.NewReader(`size = "piped"`)
	must.OK(t, cmd.Run())
	s.requireInput("app", `"piped"`)
}

func TestConstantVariablesReachShow(t *testing.T) {
	t.Parallel()
	s := newSite(t, "terraform")
	s.write("main.tf", "variable \"dir\" {\n  type = string\n  const = true\n}\nmodule \"m\" { source = \"./${var.dir}\" }\n")
	s.write("v1/main.tf", block("a", "1"))
	s.iac("init", "-var=dir=v1")

	s.kl("plan", "-f", "v1", "-var=dir=v1", "--out", "saved")
	s.kl("apply", "saved", "-var=dir=v1")

	s.write("v1/main.tf", block("a", "2"))
	s.setenv("TF_CLI_ARGS_apply=-var=dir=v1")
	s.kl("apply", "--full", "-auto-approve")
	s.requireInput("a", "2")
}

func TestEncryptionVariables(t *testing.T) {
	for name, config := range map[string]string{
		"state and plan": encryption,
		"state alone":    strings.Replace(encryption, "plan { method = method.aes_gcm.m }", "", 1),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const given = "-var=passphrase=" + passphrase
			s := newSite(t, "tofu")
			s.write("encryption.tf", config)
			s.write("a.tf", sized)
			s.write("terraform.tfvars", `size = "planned"`)
			s.iac("init", given)

			s.kl("plan", "-f", "a.tf", given, "--out", "saved")
			if config == encryption {
				s.requireNotSaved(passphrase)
			}
			s.write("terraform.tfvars", `size = "later"`)
			s.kl("apply", "saved", given)

			must.Hold(t, string(s.pull()), "encrypted_data")
			s.iac("plan", "-detailed-exitcode", given, "-var=size=planned")
		})
	}
}

func TestTheBinaryThatInitialisedIsChosen(t *testing.T) {
	withBoth(t, func(t *testing.T, s *site) {
		s.write("app.tf", block("app", `"terraform"`))
		s.write("app.tofu", block("app", `"tofu"`))
		s.iac("init")

		// The other binary is in the same directory.
		s.unsetenv("KL_IAC_BIN=")
		s.setenv("PATH=" + filepath.Dir(s.Binary) + string(os.PathListSeparator) + os.Getenv("PATH"))
		s.kl("apply", "--target", "terraform_data.app", "-auto-approve")
		s.requireInput("app", `"`+filepath.Base(t.Name())+`"`)
	})
}
