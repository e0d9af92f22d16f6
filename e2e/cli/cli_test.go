// Package cli tells each user's story as a script, against the real programs.
package cli

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
)

func TestMain(m *testing.M) { labtest.Main(m) }

// params gives each script a daemon, a database and a backend.tf of its own. $IAC is the binary.
func params(t *testing.T, binary string, files ...string) testscript.Params {
	iac, kl := must.Get(lab.Tool(binary))(t), must.Get(labtest.Lab.Binary("kl"))(t)
	return testscript.Params{
		Files: files,
		Setup: func(env *testscript.Env) error {
			database := labtest.Database(t)
			daemon, err := labtest.Lab.StartDaemon(database)
			if err != nil {
				return err
			}
			env.Defer(daemon.Kill)
			state := daemon.URL + lab.StatePath("app")
			env.Vars = append(labtest.Lab.Environment(), env.Vars...)
			env.Vars = append(env.Vars, "PATH="+filepath.Dir(kl)+":"+os.Getenv("PATH"), "IAC="+iac, "KL_IAC_BIN="+iac, "SERVER="+daemon.URL, "STATE="+state,
				"TF_HTTP_USERNAME=test", "TF_HTTP_PASSWORD="+lab.OperatorToken, "OPERATOR="+lab.OperatorToken, "KLD_DATABASE_URL="+database,
				"KL_CONFIG_DIR="+env.WorkDir+"/.config", "GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com",
				"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com", "TF_CLI_ARGS=-no-color")
			return os.WriteFile(filepath.Join(env.WorkDir, "backend.tf"), []byte(lab.Backend(state)), 0o644)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// capture NAME PATTERN sets a variable to the first match in the last output.
			"capture": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv(args[0], regexp.MustCompile(args[1]).FindString(ts.ReadFile("stdout")))
			},
			// exits CODE COMMAND... runs a command that must end with an exit code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				exit, _ := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...))
				if exit == nil || strconv.Itoa(exit.ExitCode()) != args[0] {
					ts.Fatalf("got %v, want exit code %s", exit, args[0])
				}
			},
		},
	}
}

func TestScripts(t *testing.T) {
	for _, binary := range []string{"tofu", "terraform"} {
		t.Run(binary, func(t *testing.T) {
			scripts := must.Get(filepath.Glob("testdata/*.txtar"))(t)
			if binary == "tofu" {
				scripts = append(scripts, must.Get(filepath.Glob("testdata/tofu/*.txtar"))(t)...)
			}
			testscript.Run(t, params(t, binary, scripts...))
		})
	}
}

// documented returns the commands of a program in the shell blocks of a docs page.
func documented(t *testing.T, page, program string) (commands []string) {
	for line := range strings.Lines(string(must.Get(os.ReadFile("../../docs/" + page))(t))) {
		if command := strings.TrimPrefix(strings.TrimSpace(line), "$ "); strings.HasPrefix(command, program+" ") {
			commands = append(commands, command)
		}
	}
	if len(commands) == 0 {
		t.Fatalf("%s has no %s commands", page, program)
	}
	return commands
}

func TestTheRunbookIsTheScript(t *testing.T) {
	script := string(must.Get(os.ReadFile("testdata/runbook.txtar"))(t))
	for _, command := range documented(t, "repair.md", "kl") {
		must.Hold(t, script, "exec "+command+"\n")
	}
}

func TestTheGuideToSplittingIsTheScript(t *testing.T) {
	script := string(must.Get(os.ReadFile("testdata/splitting.txtar"))(t))
	for _, command := range documented(t, "splitting.md", "kl") {
		must.Hold(t, script, "exec "+command+"\n")
	}
}

func TestDocumentedSQLRuns(t *testing.T) {
	database := labtest.Database(t)
	must.Get(labtest.Daemon(t, database).Call("POST", lab.StatePath("app"), must.Get(os.ReadFile(labtest.Testdata("states/nul.tfstate")))(t)))(t)
	bin := filepath.Dir(must.Get(labtest.Lab.Binary("kld"))(t))
	for _, command := range documented(t, "sql.md", "kld") {
		must.Get(lab.Command{Path: "sh", Args: []string{"-c", command}, Env: []string{"PATH=" + bin, "KLD_DATABASE_URL=" + database}}.Output(t.Context()))(t)
	}
}

func TestEveryHelpHasExamples(t *testing.T) {
	var visit func(program string, path ...string)
	visit = func(program string, path ...string) {
		help := must.Get(lab.Command{Path: program, Args: append([]string{"help"}, path...)}.Output(t.Context()))(t)
		if !strings.Contains(help, "\nExamples:\n") {
			t.Errorf("%s %v has no examples", filepath.Base(program), path)
		}
		listed := must.Get(lab.Command{Path: program, Args: append(append([]string{"__complete"}, path...), "")}.Output(t.Context()))(t)
		for line := range strings.Lines(listed) {
			if name, _, isCommand := strings.Cut(line, "\t"); isCommand && name != "help" && name != "completion" && !strings.HasPrefix(name, "-") {
				visit(program, append(path[:len(path):len(path)], name)...)
			}
		}
	}
	for _, name := range []string{"kl", "kld"} {
		visit(must.Get(labtest.Lab.Binary(name))(t))
	}
}

func TestKlLinksNoServerLibrary(t *testing.T) {
	imports := must.Get(lab.Command{Path: "go", Args: []string{"list", "-deps", "kld/cmd/kl"}}.Output(t.Context()))(t)
	for _, library := range []string{"jackc/pgx", "gin-gonic"} {
		if strings.Contains(imports, library) {
			t.Errorf("kl links %s", library)
		}
	}
}
