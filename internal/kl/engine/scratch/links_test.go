package scratch_test

import (
	"os"
	"path/filepath"
	"testing"

	"kld/internal/kl/engine/scratch"
	"kld/internal/testkit/must"
)

// newMirror makes empty files below a new directory, and returns that and the mirror of "root" in it.
func newMirror(t *testing.T, files ...string) (string, *scratch.Mirror) {
	top := must.Get(filepath.EvalSymlinks(t.TempDir()))(t)
	for _, name := range files {
		must.OK(t, os.MkdirAll(filepath.Dir(filepath.Join(top, name)), 0o700))
		must.OK(t, os.WriteFile(filepath.Join(top, name), nil, 0o600))
	}

	dir := must.Get(scratch.New())(t)
	t.Cleanup(dir.Remove)
	return top, must.Get(dir.Mirror(filepath.Join(top, "root")))(t)
}

func namesIn(t *testing.T, dir string) (names []string) {
	for _, entry := range must.Get(os.ReadDir(dir))(t) {
		names = append(names, entry.Name())
	}
	return names
}

func TestOnlyWhatIsInReachIsLinked(t *testing.T) {
	top, mirror := newMirror(t, "root/main.tf", "root/.terraform.lock.hcl", "root/a.auto.tfvars", "root/files/a", "root/other",
		"common/a", "common-other/a", "rootless")

	must.Get(mirror.Link(scratch.Reach{Paths: []string{top + "/root/files/a", top + "/root/main.tf", top + "/root/missing", top + "/common"}}))(t)
	must.Equal(t, namesIn(t, mirror.Root), []string{".terraform.lock.hcl", "a.auto.tfvars", "files"})
	must.Equal(t, namesIn(t, mirror.Root+"/.."), []string{"common", "root"})

	must.Get(mirror.Link(scratch.Reach{Paths: []string{top + "/root"}}))(t)
	must.Equal(t, namesIn(t, mirror.Root), []string{".terraform.lock.hcl", "a.auto.tfvars", "files", "other"})
	must.Equal(t, namesIn(t, mirror.Root+"/.."), []string{"common", "root"})

	must.Get(mirror.Link(scratch.Reach{Paths: []string{top}}))(t)
	must.Equal(t, namesIn(t, mirror.Root+"/.."), []string{"common", "common-other", "root", "rootless"})
}

func TestAFollowerKeepsUpWithFilesThatComeAndGo(t *testing.T) {
	for _, everything := range []bool{false, true} {
		top, mirror := newMirror(t, "root/main.tf")
		paths := []string{top + "/root/made", top + "/beside"}
		follower := must.Get(mirror.Link(scratch.Reach{Everything: everything, Paths: paths}))(t).Follower()

		// Quickly, so that several changes fall within one step of the file system's clock.
		for range 10 {
			for _, path := range paths {
				must.OK(t, os.WriteFile(path, nil, 0o600))
			}
			must.OK(t, follower.CatchUp())
			must.Equal(t, namesIn(t, mirror.Root), []string{"made"})
			must.Equal(t, namesIn(t, mirror.Root+"/.."), []string{"beside", "root"})

			must.OK(t, os.Remove(paths[0]))
			must.OK(t, follower.CatchUp())
			must.Equal(t, namesIn(t, mirror.Root), nil)
		}
	}
}
