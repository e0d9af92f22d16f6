package store_test

import (
	"fmt"
	"testing"
	"time"

	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/store"
)

// planKey returns the claim of a plan that writes module.m[key].t.svc.
func (r *recorded) planKey(key string) model.Claim {
	claim := r.plan(model.Reduced, "module.m.t.svc")
	claim.Keys = slice.Keys{{Of: addr.Module{}.Child("m").Target(), Keys: []string{key}}}
	return claim
}

func TestAScopedApplyVoidsFirstAndSettlesLast(t *testing.T) {
	onHubEstates(t, map[string]func(*recorded){
		"a failure leaves its writes void": func(r *recorded) {
			apply := r.begin(r.plan(model.Reduced, "t.hub", "output.a"))
			r.requireVoid(verdicts{"t.hub": byApply, "output.a": byApply})

			r.end(apply, model.Failed)
			must.Hold(r.t, r.settle(apply, r.settlement("t.hub")), "already ended")
			r.requireVoid(verdicts{"t.hub": byApply, "output.a": byApply})
		},
		"a success settles only what it names, and only once": func(r *recorded) {
			apply := r.begin(r.plan(model.Reduced, "t.hub", "t.readsx"))
			r.save(apply, contents{"t.hub": object(1, 0), "t.readsx": object(1, 0)})
			r.end(apply, model.Released)

			settlement := r.settlement("t.hub", "t.readsx t.hub:y")
			must.Equal(r.t, r.settle(apply, settlement), "")
			r.requireVoid(verdicts{"t.readsall": byUpstream})

			r.write(contents{"t.hub": object(1, 1)})
			must.Equal(r.t, r.settle(apply, settlement), "")
			r.requireVoid(verdicts{"t.hub": byWrite, "t.readsx": byUpstream, "t.readsy": byUpstream, "t.readsall": byUpstream})
		},
		"what is gone is forgotten": func(r *recorded) {
			r.replace("t.hub", "t.readsx")
			apply := r.begin(r.plan(model.Reduced, "t.readsx"))
			r.save(apply, contents{"t.readsx": ""})

			settlement := r.settlement()
			settlement.Forget = []model.Unit{unitAt(r.t, "t.readsx"), unitAt(r.t, "t.never")}
			must.Equal(r.t, r.settle(apply, settlement), "")
			r.requireRecord(verdicts{"t.hub": ""})
		},
		"keys narrow what is voided": func(r *recorded) {
			r.replace(inA, inB, "module.m.t.svc", `module.m.t.svc["own"]`, `module.m["b"].t.svc["own"]`)
			r.begin(r.planKey("a"))
			r.requireVoid(verdicts{inA: byApply, "module.m.t.svc": byApply, `module.m.t.svc["own"]`: byApply})
		},
		"applies of two keys both settle": func(r *recorded) {
			r.replace(inA, inB)
			first := r.begin(r.planKey("a"))
			second := r.begin(r.planKey("b"))
			r.save(first, contents{inA: object(1, 0)})
			r.save(second, contents{inB: object(1, 0)})

			must.Equal(r.t, r.settle(first, r.settlement(inA)), "")
			r.requireRecord(verdicts{inA: "", inB: byApply})
			must.Equal(r.t, r.settle(second, r.settlement(inB)), "")
			r.requireRecord(verdicts{inA: "", inB: ""})
		},
		"a resource's own keys do too": func(r *recorded) {
			r.replace(inA, `module.m["a"].t.svc["p"]`, `module.m["a"].t.svc["q"]`, `module.m.t.svc["p"]`, `module.m.t.svc["q"]`)
			claim := r.plan(model.Reduced, "module.m.t.svc")
			claim.Keys = slice.Keys{{Of: claim.Writes.Blocks[0].Target(), Keys: []string{"p"}}}
			r.begin(claim)
			r.requireVoid(verdicts{inA: byApply, `module.m["a"].t.svc["p"]`: byApply, `module.m.t.svc["p"]`: byApply})
		},
		"a save of one key of a resource reaches only that key's readers": func(r *recorded) {
			r.write(contents{`t.wide["p"]`: object(0, 0), `t.wide["q"]`: object(0, 0)})
			r.replace(`t.wide["p"]`, `t.wide["q"]`, `t.readsp t.wide["p"]:x`, `t.readsq t.wide["q"]:x`)

			claim := r.plan(model.Reduced, "t.wide")
			claim.Keys = slice.Keys{{Of: claim.Writes.Blocks[0].Target(), Keys: []string{"p"}}}
			r.save(r.begin(claim), contents{`t.wide["p"]`: object(1, 0)})

			must.Equal(r.t, r.settle(claim, r.settlement(`t.wide["p"]`)), "")
			r.requireVoid(verdicts{"t.readsp": byUpstream})
		},
		"a tainted object stays void": func(r *recorded) {
			apply := r.begin(r.plan(model.Reduced, "t.readsx", "t.readsy"))
			r.save(apply, contents{"t.readsx": `"status":"tainted"`})
			must.Equal(r.t, r.settle(apply, r.settlement("t.readsx", "t.readsy")), "")
			r.requireVoid(verdicts{"t.readsx": byApply})
		},
		"an expired lease that is taken up voids again": func(r *recorded) {
			apply := r.beginFor(-time.Second, r.plan(model.Reduced, "t.hub"))
			r.replace(hubUnits...)
			must.OK(r.t, r.db.RenewApply(r.ctx, r.name, apply.ID, time.Minute))
			r.requireVoid(verdicts{"t.hub": byApply})
		},
	})
}

