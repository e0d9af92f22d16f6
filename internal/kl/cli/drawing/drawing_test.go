package drawing_test

import (
	"strings"
	"testing"

	"kld/internal/api"
	"kld/internal/kl/cli/drawing"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
)

// draw takes lines that each give a block and then its dependencies. The first block is the one that was asked for.
func draw(t *testing.T, lines ...string) *drawing.Drawing {
	var closure api.Closure
	for _, line := range lines {
		words := strings.Fields(line)

		block := api.ClosureBlock{Address: must.Get(addr.ParseBlock(words[0]))(t), Why: api.Dependency}
		for _, word := range words[1:] {
			block.Dependencies = append(block.Dependencies, must.Get(addr.ParseTarget(word))(t))
		}
		closure.Blocks = append(closure.Blocks, block)
	}

	closure.Blocks[0].Why = api.Requested
	return must.Get(drawing.New(closure))(t)
}

func TestATreeHasNoImpliedEdgeAndRepeatsNoBranch(t *testing.T) {
	d := draw(t, "t.app t.db t.web t.net t.vpc t.outside", "t.db t.net t.vpc", "t.web t.net t.vpc", "t.net t.vpc", "t.vpc")

	must.Equal(t, d.Tree(false), []string{
		"t.app",
		"├── t.db",
		"│   └── t.net",
		"│       └── t.vpc",
		"└── t.web",
		"    └── t.net (see above)",
	})
}

func TestAModuleStandsForItsBlocks(t *testing.T) {
	d := draw(t, "module.m.t.a", "t.app module.m")
	must.Equal(t, d.Tree(true), []string{"module.m.t.a", "└── t.app"})
}

func TestACycleIsDrawnOnce(t *testing.T) {
	d := draw(t, "t.a t.b", "t.b t.a")

	must.Equal(t, d.Cyclic, true)
	must.Equal(t, d.Tree(false), []string{"t.a", "└── t.b", "    └── t.a (see above)"})
}

func TestAPathFollowsDependencies(t *testing.T) {
	d := draw(t, "t.a t.b t.c", "t.b t.c", "t.c")

	must.Equal(t, d.Path("t.a", "t.c"), []string{"t.a", "t.b", "t.c"})
	must.Equal(t, d.Path("t.c", "t.a"), nil)
	must.Equal(t, d.Path("t.a", "t.outside"), nil)
}

func TestDOTAndMermaid(t *testing.T) {
	d := draw(t, "t.b t.a", "t.a")

	must.Hold(t, strings.Join(d.DOT(), "\n"), `"t.b" -> "t.a";`)
	must.Equal(t, d.Mermaid(), []string{"flowchart RL", `  n0["t.a"]`, `  n1["t.b"]`, "  n1 --> n0"})
}
