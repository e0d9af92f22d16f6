package differential

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
)

// cycleIn returns a cycle of blocks in the dependencies of a state file, or nil.
func cycleIn(state []byte) []string {
	needs := map[string][]string{}
	for _, resource := range gjson.GetBytes(state, "resources").Array() {
		address := resource.Get("type").Str + "." + resource.Get("name").Str
		if resource.Get("mode").Str == "data" {
			address = "data." + address
		}
		block := strings.TrimPrefix(blockOf(resource.Get("module").Str)+"."+address, ".")

		for _, needed := range resource.Get("instances.#.dependencies|@flatten").Array() {
			needs[block] = append(needs[block], needed.Str)
		}
	}

	finished := map[string]bool{}
	var walk func(path []string, block string) []string
	walk = func(path []string, block string) []string {
		start := slices.Index(path, block)
		if start >= 0 {
			return append(path[start:], block)
		}
		if finished[block] {
			return nil
		}

		for _, needed := range needs[block] {
			cycle := walk(append(path, block), needed)
			if cycle != nil {
				return cycle
			}
		}
		finished[block] = true

		return nil
	}

	for _, block := range slices.Sorted(maps.Keys(needs)) {
		cycle := walk(nil, block)
		if cycle != nil {
			return cycle
		}
	}

	return nil
}

func TestCycleIn(t *testing.T) {
	inModule := labtest.Resource{Module: `module.m["k"]`, Name: "b", Needs: []string{"a"}}

	ordered := labtest.State(1, labtest.Resource{Name: "a"}, inModule)
	must.Equal(t, cycleIn(ordered), nil)

	cyclic := labtest.State(1, labtest.Resource{Name: "a", Needs: []string{"module.m.terraform_data.b"}}, inModule)
	must.Equal(t, cycleIn(cyclic), []string{"module.m.terraform_data.b", "terraform_data.a", "module.m.terraform_data.b"})
}
