package slice

import (
	"maps"
	"slices"

	"kld/pkg/addr"
	"kld/pkg/statefile"
)

// MergeChecks returns the check results that replace stored, which are those of the trunk that d names.
// Of a narrowed declaration, the objects that d's keys hold come from the save, and the others stay.
func (d Delta) MergeChecks(stored []statefile.Entry) []statefile.Entry {
	type sides struct{ stored, saved statefile.Entry }

	byName := map[string]sides{}
	for _, entry := range stored {
		byName[entry.Name] = sides{stored: entry}
	}
	for _, entry := range d.Content.Checks {
		byName[entry.Name] = sides{stored: byName[entry.Name].stored, saved: entry}
	}

	index := d.Keys.Index()

	var merged []statefile.Entry
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		result := byName[name].saved

		// Outputs, variables and checks are spelled like resources, as in module.a.output.id.
		block, err := addr.ParseBlock(name)
		blockFilter := index.Filter(block)
		if err == nil && blockFilter.Narrows() {
			result = statefile.MergeCheck(byName[name].stored, result, func(object string) bool {
				instance, err := addr.ParseInstance(object)
				return err == nil && instance.Resource.Block() == block && blockFilter.Holds(instance)
			})
		}

		if result.Body != nil {
			merged = append(merged, result)
		}
	}
	return merged
}
