//go:build unix

package engine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mattn/go-shellwords"
	"pgregory.net/rapid"

	"kld/internal/testkit/lab"
	"kld/internal/testkit/must"
)

// onPath makes a PATH that holds only some shell scripts, and returns its directory.
func onPath(t *testing.T, scripts map[string]string) string {
	dir := t.TempDir()
	for name, script := range scripts {
		must.OK(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	}

	t.Setenv("PATH", dir)
	t.Setenv("KL_IAC_BIN", "")
	t.Setenv("KL_CACHE_DIR", t.TempDir())
	return dir
}

func TestAShimIsAskedEveryTime(t *testing.T) {
	onPath(t, map[string]string{"tofu": `echo "choosing a version"; echo "$CHOSEN"`})

	for _, chosen := range []string{"OpenTofu v1.9.0", "Terraform v1.16.0-beta1"} {
		t.Setenv("CHOSEN", chosen)
		binary := must.Get(Find(t.Context(), Search{}))(t)

		must.Equal(t, binary.Version.String(), chosen)
		must.Equal(t, binary.Direct, false)
	}
}

func TestABrokenBinaryIsNotPassedOver(t *testing.T) {
	onPath(t, map[string]string{"terraform": `echo "no version is set" >&2; exit 1`, "tofu": `echo "OpenTofu v1.11.5"`})

	_, err := Find(t.Context(), Search{Preferred: Terraform})
	must.Fail(t, err, "cannot tell whether", "no version is set")
}

func TestTheOnlyBinaryIsTakenThoughTheOtherIsPreferred(t *testing.T) {
	onPath(t, map[string]string{"tofu": `echo "OpenTofu v1.11.5"`})
	must.Equal(t, must.Get(Find(t.Context(), Search{Preferred: Terraform}))(t).IsOpenTofu(), true)
}

func TestTheVersionOfARealBinaryIsRemembered(t *testing.T) {
	tofu := must.Get(lab.Tool("tofu"))(t)
	terraform := must.Get(lab.Tool("terraform"))(t)
	link := filepath.Join(onPath(t, nil), "tofu")
	t.Setenv("TF_CLI_ARGS", "-input=false")

	for target, product := range map[string]Product{tofu: OpenTofu, terraform: Terraform} {
		must.OK(t, os.RemoveAll(link))
		must.OK(t, os.Symlink(target, link))

		asked := must.Get(Find(t.Context(), Search{}))(t)
		must.Equal(t, asked.Version.Product, product)
		must.Equal(t, asked.Direct, true)

		// A run in this directory would fail.
		must.Equal(t, must.Get(Find(t.Context(), Search{Chdir: "missing"}))(t), asked)
	}
}

func TestVersionsCompareByNumber(t *testing.T) {
	for text, rereads := range map[string]bool{
		"OpenTofu v1.9.4": false, "OpenTofu v1.11.0": true, "OpenTofu v2.0.0": true, "Terraform v1.15.5": false,
	} {
		version, _ := parseVersion([]byte(text + "\r\non linux_amd64\n"))
		must.Equal(t, version.String(), text)
		must.Equal(t, version.ApplyRereadsVariables(), rereads)
	}
}

func TestJoinedWordsSplitIntoTheSame(t *testing.T) {
	must.Always(t, func(t *rapid.T) {
		letters := rapid.RuneFrom([]rune("a '\"\\$`;|&<>()\n\t#é"))
		words := rapid.SliceOf(rapid.StringOfN(letters, 1, 8, -1)).Draw(t, "words")

		must.Equal(t, must.Get(shellwords.Parse(joinWords(words)))(t), words)
	})
}

func TestTheBinaryIsFoundBehindItsWrappers(t *testing.T) {
	const started = 10
	listed := func(pid, parent int, command string) listedProcess {
		return listedProcess{pid: pid, parent: parent, args: strings.Fields(command)}
	}

	for name, c := range map[string]struct {
		list []listedProcess
		want []int
	}{
		"the wrapper became the binary": {
			[]listedProcess{listed(started, 1, "tofu MARK"), listed(11, started, "provider")},
			nil,
		},
		"two wrappers, a pipeline and another apply": {
			[]listedProcess{
				listed(5, 1, "tofu OTHER"),
				listed(started, 1, "sh wrapper MARK"),
				listed(11, started, "sh wrapper MARK"),
				listed(12, started, "tee log"),
				listed(13, started, "node shim MARK"),
				listed(14, 13, "tofu MARK"),
				listed(15, 14, "provider"),
				listed(16, 15, "helper"),
			},
			[]int{14, 15, 16},
		},
		"the binary is forking": {
			[]listedProcess{listed(started, 1, "wrapper MARK"), listed(11, started, "tofu MARK"), listed(12, 11, "tofu MARK")},
			[]int{11, 12},
		},
		"the wrapper has died": {
			[]listedProcess{listed(11, 1, "tofu MARK")},
			[]int{11},
		},
	} {
		t.Run(name, func(t *testing.T) { must.Equal(t, behindWrapper(c.list, "MARK", started), c.want) })
	}
}
