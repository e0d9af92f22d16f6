package survey_test

import (
	"fmt"
	"slices"
	"testing"

	"kld/internal/api"
	"kld/internal/kld/survey"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
)

func blocks(t *testing.T, addresses ...string) []addr.Block {
	var parsed []addr.Block
	for _, address := range addresses {
		parsed = append(parsed, must.Get(addr.ParseBlock(address))(t))
	}
	return parsed
}

func TestOrphans(t *testing.T) {
	modules := []api.DeclaredModule{
		{Blocks: blocks(t, "t.root"), Calls: map[string]int{"eu": 1, "us": 1, "dangling": 7}},
		{Blocks: blocks(t, "t.inner")},
	}
	declared := blocks(t, "t.root", "module.eu.t.inner", "module.us.t.inner")
	orphans := blocks(t, "t.inner", "data.t.root", "module.eu.t.root", "module.gone.t.inner", "module.dangling.module.deeper.t.inner")
	slices.SortFunc(orphans, addr.Block.Compare)

	stored := slices.Concat(declared, orphans)
	slices.Reverse(stored)
	must.Equal(t, survey.Orphans(slices.Values(stored), modules), orphans)
}

func TestOrphanOutputs(t *testing.T) {
	must.Equal(t, survey.OrphanOutputs([]string{"a", "b", "c"}, []string{"z", "c", "a"}), []string{"b"})
}

func TestSymbolsIncludeTheCallsAboveABlock(t *testing.T) {
	symbols := survey.Symbols(blocks(t, "module.a.module.b.t.x"), []string{"url"})
	must.Equal(t, fmt.Sprint(symbols), "[module.a.module.b.t.x module.a.module.b module.a output.url]")
}
