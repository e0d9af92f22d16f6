package repair

// This file takes check results along with a move. One result holds an object for each instance of its declaration,
// so it is divided if only some keys move. The outputs, variables and checks of a module are spelled like resources.

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"kld/pkg/addr"
	"kld/pkg/statefile"
)

// checkMoves is what a move does to the check results of its source.
type checkMoves struct {
	// before are the results that lose objects, and after what remains of them.
	before, after []statefile.Entry
	// arriving are the parts that leave, under their new addresses.
	arriving map[addr.Block][]statefile.Entry
}

// divideChecks divides results into what stays and what moves.
func divideChecks(results []statefile.Entry, relocations relocationIndex) checkMoves {
	moves := checkMoves{arriving: map[addr.Block][]statefile.Entry{}}

	for _, result := range results {
		moves.divide(result, relocations)
	}
	return moves
}

func (c *checkMoves) divide(result statefile.Entry, relocations relocationIndex) {
	// A result without objects, as of a count of 0, goes where an instance without keys would.
	addresses := checkObjectAddresses(result)
	if len(addresses) == 0 {
		addresses = []string{result.Name}
	}

	leaving := map[string]addr.Instance{}
	blocks := map[addr.Block]bool{}
	for _, address := range addresses {
		if to, takes := destinationOfCheck(address, relocations); takes {
			leaving[address] = to
			blocks[to.Resource.Block()] = true
		}
	}
	if len(leaving) == 0 {
		return
	}

	c.before = append(c.before, result)
	if len(leaving) < len(addresses) {
		c.after = append(c.after, withoutCheckObjects(result, func(address string) bool {
			_, leaves := leaving[address]
			return leaves
		}))
	}

	if len(leaving) < len(addresses) {
		result = withoutCheckObjects(result, func(address string) bool {
			_, leaves := leaving[address]
			return !leaves
		})
	}
	c.distribute(result, slices.SortedFunc(maps.Keys(blocks), addr.Block.Compare), leaving)
}

// distribute gives each of the sorted blocks its objects of a result, all of which go to one of them.
// It halves the blocks, since taking out one at a time would go through all the objects for each.
func (c *checkMoves) distribute(result statefile.Entry, blocks []addr.Block, leaving map[string]addr.Instance) {
	if len(blocks) == 1 {
		c.arriving[blocks[0]] = append(c.arriving[blocks[0]], renamedCheck(result, blocks[0], leaving))
		return
	}

	middle := len(blocks) / 2
	isInFirstHalf := func(address string) bool { return leaving[address].Resource.Block().Compare(blocks[middle]) < 0 }
	isInSecondHalf := func(address string) bool { return !isInFirstHalf(address) }

	c.distribute(withoutCheckObjects(result, isInSecondHalf), blocks[:middle], leaving)
	c.distribute(withoutCheckObjects(result, isInFirstHalf), blocks[middle:], leaving)
}

func destinationOfCheck(address string, relocations relocationIndex) (to addr.Instance, takes bool) {
	instance, err := addr.ParseInstance(address)
	if err != nil {
		return addr.Instance{}, false
	}

	for r := range relocations.taking(instance) {
		if to, takes := r.destination(instance); takes {
			return to, true
		}
	}
	return addr.Instance{}, false
}

func checkObjectAddresses(result statefile.Entry) []string {
	var addresses []string
	for _, object := range gjson.GetBytes(result.Body, "objects").Array() {
		addresses = append(addresses, object.Get("object_addr").Str)
	}
	return addresses
}

func withoutCheckObjects(result statefile.Entry, drops func(address string) bool) statefile.Entry {
	return statefile.MergeCheck(result, statefile.Entry{}, drops)
}

// renamedCheck returns a result under another name, with the new addresses of its objects.
func renamedCheck(result statefile.Entry, name addr.Block, addresses map[string]addr.Instance) statefile.Entry {
	var objects []json.RawMessage
	for _, object := range gjson.GetBytes(result.Body, "objects").Array() {
		objects = append(objects, withValue([]byte(object.Raw), "object_addr", addresses[object.Get("object_addr").Str]))
	}

	body := withValue(result.Body, "config_addr", name)
	if len(objects) > 0 {
		body = withValue(body, "objects", objects)
	}
	return statefile.Entry{Name: name.String(), Body: body}
}

// destinations returns the declarations whose results the target gains.
func (c checkMoves) destinations() []addr.Target {
	var targets []addr.Target
	for block := range c.arriving {
		targets = append(targets, block.Target())
	}
	return targets
}

// inTarget merges what arrives with the results that the target has for its destinations.
func (c checkMoves) inTarget(stored []statefile.Entry) (before, after []statefile.Entry) {
	byName := map[string]statefile.Entry{}
	for _, result := range stored {
		byName[result.Name] = result
	}

	for _, block := range slices.SortedFunc(maps.Keys(c.arriving), addr.Block.Compare) {
		merged, isStored := byName[block.String()]
		if isStored {
			before = append(before, merged)
		}

		for _, part := range c.arriving[block] {
			arrives := map[string]bool{}
			for _, address := range checkObjectAddresses(part) {
				arrives[address] = true
			}
			merged = statefile.MergeCheck(merged, part, func(address string) bool { return arrives[address] })
		}
		after = append(after, merged)
	}
	return before, after
}
