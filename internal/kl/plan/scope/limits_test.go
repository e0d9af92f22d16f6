package scope_test

import (
	"fmt"
	"strings"
	"testing"

	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/scope"
	"kld/internal/testkit/configtest"
	"kld/internal/testkit/must"
)

func TestPastMaxKeysABlockIsTakenWholeWithANote(t *testing.T) {
	loaded := configtest.Files{"main.tf": `resource "t" "a" { for_each = { for i in range(1024) : i => i } }`}.Load(t)
	basis := scope.Basis{Graph: loaded.Graph, KnowsKeys: loaded.Values.KnowsKeys}
	node := loaded.Node(t, "t.a")

	var seeds []scope.Seed
	for i := range scope.MaxKeys + 1 {
		seeds = append(seeds, seedAt(refgraph.Place{Node: node, Keys: refgraph.Keys{}.With(0, fmt.Sprint(i))}, scope.Selected))
	}

	keys, _ := scope.Close(basis, seeds[1:], scope.Findings{}).Narrowed(node)
	must.Equal(t, len(keys), scope.MaxKeys)

	whole := scope.Close(basis, seeds, scope.Findings{})
	must.Equal(t, whole.Covers(refgraph.Place{Node: node}), true)
	must.Hold(t, whole.Notes[0].Message, "t.a is planned with all its keys", fmt.Sprintf("more than %d", scope.MaxKeys))
}

func TestLookingAheadSparesTheManyReadersOfAnIdUnlessObjectsComeOrGo(t *testing.T) {
	for _, c := range []struct {
		readers int
		kind    scope.ChangeKind
		want    int
	}{
		{readers: 10, kind: scope.Updated, want: 11},
		{readers: 300, kind: scope.Updated, want: 1},
		{readers: 300, kind: scope.Replaced, want: 301},
	} {
		var text strings.Builder
		text.WriteString("resource \"t\" \"first\" {}\nresource \"t\" \"hub\" { v = t.first.v }\nresource \"t\" \"next\" { v = t.hub.v }\n")
		for i := range c.readers {
			fmt.Fprintf(&text, "resource \"t\" \"reader%d\" { v = t.hub.id }\n", i)
		}

		loaded := configtest.Files{"main.tf": text.String()}.Load(t)
		basis := scope.Basis{Graph: loaded.Graph}
		first := loaded.Node(t, "t.first")
		seeds := []scope.Seed{seedAt(refgraph.Place{Node: first}, scope.Selected)}

		findings := scope.NewFindings()
		planned := scope.Close(basis, seeds, findings)
		findings.Changes[first.Blocks()[0]] = []scope.Change{{Kind: c.kind, Attributes: []string{"v"}}}

		ahead := scope.Close(basis, seeds, findings).LookAhead(planned, findings)
		must.Equal(t, len(ahead), c.want)
		must.Equal(t, ahead[0].Place.String(), "t.next")
	}
}
