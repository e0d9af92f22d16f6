package repair

import (
	"fmt"
	"testing"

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
		must.Equal(t, nearest(stored, blocksOf(t, wanted)[0]), want)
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
