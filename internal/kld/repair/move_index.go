package repair

// This file matches the addresses of a move with those of a state, in time that follows the sum of their numbers.

import (
	"iter"

	"kld/pkg/addr"
	"kld/pkg/closure"
)

// relocationIndex has the relocations of a move by the text of their old addresses.
type relocationIndex map[string][]*relocation

// indexRelocations leaves out a relocation that is given again.
func indexRelocations(relocations []relocation) relocationIndex {
	index := relocationIndex{}
	seen := map[[2]string]bool{}

	for i, r := range relocations {
		from := r.from.String()
		ends := [2]string{from, r.to.String()}
		if !seen[ends] {
			seen[ends] = true
			index[from] = append(index[from], &relocations[i])
		}
	}
	return index
}

// taking yields the relocations under whose old address an instance lies, that with the shortest address first.
func (x relocationIndex) taking(instance addr.Instance) iter.Seq[*relocation] {
	return func(yield func(*relocation) bool) {
		for prefix := range prefixesOf(instance.String()) {
			for _, r := range x[prefix] {
				_, isUnder := below(instance, r.from, r.everyKey)
				if isUnder && !yield(r) {
					return
				}
			}
		}
	}
}

// prefixesOf yields each start of a canonical address that ends before a name or a key, and then all of it.
func prefixesOf(address string) iter.Seq[string] {
	return func(yield func(string) bool) {
		isQuoted := false

		for i := 0; i < len(address); i++ {
			switch address[i] {
			case '\\':
				i++
			case '"':
				isQuoted = !isQuoted
			case '.', '[':
				if !isQuoted && !yield(address[:i]) {
					return
				}
			}
		}
		yield(address)
	}
}

// resourcesAround yields, once, each resource that one of some addresses would name if it had no keys.
func resourcesAround(graph *closure.Graph, addresses []addr.Target) iter.Seq[addr.Resource] {
	keyless := map[string]addr.Target{}
	for _, address := range addresses {
		keyless[address.Keyless().String()] = address.Keyless()
	}

	isWithinAnother := func(text string) bool {
		for prefix := range prefixesOf(text) {
			if _, isNamed := keyless[prefix]; isNamed && prefix != text {
				return true
			}
		}
		return false
	}

	return func(yield func(addr.Resource) bool) {
		for text, address := range keyless {
			if isWithinAnother(text) {
				continue
			}
			for resource := range graph.Resources(address) {
				if !yield(resource) {
					return
				}
			}
		}
	}
}
