package repair

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/agext/levenshtein"

	"kld/internal/testkit/must"
)

func TestNearestBlocks(t *testing.T) {
	stored := blocksOf(t, "aws_instance.web", "aws_instance.web", "aws_instance.webs", "module.app.aws_instance.wbe", "aws_vpc.main", "t.ab")

	for wanted, want := range map[string][]string{
		"aws_instance.wbe": {"aws_instance.web", "aws_instance.webs", "module.app.aws_instance.wbe"},
		"aws_instance.web": {"aws_instance.webs"},
		"t.ax":             {"t.ab"},
		"t.xy":             nil,
	} {
		must.Equal(t, must.Get(nearest(t.Context(), blocksOf(t, wanted)[0], slices.Values(stored)))(t), want)
	}
}

func TestABoundedDistanceAgreesWithTheFullOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	name := func() string {
		text := ""
		for range random.IntN(9) {
			text += []string{"a", "b", "é", "è"}[random.IntN(4)]
		}
		return text
	}

	for range 20_000 {
		a := name()
		b := name()
		must.Equal(t, editsBetween(a, b, 3), min(4, levenshtein.Distance(a, b, nil)))
	}
}

func TestAListOfSiblingsThatMayBeCutSaysSo(t *testing.T) {
	var siblings []string
	for i := range maxSiblings {
		siblings = append(siblings, fmt.Sprintf("t.a[%d]", i))
	}

	must.Equal(t, someSiblings(siblings[:2]), "t.a[0], t.a[1]")
	must.Hold(t, someSiblings(siblings), "t.a[9] and 40 more at least")
}
