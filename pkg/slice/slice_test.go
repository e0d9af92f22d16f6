package slice_test

import (
	"testing"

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
