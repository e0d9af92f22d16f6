package plans

import (
	"os"
	"path/filepath"
	"testing"

	"kld/internal/reason"
	"kld/internal/testkit/must"
	"kld/internal/testkit/site"
)

// commitAll makes a checkout of the directory that holds the root module.
func commitAll(s *site.Site, ignored string) {
	must.OK(s.T, os.WriteFile(s.Beside(".gitignore"), []byte(".terraform\n"+ignored+"\n"), 0o644))

	for _, args := range [][]string{
		{"init", "--quiet"},
		{"add", "--all"},
		{"-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false", "commit", "--quiet", "--message=first"},
	} {
		command := s.Command("git", args...)
		command.Dir = filepath.Dir(s.Dir)
		must.Get(command.Output(s.T.Context()))(s.T)
	}
}

func TestChangedSinceRefusesARootModuleThatGitIgnores(t *testing.T) {
	t.Parallel()
	s := withHub(site.New(t, "tofu"))
	commitAll(s, "/"+filepath.Base(s.Dir))

	s.MustWrite("hub.tf", `resource "terraform_data" "hub" { input = 2 }`)
	requireRefusal(s, []string{"git ignores", "no selection"}, "plan", "--changed-since", "HEAD")
}

func TestChangedSinceSelectsAVariableFileThatGitIgnores(t *testing.T) {
	t.Parallel()
	s := site.New(t, "tofu")
	s.MustWrite("sized.tf", "variable \"size\" {}\n"+`resource "terraform_data" "sized" { input = var.size }`)
	s.MustWrite("local.auto.tfvars", "size = 1\n")
	withHub(s)
	commitAll(s, "*.tfvars")

	s.MustWrite("local.auto.tfvars", "size = 2\n")
	plan := s.KlPlan("--changed-since", "HEAD")

	must.Equal(t, plan.Changes().Addresses(), []string{"terraform_data.sized"})
	must.Equal(t, plan.Slice.Instances, 1)
	requireReason(s, plan, reason.UnseenByGit)
}

func TestChangedSinceSelectsAnIgnoredFileThatIsDeleted(t *testing.T) {
	t.Parallel()
	s := site.New(t, "tofu")
	s.MustWrite("sized.tf", `resource "terraform_data" "sized" { input = try(file("size.local"), "default") }`)
	s.MustWrite("size.local", "large")
	withHub(s)
	commitAll(s, "*.local")

	must.OK(t, os.Remove(filepath.Join(s.Dir, "size.local")))
	plan := s.KlPlan("--changed-since", "HEAD")

	must.Equal(t, plan.Changes().Addresses(), []string{"terraform_data.sized"})
	requireReason(s, plan, reason.UnseenByGit)
}