func TestEntriesForNewInstancesGiveWayToTheSettlement(t *testing.T) {
	create := func(r *recorded, keys int) (apply model.Claim, addresses []string) {
		created := contents{}
		for i := range keys {
			addresses = append(addresses, fmt.Sprintf(`t.new["%d"]`, i))
			created[addresses[i]] = object(0, 0)
		}

		apply = r.begin(r.plan(model.Reduced, "t.new"))
		r.save(apply, created)
		return apply, addresses
	}

	onHubEstates(t, map[string]func(*recorded){
		"keys to a whole block": func(r *recorded) {
			apply, _ := create(r, 2)
			r.requireVoid(verdicts{`t.new["0"]`: byApply, `t.new["1"]`: byApply})
			r.settle(apply, r.settlement("t.new"))
			r.requireVoid(nil)
		},
		"a whole block to its keys": func(r *recorded) {
			apply, addresses := create(r, 101)
			r.settle(apply, r.settlement(addresses...))
			r.requireVoid(nil)
		},
		"but not if a key is left over": func(r *recorded) {
			apply, addresses := create(r, 101)
			r.settle(apply, r.settlement(addresses[1:]...))
			r.requireVoid(verdicts{"t.new": byApply})
		},
	})
}

func TestASettlementThatIsNoLongerTrue(t *testing.T) {
	// released returns an apply of t.readsx, which reads t.hub, whose binary has finished.
	released := func(r *recorded) model.Claim {
		claim := r.plan(model.Reduced, "t.readsx")
		claim.Reads = r.plan(model.Reduced, "t.hub").Writes

		r.save(r.begin(claim), contents{"t.readsx": object(1, 0)})
		r.end(claim, model.Released)
		return claim
	}
	requireLeftOut := func(r *recorded, apply model.Claim, settlement model.Settlement, reason string) {
		r.t.Helper()
		before := r.compareAll()
		must.Hold(r.t, r.settle(apply, settlement), reason)
		must.Equal(r.t, r.compareAll(), before)
	}

	onHubEstates(t, map[string]func(*recorded){
		"an unrelated write does no harm": func(r *recorded) {
			apply := released(r)
			r.write(contents{inB: object(0, 1)})
			must.Equal(r.t, r.settle(apply, r.settlement("t.readsx t.hub:x "+inA)), "")
			r.requireVoid(verdicts{inB: byWrite})
		},
		"a write to what it wrote": func(r *recorded) {
			apply := released(r)
			r.write(contents{"t.readsx": object(2, 0)})
			requireLeftOut(r, apply, r.settlement("t.readsx"), "has written t.readsx")
		},
		"a write to what it reserved for reading": func(r *recorded) {
			apply := released(r)
			r.write(contents{"t.hub": object(1, 0)})
			requireLeftOut(r, apply, r.settlement("t.readsx"), "has written t.hub")
		},
		"a write, before it began, to what a fingerprint reads": func(r *recorded) {
			apply := r.plan(model.Reduced, "t.readsx")
			r.write(contents{inA: object(1, 0)})
			requireLeftOut(r, r.begin(apply), r.settlement("t.readsx "+inA+":x"), "has written module.m.t.svc")
		},
		"a write to what it would forget": func(r *recorded) {
			apply := released(r)
			r.write(contents{"output.new": "1"})

			settlement := r.settlement()
			settlement.Forget = []model.Unit{unitAt(r.t, "output.new")}
			requireLeftOut(r, apply, settlement, "has written output.new")
		},
		"another salt": func(r *recorded) {
			settlement := r.settlement("t.readsx")
			settlement.Salt = []byte("pepper")
			requireLeftOut(r, released(r), settlement, "is gone")
		},
		"another scheme": func(r *recorded) {
			settlement := r.settlement("t.readsx")
			settlement.Scheme++
			requireLeftOut(r, released(r), settlement, "is gone")
		},
		"no record": func(r *recorded) {
			r.end(r.begin(r.plan(model.Full)), model.Failed)
			requireLeftOut(r, released(r), r.settlement("t.readsx"), "is gone")
		},
		"a kept save": func(r *recorded) {
			apply := r.begin(r.plan(model.Reduced, "t.readsx"))
			outside := contents{"t.surprise": object(0, 0)}.file(r.t, slice.Lineage(apply.ID), 5)
			must.Fail(r.t, r.db.SaveSlice(r.ctx, r.name, apply.ID, outside, model.Caller{}, time.Minute), "was kept")
			requireLeftOut(r, apply, r.settlement("t.readsx"), "was kept")
		},
		"a pruned history": func(r *recorded) {
			apply := released(r)
			r.write(contents{"t.hub": object(1, 0)})
			r.write(nil)
			must.Get(r.db.Prune(r.ctx, r.name, store.Retention{Newest: 1}, true, "test"))(r.t)
			requireLeftOut(r, apply, r.settlement("t.readsx t.hub"), "no longer knows")
		},
		"what another apply is changing stays void": func(r *recorded) {
			apply := released(r)
			r.begin(r.plan(model.Reduced, "t.hub"))
			must.Equal(r.t, r.settle(apply, r.settlement("t.readsx", "t.hub")), "")
			r.requireVoid(verdicts{"t.hub": byApply})
		},
		"and so does what one has failed to change since": func(r *recorded) {
			apply := released(r)
			r.end(r.begin(r.plan(model.Reduced, "t.readsx")), model.Failed)
			must.Equal(r.t, r.settle(apply, r.settlement("t.readsx")), "")
			r.requireVoid(verdicts{"t.readsx": byApply})
		},
	})
}

