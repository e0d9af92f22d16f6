package slice_test

import (
	"testing"

	"github.com/google/uuid"

	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

func selecting(name string) slice.Selection {
	return slice.Selection{Blocks: []addr.Block{addr.Module{}.Block(addr.Managed, "terraform_data", name)}}
}

func TestDeltaHoldsOnlyWhatIsWritten(t *testing.T) {
	save := labtest.Parse(t, labtest.State(1, labtest.Resource{Name: "hub", Value: "tidied"}, labtest.Resource{Name: "app", Value: "new"}))
	save.Checks = []statefile.Entry{{Name: "module.m.var.a"}, {Name: "module.more.var.a"}, {Name: "check.c"}}
	delta := must.Get(slice.NewDelta(save, selecting("app"), selecting("hub"), []string{"module.m"}))(t)
	must.Equal(t, delta.Content.Checks, save.Checks[:1])
	must.Equal(t, delta.Content.Resources, save.Resources[:1])

	_, err := slice.NewDelta(save, selecting("app"), slice.Selection{}, nil)
	must.Fail(t, err, "terraform_data.hub")
}

func TestACutHoldsWholeBlocksAndLeavesItsTrunk(t *testing.T) {
	trunk := labtest.Parse(t, labtest.State(1,
		labtest.Resource{Name: "app", Value: "a", Keys: []string{"0", "1"}},
		labtest.Resource{Name: "app", Value: "b", Module: "module.m"},
		labtest.Resource{Name: "apple", Value: "c"},
	))
	before := string(trunk.Bytes())

	cut := slice.Cut(trunk, selecting("app").Plus(selecting("absent")))
	must.Equal(t, labtest.Values(t, cut.Bytes()), map[string]string{"app[0]": "a", "app[1]": "a"})
	must.Equal(t, string(trunk.Bytes()), before)
}

func TestLineagesOfSlices(t *testing.T) {
	id := uuid.New()
	parsed, isSlice := slice.ParseLineage(slice.Lineage(id))
	must.Equal(t, parsed, id)
	must.Equal(t, isSlice, true)

	_, isSlice = slice.ParseLineage(id.String())
	must.Equal(t, isSlice, false)

	// A slice whose id is damaged must still not pass for a whole state.
	_, isSlice = slice.ParseLineage(slice.Lineage(id) + "x")
	must.Equal(t, isSlice, true)
}
