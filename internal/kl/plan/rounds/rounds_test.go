package rounds

import (
	"testing"

	"kld/internal/api"
	"kld/internal/kl/plan/scope"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/slice"
)

func TestEachFailureHalvesTheLookAhead(t *testing.T) {
	ahead := lookAhead{limit: -1}

	for _, want := range []int{9, 4, 2, 1, 0} {
		ahead.take(make([]scope.Seed, 9))
		must.Equal(t, len(ahead.seeds), want)

		ahead.fail()
		must.Equal(t, ahead.seeds, nil)
	}
}

func TestWhetherASliceAnswersALaterRequest(t *testing.T) {
	asked, recorded := must.Get(addr.ParseBlock("t.b"))(t), must.Get(addr.ParseBlock("t.a"))(t)
	both := targetsOf([]addr.Block{recorded, asked})

	request := api.ClosureRequest{Addresses: targetsOf([]addr.Block{asked})}
	var reply api.Slice
	reply.Blocks = append(reply.Blocks, api.ClosureBlock{Address: recorded, Why: api.Dependency, Via: asked})

	must.Equal(t, answers(request, reply, api.ClosureRequest{Addresses: both}), true)
	must.Equal(t, answers(request, reply, request), false)
	must.Equal(t, answers(request, reply, api.ClosureRequest{Addresses: both, Outputs: []string{"o"}}), false)
	must.Equal(t, answers(request, reply, api.ClosureRequest{Addresses: both, Keys: slice.Keys{{Of: asked.Target(), Keys: []string{"k"}}}}), false)
}
