package refgraph_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"kld/internal/kl/config/refgraph"
	"kld/internal/testkit/configtest"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
)

// movesOf reads moves that are written as "FROM TO".
func movesOf(t *testing.T, written ...string) []*refgraph.Move {
	var text strings.Builder
	for _, move := range written {
		from, to, _ := strings.Cut(move, " ")
		fmt.Fprintf(&text, "moved {\n from = %s\n to = %s\n}\n", from, to)
	}
	return configtest.Files{"main.tf": text.String()}.Load(t).Graph.Moves
}

func TestAliases(t *testing.T) {
	index := refgraph.IndexMoves(movesOf(t, "t.a t.b", "t.b module.m.t.c", "module.m module.n", `t.x["k"] t.y`))

	cases := []struct {
		block     string
		direction refgraph.Direction
		want      string
	}{
		{block: "t.b", direction: refgraph.Onward, want: "[module.m.t.c module.n.t.c]"},
		{block: "t.b", direction: refgraph.BothWays, want: "[t.a module.m.t.c module.n.t.c]"},
		{block: "module.n.module.inner.t.d", direction: refgraph.BothWays, want: "[module.m.module.inner.t.d]"},
		{block: "t.x", direction: refgraph.Onward, want: "[]"},
		{block: "t.x", direction: refgraph.BothWays, want: "[t.y]"},
	}
	for _, c := range cases {
		aliases, _ := index.Aliases(must.Get(addr.ParseBlock(c.block))(t), c.direction)
		must.Equal(t, fmt.Sprint(aliases), c.want)
	}
}

func TestAModuleThatMovesIntoItselfHasFinitelyManyAliases(t *testing.T) {
	index := refgraph.IndexMoves(movesOf(t, "module.m module.m.module.m"))
	aliases, _ := index.Aliases(must.Get(addr.ParseBlock("module.m.t.a"))(t), refgraph.Onward)

	must.Equal(t, fmt.Sprint(aliases[:2]), "[module.m.module.m.t.a module.m.module.m.module.m.t.a]")
}

func TestAMoveIsPendingIfAPendingOneFeedsIt(t *testing.T) {
	moves := movesOf(t, `t.stored t.b["k"]`, `t.b["k"] module.m.t.c`, "module.m module.n", `t.b["other"] t.d`, "t.long_gone t.stored")
	pending, finished := refgraph.SortMoves(moves, func(from addr.Target) bool { return from.String() == "t.stored" })

	for i, want := range []bool{true, true, true, false, false} {
		must.Equal(t, slices.Contains(pending.Of(moves[i].From), moves[i]), want)
		must.Equal(t, slices.Contains(finished.Of(moves[i].From), moves[i]), !want)
	}
}
