package generate

import (
	"path"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2/hclparse"

	"kld/internal/testkit/must"
)

func editedEstate(seed uint64) *Estate {
	e := New(seed, []Provider{BuiltIn, Random, Local, TLS}[seed%4])

	for range 60 {
		e.Edit(Limits{})
	}
	e.EditSiblings()
	e.EditDataResult()

	return e
}

func TestASeedAlwaysGivesTheSameFiles(t *testing.T) {
	for seed := range uint64(20) {
		must.Equal(t, editedEstate(seed).Checkout(), editedEstate(seed).Checkout())
	}
}

func TestEveryFileParses(t *testing.T) {
	for seed := range uint64(200) {
		for name, text := range editedEstate(seed).Checkout().Files {
			parse := hclparse.NewParser().ParseJSON
			if strings.HasPrefix(path.Ext(name), ".tf") && !strings.HasPrefix(text, "{") {
				parse = hclparse.NewParser().ParseHCL
			}

			_, problems := parse([]byte(text), name)
			if problems.HasErrors() {
				t.Fatalf("seed %d: %v\n%s", seed, problems, text)
			}
		}
	}
}

func TestFilesOnlyKeepsTheInvocation(t *testing.T) {
	for seed := range uint64(20) {
		e := New(seed, BuiltIn)
		before := e.Checkout()

		for range 60 {
			e.Edit(Limits{FilesOnly: true})
		}

		after := e.Checkout()
		must.Equal(t, after.Args, before.Args)
		must.Equal(t, after.Env, before.Env)
	}
}
