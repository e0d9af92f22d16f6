package cli

// These tests run the commands of the shipped CI recipes and of their docs pages, in clones of depth 1.

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/tidwall/gjson"

	"kld/internal/testkit/issuertest"
	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
)

// team has a kld, and a repository whose main branch has been applied to the state "app".
type team struct {
	t      *testing.T
	daemon *lab.Daemon
	dir    string
	// tools is a directory with tofu and terragrunt, and release one with kl and its link.
	tools   string
	release string
}

// shell runs the commands of one job.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

// ballast is what a scoped plan leaves out.
const ballast = `resource "terraform_data" "ballast" { count = 3 }`

const configuration = `
resource "terraform_data" "app" { input = %q }
output "value" { value = terraform_data.app.output }
`

func newTeam(t *testing.T) team {
	tm := team{t: t, daemon: labtest.Daemon(t, labtest.Database(t)), dir: t.TempDir(), tools: t.TempDir(), release: t.TempDir()}

	for _, name := range []string{"tofu", "terragrunt"} {
		must.OK(t, os.Symlink(must.Get(lab.Tool(name))(t), filepath.Join(tm.tools, name)))
	}
	must.OK(t, os.Symlink(must.Get(labtest.Lab.Binary("kl"))(t), filepath.Join(tm.release, "kl")))
	must.OK(t, os.Symlink("kl", filepath.Join(tm.release, "kl-tofu")))
	return tm
}

// newTeamWithBranch also has a branch "change", which sets the output to "new".
func newTeamWithBranch(t *testing.T) team {
	tm := newTeam(t)
	author := tm.author()

	author.write(".gitignore", ".terraform\n")
	author.write("backend.tf", lab.Backend(tm.daemon.URL+lab.StatePath("app")))
	author.write("ballast.tf", ballast)
	author.write("main.tf", fmt.Sprintf(configuration, "old"))
	author.run("git init -q -b main; git add .; git commit -qm first; tofu init; kl apply --auto-approve; git checkout -qb change")

	author.write("main.tf", fmt.Sprintf(configuration, "new"))
	author.run("git commit -qam change; git checkout -q main")
	return tm
}

// author works in the repository itself, as the operator.
func (tm team) author() *shell {
	author := &shell{t: tm.t, dir: tm.dir, env: labtest.Lab.Environment()}
	author.set("PATH", tm.release+":"+tm.tools+":"+os.Getenv("PATH"))
	author.set("TF_HTTP_USERNAME", "author")
	author.set("TF_HTTP_PASSWORD", lab.OperatorToken)

	for _, role := range []string{"AUTHOR", "COMMITTER"} {
		author.set("GIT_"+role+"_NAME", "test")
		author.set("GIT_"+role+"_EMAIL", "test@example.com")
	}
	return author
}

// job returns a shell in a fresh clone of depth 1, with no credentials.
func (tm team) job(branch string) *shell {
	job := tm.author()
	job.dir = tm.t.TempDir()
	job.set("TF_HTTP_USERNAME", "")
	job.set("TF_HTTP_PASSWORD", "")

	job.run(fmt.Sprintf("git clone -q --depth=1 --branch=%s 'file://%s' .", branch, tm.dir))
	return job
}

func (tm team) merge() { tm.author().run("git merge -q --no-ff -m merge change") }

func (tm team) token(role string) string {
	request := fmt.Appendf(nil, `{"kind":"automation","environment":"default","role":%q}`, role)
	return gjson.GetBytes(must.Get(tm.daemon.Call("POST", "/v1/tokens", request))(tm.t), "token").Str
}

// output returns the value of the output "value" in a state.
func (tm team) output(state string) string {
	return gjson.GetBytes(must.Get(tm.daemon.Call("GET", lab.StatePath(state), nil))(tm.t), "outputs.value.value").Str
}

func (s *shell) set(name, value string) { s.env = append(s.env, name+"="+value) }

