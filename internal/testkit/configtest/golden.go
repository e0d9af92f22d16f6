package configtest

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"kld/internal/testkit/must"
)

var update = flag.Bool("update", false, "rewrite the expected output of the golden tests")

const (
	casePrefix = "case/"
	wantPrefix = "want/"
)

// Golden is a txtar archive that holds a configuration, its cases under case/, and what is expected of each under want/.
type Golden struct {
	Name  string
	Files Files
	Cases []Case

	path    string
	archive *txtar.Archive
}

// Case is the input of one case.
type Case struct {
	Name, Text string
}

// Goldens reads the archives in the testdata of the package under test.
func Goldens(t testing.TB) []*Golden {
	t.Helper()
	var all []*Golden

	for _, path := range must.Get(filepath.Glob("testdata/*.txtar"))(t) {
		golden := &Golden{
			Name:    strings.TrimSuffix(filepath.Base(path), ".txtar"),
			Files:   Files{},
			path:    path,
			archive: must.Get(txtar.ParseFile(path))(t),
		}

		for _, file := range golden.archive.Files {
			name, isCase := strings.CutPrefix(file.Name, casePrefix)
			if isCase {
				golden.Cases = append(golden.Cases, Case{Name: name, Text: string(file.Data)})
			} else if !strings.HasPrefix(name, wantPrefix) {
				golden.Files[name] = string(file.Data)
			}
		}
		all = append(all, golden)
	}

	if len(all) == 0 {
		t.Fatal("testdata holds no archive")
	}
	return all
}

// Check compares some lines with want/NAME. Under -update it writes them there, and is not safe for concurrent use.
func (g *Golden) Check(t testing.TB, name string, lines []string) {
	t.Helper()
	position := g.positionOf(wantPrefix + name)

	if *update {
		if position < 0 {
			position = len(g.archive.Files)
			if input := g.positionOf(casePrefix + name); input >= 0 {
				position = input + 1
			}
			g.archive.Files = slices.Insert(g.archive.Files, position, txtar.File{Name: wantPrefix + name})
		}

		g.archive.Files[position].Data = []byte(strings.Join(lines, "\n") + "\n\n")
		must.OK(t, os.WriteFile(g.path, txtar.Format(g.archive), 0o644))
	}

	if position < 0 {
		t.Fatalf("%s has no %s%s; -update adds it", g.path, wantPrefix, name)
	}
	must.Equal(t, lines, strings.Split(strings.TrimSpace(string(g.archive.Files[position].Data)), "\n"))
}

func (g *Golden) positionOf(name string) int {
	return slices.IndexFunc(g.archive.Files, func(file txtar.File) bool { return file.Name == name })
}
