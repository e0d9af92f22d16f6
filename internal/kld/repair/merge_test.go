package repair

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"kld/internal/api"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

func TestAMergeFollowsTheThreeWayRule(t *testing.T) {
	must.Always(t, func(t *rapid.T) {
		started := drawState(t)
		saved := drawState(t)
		current := drawState(t)
		prefer := rapid.SampledFrom([]api.Prefer{api.PreferSave, api.PreferState}).Draw(t, "prefer")

		// The rule, on plain maps in which an absent instance has the empty id.
		base := idsOf(started.Resources...)
		writer := idsOf(saved.Resources...)
		want := idsOf(current.Resources...)

		var wantConflicts []string
		for _, address := range slices.Sorted(maps.Keys(idsOf(slices.Concat(started.Resources, saved.Resources)...))) {
			if writer[address] == base[address] || writer[address] == want[address] {
				continue
			}
			if want[address] != base[address] {
				wantConflicts = append(wantConflicts, address)
				if prefer == api.PreferState {
					continue
				}
			}
			want[address] = writer[address]
		}
		maps.DeleteFunc(want, func(_, id string) bool { return id == "" })

		steps, conflicts := mergeSteps(current, stepsBetween(started, saved), prefer)
		must.Equal(t, idsAfter(t, current, steps), want)
		must.Equal(t, conflicts, wantConflicts)
	})
}

func TestAnOutputThatOthersChangedStays(t *testing.T) {
	started := stateWithOutputs(t, map[string]string{"mine": "1", "both": "1"})
	saved := stateWithOutputs(t, map[string]string{"mine": "2", "both": "2"})
	current := stateWithOutputs(t, map[string]string{"mine": "1", "both": "3"})

	outputs := mergeOutputs(current, outputStepsBetween(started, saved))
	must.Equal(t, selectionOf(nil, outputs).Outputs, []string{"mine"})
}

func TestWhatAnApplyOnlyReadIsNotMerged(t *testing.T) {
	kept := store.Kept{File: stateOf(t, object{name: "read"}, object{name: "unreserved"})}
	kept.Reads.Blocks = blocksOf(t, "t.read")
	kept.Writes.Blocks = blocksOf(t, "t.destroyed")

	must.Equal(t, writablePart(kept).Blocks, blocksOf(t, "t.destroyed", "t.unreserved"))
}

func TestOnlyASaveWithoutALockOrAnApplyMustShareTheLineage(t *testing.T) {
	var head model.Snapshot
	head.Number = 1
	head.Format = statefile.V4
	head.Lineage = "another"

	loose := save{saved: stateOf(t)}
	must.Fail(t, requireMergeable(head, loose), "another lineage")

	locked := loose
	locked.LockID = "lock"
	must.OK(t, requireMergeable(head, locked))

	scoped := loose
	scoped.Apply = new(uuid.New())
	must.OK(t, requireMergeable(head, scoped))

	head.Format = statefile.Encrypted
	must.Fail(t, requireMergeable(head, scoped), "encrypted")
}

func blocksOf(t must.T, addresses ...string) []addr.Block {
	var blocks []addr.Block
	for _, address := range addresses {
		blocks = append(blocks, must.Get(addr.ParseBlock(address))(t))
	}
	return blocks
}
