package scratch_test

import (
	"os"
	"path/filepath"
	"testing"

	"kld/internal/kl/engine/scratch"
	"kld/internal/testkit/must"
)

func TestMirrorPassesFilesBothWaysAndSparesTheConfiguration(t *testing.T) {
	top := must.Get(filepath.EvalSymlinks(t.TempDir()))(t)
	write := func(path, text string) {
		must.OK(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must.OK(t, os.WriteFile(path, []byte(text), 0o600))
	}
	read := func(path string) string { return string(must.Get(os.ReadFile(path))(t)) }
	write(top+"/root/main.tf", "whole")
	write(top+"/common/above.txt", "above")

	dir := must.Get(scratch.New())(t)
	must.Equal(t, must.Get(os.Stat(dir.Path))(t).Mode().Perm(), 0o700)
	mirror := must.Get(dir.Mirror(top + "/root"))(t)
	must.OK(t, mirror.Write(map[string][]byte{"main.tf": []byte("cut"), scratch.ModulesDir + "/0/m.tf": nil}))
	must.Get(mirror.Link(scratch.Reach{Everything: true}))(t)
	must.Equal(t, read(mirror.Root+"/../common/above.txt"), "above")
	write(mirror.Root+"/build/made.zip", "made")
	write(mirror.Root+"/../beside.zip", "beside")
	must.OK(t, mirror.CopyBack())
	dir.Remove()

	must.Equal(t, []string{read(top + "/root/main.tf"), read(top + "/root/build/made.zip"), read(top + "/beside.zip"), read(top + "/common/above.txt")},
		[]string{"whole", "made", "beside", "above"})
	must.Equal(t, len(must.Get(os.ReadDir(top+"/root"))(t)), 2)
}
