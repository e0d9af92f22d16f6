package slice

import "kld/pkg/addr"

// Overlap says where the keys of two claims meet.
type Overlap struct {
	// first is, for all that either claim narrows, the first key that both hold.
	first map[addr.Target]addr.Key
	// apart is what both narrow, with no key in common.
	apart map[addr.Target]bool
}

// Overlap compares x with the keys of another claim.
func (x Index) Overlap(other Index) Overlap {
	overlap := Overlap{first: map[addr.Target]addr.Key{}, apart: map[addr.Target]bool{}}

	for step, mine := range x.sets {
		theirs := other.sets[step]
		key, found := firstShared(mine, theirs)
		overlap.first[step] = key
		overlap.apart[step] = !found && theirs != nil
	}

	for step, theirs := range other.sets {
		if x.sets[step] == nil {
			overlap.first[step], _ = firstShared(theirs, nil)
		}
	}
	return overlap
}

// In reports whether reservations of a block by both claims collide, and names a part of it that both hold.
// They collide unless both narrow the block, or the same call around it, with no key in common.
func (o Overlap) In(block addr.Block) (shared addr.Target, collide bool) {
	var keys []addr.Key
	for _, step := range stepsTo(block) {
		if o.apart[step] {
			return addr.Target{}, false
		}
		keys = append(keys, o.first[step])
	}
	return block.Target().WithKeys(keys), true
}

func firstShared(listed, other KeySet) (first addr.Key, found bool) {
	for key := range listed {
		if other.Holds(key) && (!found || key.Compare(first) < 0) {
			first = key
			found = true
		}
	}
	return first, found
}

// InSibling reports whether a resource lies in another instance of a narrowed module call that is also around block.
// Such a resource depends on its own module instance's copy of the block, and not on one that x holds.
func (x Index) InSibling(resource addr.Resource, block addr.Block) bool {
	keys := resource.Module().Target().Keys()
	for depth, call := range callsAround(resource.Block()) {
		if call.Contains(block.Module()) && !x.sets[call.Target()].Holds(keys[depth]) {
			return true
		}
	}
	return false
}
