package graphcache_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/closure"
	"kld/pkg/graphcache"
	"kld/pkg/model"
)

// history is a Loader in memory, for one state in which each version adds one block.
type history struct {
	versions []model.Snapshot
	blocks   []closure.Block
}

func (h *history) commit(t must.T) {
	resource := must.Get(addr.ParseResource(fmt.Sprint("t.r", uuid.NewString())))(t)
	version := model.Version{Number: int64(len(h.versions) + 1), Commit: uuid.New()}

	h.blocks = append(h.blocks, closure.Block{Addr: resource.Block(), Resources: []addr.Resource{resource}})
	h.versions = append(h.versions, model.Snapshot{Version: version})
}

func (h *history) Head(context.Context, model.StateName) (model.Snapshot, error) {
	return h.versions[len(h.versions)-1], nil
}

func (h *history) LoadGraph(_ context.Context, state model.Snapshot) (*closure.Graph, error) {
	var builder closure.Builder
	for _, block := range h.blocks[:state.Number] {
		builder.Add(block)
	}
	return builder.Graph(), nil
}

func (h *history) LoadChanges(_ context.Context, from, to model.Snapshot) ([]closure.Block, bool, error) {
	return h.blocks[from.Number:to.Number], h.versions[from.Number-1].Commit == from.Commit, nil
}

// Requests come out of order, and restores reuse version numbers.
func TestEveryAnswerIsTheGraphOfItsCommit(t *testing.T) {
	ctx := t.Context()
	blocksOf := func(g *closure.Graph) []addr.Block { return slices.SortedFunc(g.Addresses(), addr.Block.Compare) }

	must.Always(t, func(t *rapid.T) {
		var source history
		budget := rapid.SampledFrom([]int64{0, 1500, 1 << 20}).Draw(t, "budget")
		cache := graphcache.New(&source, budget, nil)

		for range 30 {
			if rapid.IntRange(0, 5).Draw(t, "restore") == 5 {
				kept := rapid.IntRange(0, len(source.versions)).Draw(t, "kept")
				source = history{versions: source.versions[:kept], blocks: source.blocks[:kept]}
			}
			source.commit(t)

			behind := rapid.IntRange(0, len(source.versions)-1).Draw(t, "behind")
			asked := source.versions[len(source.versions)-1-behind]
			got := must.Get(cache.Get(ctx, asked))(t)
			if !slices.Equal(blocksOf(got), blocksOf(must.Get(source.LoadGraph(ctx, asked))(t))) {
				t.Fatalf("version %d got another commit's graph", asked.Number)
			}
			if cache.Stats().Bytes > budget {
				t.Fatalf("the cache is over its budget: %+v", cache.Stats())
			}
		}
	})
}
