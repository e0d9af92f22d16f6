package differential

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kld/internal/testkit/generate"
	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/internal/testkit/site"
)

// realProviderEvery is how rarely a seed has a real provider, which makes it several times dearer.
// It is odd, so that those seeds alternate between the binaries.
const realProviderEvery = 13

// trial is the workspace of one seed.
type trial struct {
	*site.Site
	seed   int
	estate *generate.Estate
	random *rand.Rand
	tally  *tally

	// current is what the directory holds.
	current generate.Checkout
	// baseEnv is the environment without the checkout's variables.
	baseEnv []string
	hasGit  bool
	copies  int

	// round is the number of the case or step, and start what it began with.
	round int
	start struct {
		checkout generate.Checkout
		state    []byte
	}
	// story tells a person what has happened, and selectedFiles heads the scenario.
	story         []string
	selectedFiles []string
}

func newTrial(t *testing.T, seed int, countFlag string, figures *tally) *trial {
	binary := site.Binaries[seed%2]
	provider, host := providerOf(seed)

	tr := &trial{
		Site:   site.New(t, binary),
		seed:   seed,
		estate: generate.New(uint64(seed), provider),
		random: rand.New(rand.NewPCG(uint64(seed), 1)),
		tally:  figures,
	}

	// The address is in the environment, so that the same directory can work on a copy of the state.
	tr.MustWrite("backend.tf", "terraform {\n  backend \"http\" {}\n}\n")
	tr.baseEnv = slices.Concat(tr.Env, backendEnv(tr.StateURL()), host)
	// Each run is short and small, so collecting garbage and waking threads would be much of its cost.
	tr.baseEnv = append(tr.baseEnv, "GOGC=off", "GOMEMLIMIT=512MiB", "GOMAXPROCS=1")

	t.Cleanup(func() {
		if t.Failed() {
			tr.reportFailure(fmt.Sprintf("%s, provider %q %s", binary, provider, strings.Join(host, "")), countFlag)
		}
	})

	tr.checkOut(tr.estate.Checkout())
	tr.MustIaC("init", "-no-color")

	return tr
}

// providerOf goes through each provider with each binary, with the provider host on and off.
func providerOf(seed int) (provider generate.Provider, hostEnv []string) {
	if seed%realProviderEvery != 0 {
		return generate.BuiltIn, nil
	}

	turn := seed / realProviderEvery
	if turn/2%2 == 1 {
		hostEnv = []string{"KL_PROVIDER_HOST=off"}
	}

	return []generate.Provider{generate.Random, generate.TLS, generate.Local}[turn%3], hostEnv
}

func backendEnv(url string) []string {
	return []string{"TF_HTTP_ADDRESS=" + url, "TF_HTTP_LOCK_ADDRESS=" + url, "TF_HTTP_UNLOCK_ADDRESS=" + url}
}

// checkOut makes the directory hold a checkout. Writing modules.json is all that init would do for local modules.
func (tr *trial) checkOut(checkout generate.Checkout) {
	for _, name := range checkout.ChangedSince(tr.current) {
		text, exists := checkout.Files[name]
		if exists {
			tr.MustWrite(name, text)
		} else {
			tr.MustRemove(name)
		}
	}

	records := append([]generate.InstalledModule{{Dir: "."}}, checkout.Modules...)
	tr.MustWrite(".terraform/modules/modules.json", `{"Modules":`+string(labtest.JSON(records))+"}")

	tr.current = checkout
	tr.Env = slices.Concat(tr.baseEnv, checkout.Env)
}

// edit makes up to most edits and checks them out.
func (tr *trial) edit(label string, most int, limits generate.Limits) []generate.Edit {
	var edits []generate.Edit
	for range 1 + tr.random.IntN(most) {
		edits = append(edits, tr.estate.Edit(limits))
	}

	tr.adopt(label, edits...)

	return edits
}

// adopt checks out the estate after edits.
func (tr *trial) adopt(label string, edits ...generate.Edit) {
	for _, edit := range edits {
		tr.tell("%s: %s", label, edit.Text)
	}

	tr.checkOut(tr.estate.Checkout())
}

// withVariables returns a command line with the variables of the current checkout.
func (tr *trial) withVariables(args ...string) []string { return slices.Concat(args, tr.current.Args) }

func (tr *trial) oneIn(n int) bool { return tr.random.IntN(n) == 0 }

func pick[T any](tr *trial, options []T) T { return options[tr.random.IntN(len(options))] }

func (tr *trial) beginRound() {
	tr.round++
	tr.start.checkout = tr.current
	tr.start.state = tr.Pull()
	tr.selectedFiles = nil
}

func (tr *trial) tell(format string, args ...any) {
	tr.story = append(tr.story, fmt.Sprintf("  %2d  ", tr.round)+fmt.Sprintf(format, args...))
}

// abandon ends a seed because the binary itself does not manage it. The tally fails if that happens too often.
func (tr *trial) abandon(why string, detail any) {
	tr.tally.count("seeds ended early because " + why)
	tr.T.Skipf("in round %d %s:\n%v", tr.round, why, detail)
}

// git runs git without the user's configuration.
func (tr *trial) git(args ...string) {
	command := lab.Command{
		Path: "git",
		Args: append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...),
		Dir:  tr.Dir,
		Env:  append(slices.Clone(tr.Env), "GIT_CONFIG_GLOBAL="+os.DevNull),
	}

	must.Get(command.Output(tr.T.Context()))(tr.T)
}

func (tr *trial) reportFailure(setUp, countFlag string) {
	scenario := generate.Scenario(tr.start.checkout, tr.current)
	if tr.selectedFiles != nil {
		scenario = "select: " + strings.Join(tr.selectedFiles, ", ") + "\n" + scenario
	}

	tr.T.Logf("seed %d (%s) failed in round %d, after:\n%s", tr.seed, setUp, tr.round, strings.Join(tr.story, "\n"))
	tr.T.Logf("to repeat it: go test ./e2e/differential -run %s -args -first-seed %d -%s %d -keep /tmp/failures",
		path.Dir(tr.T.Name()), tr.seed, countFlag, max(1, tr.round))

	if *keepIn == "" {
		tr.T.Logf("that round as a scenario:\n%s", scenario)
		return
	}

	kept := filepath.Join(*keepIn, strings.ReplaceAll(tr.T.Name(), "/", "-"))
	must.OK(tr.T, os.RemoveAll(kept))
	must.OK(tr.T, os.CopyFS(kept, os.DirFS(filepath.Dir(tr.Dir))))
	must.OK(tr.T, os.WriteFile(filepath.Join(kept, "scenario.txtar"), []byte(scenario), 0o600))
	must.OK(tr.T, os.WriteFile(filepath.Join(kept, "before.tfstate"), tr.start.state, 0o600))
	tr.T.Logf("%s holds the workspace, that round as scenario.txtar, and the state before it", kept)
}