func (s *shell) write(name, text string) {
	path := filepath.Join(s.dir, name)
	must.OK(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must.OK(s.t, os.WriteFile(path, []byte(text), 0o755))
}

func (s *shell) read(name string) string { return readFile(s.t, filepath.Join(s.dir, name)) }

func (s *shell) try(script string) (string, error) {
	return lab.Command{Path: "sh", Args: []string{"-ec", script}, Dir: s.dir, Env: s.env}.Output(s.t.Context())
}

func (s *shell) run(script string) string {
	s.t.Helper()
	return must.Get(s.try(script))(s.t)
}

func readFile(t *testing.T, path string) string { return string(must.Get(os.ReadFile(path))(t)) }

// recipe reads a file of deploy/ci.
func recipe(t *testing.T, name string) gjson.Result {
	text := readFile(t, "../../deploy/ci/"+name)
	return gjson.ParseBytes(must.Get(yaml.YAMLToJSON([]byte(text)))(t))
}

var codeBlock = regexp.MustCompile("(?s)```\\w+\n(.*?)```")

// blocks returns the code blocks under a heading of a docs page.
func blocks(t *testing.T, page, heading string) []string {
	_, section, _ := strings.Cut(readFile(t, "../../docs/"+page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")

	var found []string
	for _, match := range codeBlock.FindAllStringSubmatch(section, -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("%s has no code under %q", page, heading)
	}
	return found
}

var trustCommand = regexp.MustCompile(`(?m)^# +(kl trust add .*)$`)

// addTrusts runs the commands at the head of a recipe, for the repository 42 of a new issuer.
func (tm team) addTrusts(name string) *issuertest.Issuer {
	issuer := issuertest.Start(tm.t)
	local := strings.NewReplacer("--env prod", "--env default", "=ID", "=42")

	for _, match := range trustCommand.FindAllStringSubmatch(readFile(tm.t, "../../deploy/ci/"+name), -1) {
		// The last --issuer counts.
		tm.operator().run(local.Replace(match[1]) + " --issuer " + issuer.URL)
	}
	return issuer
}

func requireScoped(t *testing.T, output string) {
	t.Helper()
	must.Hold(t, output, "Plan: 0 to add, 1 to change, 0 to destroy.")
	if strings.Contains(output, "ballast") {
		t.Fatalf("the plan was not scoped:\n%s", output)
	}
}

func TestTheGitHubRecipe(t *testing.T) {
	actionlint := must.Get(lab.Tool("actionlint"))(t)
	must.Get(lab.Command{Path: actionlint, Args: []string{"../../deploy/ci/github.yml"}}.Output(t.Context()))(t)

	tm := newTeamWithBranch(t)
	workflow := recipe(t, "github.yml")
	issuer := tm.addTrusts("github.yml")

	// gh would call GitHub, so the runner's prints the comment instead.
	runner := &shell{t: t, dir: tm.tools, env: os.Environ()}
	runner.write("gh", "#!/bin/sh\necho \"comment on $3:\"; cat \"$5\"\n")
	runner.run(fmt.Sprintf("tar -czf kl.tar.gz -C '%s' .", tm.release))

	expressions := strings.NewReplacer(
		"${{ vars.KL_ARCHIVE_URL }}", "file://"+tm.tools+"/kl.tar.gz",
		"${{ vars.KL_SERVER }}", tm.daemon.URL,
		"${{ github.event.pull_request.number }}", "7")

	run := func(name, branch string) (output string) {
		job := tm.job(branch)
		temporary := &shell{t: t, dir: t.TempDir()}
		temporary.write("path", "")
		job.set("RUNNER_TEMP", temporary.dir)
		job.set("GITHUB_PATH", filepath.Join(temporary.dir, "path"))

		must.Equal(t, workflow.Get("jobs."+name+".permissions.id-token").Str, "write")
		claims := issuertest.Claims{"repository_id": "42", "ref": "refs/heads/" + branch, "environment": workflow.Get("jobs." + name + ".environment").Value()}
		job.env = append(job.env, issuer.GitHubJob(claims)...)

		for _, step := range workflow.Get("jobs." + name + ".steps").Array() {
			for _, env := range []gjson.Result{workflow.Get("env"), workflow.Get("jobs." + name + ".env"), step.Get("env")} {
				for variable, value := range env.Map() {
					job.set(variable, expressions.Replace(value.Str))
				}
			}

			// kl is on the PATH only once the workflow has installed it.
			job.set("PATH", strings.ReplaceAll(temporary.read("path"), "\n", ":")+tm.tools+":"+os.Getenv("PATH"))
			output += job.run(step.Get("run").Str)
		}
		return output
	}

	planned := run("plan", "change")
	requireScoped(t, planned)
	_, comment, _ := strings.Cut(planned, "comment on 7:")
	must.Hold(t, comment, "default/app", "terraform_data.app")

	tm.merge()
	run("apply", "main")
	must.Equal(t, tm.output("app"), "new")
}

func TestTheGitLabRecipe(t *testing.T) {
	tm := newTeamWithBranch(t)
	pipeline := recipe(t, "gitlab.yml")
	issuer := tm.addTrusts("gitlab.yml")

	run := func(job *shell, name string) (output string) {
		job.set("KL_SERVER", tm.daemon.URL)
		for variable, value := range pipeline.Get("variables").Map() {
			job.set(variable, value.Str)
		}

		for variable, token := range pipeline.Get("default.id_tokens").Map() {
			job.set(variable, issuer.Sign(issuertest.Claims{
				"aud":         strings.ReplaceAll(token.Get("aud").Str, "$KL_SERVER", tm.daemon.URL),
				"project_id":  "42",
				"ref_type":    "branch",
				"ref":         "main",
				"environment": pipeline.Get(name + ".environment").Value(),
			}))
		}

		for _, line := range slices.Concat(pipeline.Get("default.before_script").Array(), pipeline.Get(name+".script").Array()) {
			output += job.run(line.Str)
		}
		return output
	}

	tm.merge()
	planning, applying := tm.job("main"), tm.job("main")
	requireScoped(t, run(planning, "plan"))

	for _, artifact := range pipeline.Get("plan.artifacts.paths").Array() {
		applying.write(artifact.Str, planning.read(artifact.Str))
	}
	run(applying, "apply")
	must.Equal(t, tm.output("app"), "new")
}

func TestTheAtlantisRecipe(t *testing.T) {
	tm := newTeamWithBranch(t)
	workflow := recipe(t, "atlantis.yml").Get("workflows.kld")
	token := tm.token("write")

	run := func(job *shell, stage string) (output string, err error) {
		job.set("TF_HTTP_USERNAME", "atlantis")
		job.set("TF_HTTP_PASSWORD", token)
		job.set("PLANFILE", filepath.Join(job.dir, "default.tfplan"))
		job.set("SHOWFILE", filepath.Join(job.dir, "default.json"))

		for _, step := range workflow.Get(stage + ".steps").Array() {
			if env := step.Get("env"); env.Exists() {
				job.set(env.Get("name").Str, env.Get("value").Str)
			}

			// A step has its command in one of these two places.
			said, err := job.try(step.Get("run").Str + step.Get("run.command").Str)
			if err != nil {
				return output, err
			}
			output += said
		}
		return output, nil
	}

	job := tm.job("change")
	requireScoped(t, must.Get(run(job, "plan"))(t))
	must.Get(run(job, "policy_check"))(t)
	must.Equal(t, gjson.Get(job.read("default.json"), "resource_changes.0.change.after.input").Str, "new")
	must.Hold(t, must.Get(run(job, "apply"))(t), "Apply complete!", `value = "new"`)

	// A branch that lacks the change would undo it, and is refused. One that reverts it on purpose is not.
	_, err := run(tm.job("main"), "plan")
	must.Fail(t, err, "stale-checkout")

	tm.author().run("git checkout -q change; git revert --no-edit HEAD")
	requireScoped(t, must.Get(run(tm.job("change"), "plan"))(t))
}

func TestTheCIPage(t *testing.T) {
	tm := newTeamWithBranch(t)
	tm.author().run("kl env create prod\n" + strings.Join(blocks(t, "ci.md", "Tokens"), ""))

	job := func(branch, role string) *shell {
		job := tm.job(branch)
		job.set("TF_HTTP_USERNAME", "ci")
		job.set("TF_HTTP_PASSWORD", tm.token(role))
		return job
	}

	planning := job("change", "read")
	requireScoped(t, planning.run(blocks(t, "ci.md", "On a pull request")[0]))
	requireScoped(t, job("change", "read").run(blocks(t, "ci.md", "Planning only what a branch has touched")[0]))

	tm.merge()
	afterMerge := blocks(t, "ci.md", "After the merge")
	applying := job("main", "write")
	applying.write("change.klplan", planning.read("change.klplan"))
	applying.run(afterMerge[0])
	must.Equal(t, tm.output("app"), "new")

	// This job's clone is behind by the time that it applies.
	author := tm.author()
	author.write("main.tf", fmt.Sprintf(configuration, "newest"))
	author.run("git commit -qam again")
	applying.run(afterMerge[1])
	must.Equal(t, tm.output("app"), "newest")
}

func TestTheTerragruntPage(t *testing.T) {
	tm := newTeam(t)
	const unit = `
include "root" { path = find_in_parent_folders("root.hcl") }
terraform { source = "../../../module" }
inputs = { in = %s }
`

	author := tm.author()
	author.write("module/ballast.tf", ballast)
	author.write("module/main.tf", `variable "in" {}`+strings.ReplaceAll(configuration, "%q", "var.in"))
	author.write("live/root.hcl", blocks(t, "terragrunt.md", "Give each unit a state")[0])
	author.write("live/eu/app/terragrunt.hcl", `dependency "net" { config_path = "../net" }`+fmt.Sprintf(unit, "dependency.net.outputs.value"))
	author.write("live/eu/net/terragrunt.hcl", fmt.Sprintf(unit, `"old"`))

	author.dir = filepath.Join(author.dir, "live")
	author.set("KL_SERVER", tm.daemon.URL)
	author.set("TG_NON_INTERACTIVE", "true")
	author.set("TG_NO_COLOR", "true")
	author.set("TF_CLI_ARGS", "-no-color")
	commands := blocks(t, "terragrunt.md", "Plan and apply")

	author.run(commands[0])
	must.Equal(t, tm.output("eu-app"), "old")

	// The saved plan of app has the old output of net, and so is empty.
	author.write("eu/net/terragrunt.hcl", fmt.Sprintf(unit, `"new"`))
	requireScoped(t, author.run("exec 2>&1\n"+commands[1]))
	must.Equal(t, []string{tm.output("eu-net"), tm.output("eu-app")}, []string{"new", "old"})

	requireScoped(t, author.run("exec 2>&1\n"+commands[0]))
	must.Equal(t, tm.output("eu-app"), "new")
}
