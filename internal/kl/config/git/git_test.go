package git_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kld/internal/kl/config/git"
	"kld/internal/testkit/configtest"
	"kld/internal/testkit/lab"
	"kld/internal/testkit/must"
)

// checkout is a real repository.
type checkout struct {
	t   *testing.T
	dir string
}

// newCheckout commits some files. Neither the test's git nor kl's sees the user's settings.
func newCheckout(t *testing.T, files configtest.Files) checkout {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")

	c := checkout{t: t, dir: files.Write(t)}
	c.git("init", "--initial-branch=main")
	c.commit()
	return c
}

func (c checkout) git(args ...string) {
	c.t.Helper()
	args = append([]string{"-c", "user.name=test", "-c", "user.email=test@localhost"}, args...)
	must.Get(lab.Command{Path: must.Get(lab.Tool("git"))(c.t), Args: args, Dir: c.dir}.Output(c.t.Context()))(c.t)
}

func (c checkout) commit() {
	c.git("add", "--all")
	c.git("commit", "--allow-empty", "--message=next")
}

func (c checkout) write(name, text string) { configtest.Files{name: text}.WriteTo(c.t, c.dir) }

// submodule makes a repository in a directory of the checkout. adopt then adds it.
func (c checkout) submodule(name string) checkout {
	inner := checkout{t: c.t, dir: filepath.Join(c.dir, name)}
	inner.write("main.tf", "old")
	inner.git("init")
	inner.commit()
	return inner
}

func (c checkout) adopt(name string) {
	c.git("submodule", "add", "./"+name, name)
	c.commit()
}

func (c checkout) repo() git.Repo {
	repo, found := git.Find(c.dir)
	must.Equal(c.t, found, true)
	return repo
}

func (c checkout) changedSince(commit string) []string {
	var names []string
	for _, file := range must.Get(c.repo().ChangedSince(c.t.Context(), commit))(c.t) {
		names = append(names, strings.TrimPrefix(file, c.dir+"/"))
	}
	return slices.Sorted(slices.Values(names))
}

func (c checkout) sees(name string) bool {
	return must.Get(c.repo().View().Sees(c.t.Context(), filepath.Join(c.dir, name)))(c.t)
}

func TestChangesCountFromTheForkPoint(t *testing.T) {
	c := newCheckout(t, configtest.Files{"edited.tf": "", "renamed.tf": "same", "theirs.tf": "", ".gitignore": "*.log"})
	c.git("branch", "work")
	c.write("theirs.tf", "later on main")
	c.commit()

	c.git("switch", "work")
	c.git("mv", "renamed.tf", "new name ä.tf")
	c.commit()
	c.write("edited.tf", "not committed")
	c.write("dir/[untracked].tf", "")
	c.write("ignored.log", "")

	base := must.Get(c.repo().ForkPoint(t.Context(), "main"))(t)
	must.Equal(t, c.changedSince(base), []string{"dir/[untracked].tf", "edited.tf", "new name ä.tf", "renamed.tf"})

	for _, ref := range []string{"no-such-branch", "--all"} {
		_, err := c.repo().ForkPoint(t.Context(), ref)
		must.Fail(t, err, ref, "shares history")
	}
}

func TestWhichFilesGitSees(t *testing.T) {
	c := newCheckout(t, configtest.Files{"tracked": "", "assumed": "", "skipped": "", "forced.log": "", ".gitignore": "*.log\ncache/", "../outside": ""})
	c.git("add", "--force", "forced.log")
	c.git("update-index", "--assume-unchanged", "assumed")
	c.git("update-index", "--skip-worktree", "skipped")
	c.write("untracked", "")
	c.write("ignored.log", "")
	c.submodule("cache/clone")

	for name, want := range map[string]bool{
		"tracked": true, "untracked": true, "forced.log": true,
		"assumed": false, "skipped": false, "ignored.log": false, "../outside": false, "cache/clone/main.tf": false,
	} {
		if c.sees(name) != want {
			t.Errorf("git sees %s: %t", name, !want)
		}
	}
}

func TestAnEditInASubmoduleShowsUnderEverySetting(t *testing.T) {
	c := newCheckout(t, configtest.Files{})
	c.submodule("lib")
	c.adopt("lib")
	must.Equal(t, c.changedSince("HEAD"), nil)

	c.write("lib/main.tf", "new")
	for _, setting := range [][]string{
		{"diff.ignoreSubmodules", "all"},
		{"--file=.gitmodules", "submodule.lib.ignore", "all"},
		{"submodule.lib.ignore", "dirty"},
		{"submodule.lib.ignore", "all"},
	} {
		c.git(append([]string{"config"}, setting...)...)
		if !slices.Contains(c.changedSince("HEAD"), "lib") || !c.sees("lib/main.tf") {
			t.Errorf("%q hides the edit", setting)
		}
	}
}

// git asks a submodule for its status, which goes by that one's own settings.
func TestWhatASubmoduleHidesIsNotTakenForSeen(t *testing.T) {
	c := newCheckout(t, configtest.Files{})
	lib := c.submodule("lib")
	lib.submodule("inner")
	lib.adopt("inner")
	c.adopt("lib")

	lib.git("config", "submodule.inner.ignore", "all")
	lib.git("config", "status.showUntrackedFiles", "no")

	for _, name := range []string{"lib/inner/main.tf", "lib/new.tf"} {
		c.write(name, "new")
		if c.sees(name) && len(c.changedSince("HEAD")) == 0 {
			t.Errorf("%s counts as seen, but its edit does not show", name)
		}
	}
}

func TestEarlierTexts(t *testing.T) {
	c := newCheckout(t, configtest.Files{"a.tf": "first\n", "empty.tf": "", "unwanted": "first"})
	must.OK(t, os.Symlink("a.tf", filepath.Join(c.dir, "link.tf")))
	c.write("a.tf", "second\n\n")
	c.commit()

	c.write("a.tf", "third")
	c.write("unwanted", "second")
	c.git("rm", "empty.tf", "link.tf")

	isWanted := func(path string) bool { return strings.HasSuffix(path, ".tf") }
	must.Equal(t, must.Get(c.repo().Before(t.Context(), "HEAD", isWanted))(t), []git.Past{
		{Path: filepath.Join(c.dir, "a.tf"), Text: []byte("second\n\n")},
		{Path: filepath.Join(c.dir, "empty.tf")},
		{Path: filepath.Join(c.dir, "link.tf"), Text: []byte("second\n\n"), IsLink: true},
	})
	must.Equal(t, must.Get(c.repo().Recent(t.Context(), isWanted))(t), []git.Past{{Path: filepath.Join(c.dir, "a.tf"), Text: []byte("first\n")}})
}