func TestAFullApplyAndTheRecord(t *testing.T) {
	onHubEstates(t, map[string]func(*recorded){
		"a failure leaves no record": func(r *recorded) {
			apply := r.begin(r.plan(model.Full))
			r.requireNoRecord()
			r.end(apply, model.Failed)
			r.requireNoRows()
		},
		"a success without a settlement counts as its writes": func(r *recorded) {
			apply := r.begin(r.plan(model.Full))
			r.save(apply, contents{inB: object(1, 0)})
			r.end(apply, model.Succeeded)
			r.requireVoid(verdicts{inB: byApply, "output.every": byUpstream})
		},
		"a success may settle a part": func(r *recorded) {
			apply := r.begin(r.plan(model.Full))
			r.save(apply, contents{inB: object(1, 0), `t.new["k"]`: object(0, 0)})
			must.Equal(r.t, r.settle(apply, r.settlement(inB, "t.new")), "")
			r.requireVoid(verdicts{"output.every": byUpstream})
		},
		"a whole settlement replaces a record of another scheme": func(r *recorded) {
			r.exec(`UPDATE kld.records SET scheme = 99 WHERE state_id = STATE`)
			apply := r.begin(r.plan(model.Full))
			r.save(apply, contents{"t.hub": object(1, 0)})
			must.Equal(r.t, r.settle(apply, r.whole("t.hub")), "")
			r.requireRecord(verdicts{"t.hub": ""})
		},
		"an empty plan that is stale": func(r *recorded) {
			apply := r.plan(model.Full)
			r.write(contents{inB: object(0, 1)})
			must.Hold(r.t, r.settle(r.begin(apply), r.whole(hubUnits...)), "someone else has written")
			r.requireVoid(verdicts{inB: byWrite})
		},
		"a scoped apply that has begun since": func(r *recorded) {
			apply := r.begin(r.plan(model.Full))
			r.begin(r.plan(model.Reduced, "t.hub"))
			must.Equal(r.t, r.settle(apply, r.whole(hubUnits...)), "")
			r.requireVoid(verdicts{"t.hub": byApply})
		},
		"another full apply that still runs": func(r *recorded) {
			first, second := r.begin(r.plan(model.Full)), r.begin(r.plan(model.Full))
			must.Hold(r.t, r.settle(second, r.whole(hubUnits...)), "another full apply")
			r.requireNoRecord()

			must.Equal(r.t, r.settle(first, r.whole(hubUnits...)), "")
			r.requireVoid(nil)
		},
		"one whose kl has died is outdone": func(r *recorded) {
			r.begin(r.plan(model.Full))
			apply := r.begin(r.plan(model.Full))
			r.save(apply, contents{"t.hub": object(1, 0)})
			must.Equal(r.t, r.settle(apply, r.whole(hubUnits...)), "")
			r.requireVoid(nil)
		},
		"a save that lost its lock": func(r *recorded) {
			apply := r.begin(r.plan(model.Full))
			_, err := r.db.Write(r.ctx, r.name, r.contents.file(r.t, "test", 9), store.Writer{LockID: "lost", Apply: &apply.ID})
			must.Fail(r.t, err, "was kept")
			must.Hold(r.t, r.settle(apply, r.whole(hubUnits...)), "was kept")
			r.requireNoRecord()
		},
	})
}

func TestTheFirstApplyOfAStateWritesItsRecord(t *testing.T) {
	db := labtest.Store(t, labtest.Database(t))

	for _, mode := range []model.Mode{model.Full, model.Reduced} {
		r := newRecorded(t.Context(), t, db)

		// The second time, the state has a deleted history.
		for range 2 {
			apply := r.begin(r.plan(mode, "t.hub"))
			r.save(apply, contents{"t.hub": object(0, 0)})
			must.Equal(t, r.settle(apply, r.whole("t.hub")), "")
			r.requireRecord(verdicts{"t.hub": ""})
			must.OK(t, db.Delete(r.ctx, r.name, writer))
		}
	}

	empty := newRecorded(t.Context(), t, db)
	must.Hold(t, empty.settle(empty.begin(empty.plan(model.Full)), empty.whole()), "does not exist")
	empty.requireNoRecord()
}
