package store_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/google/uuid"

	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

const recordScheme = 1

var recordSalt = []byte("salt")

// contents maps the address of each instance to the fields of its object, and "output.NAME" to a value. Both are JSON.
type contents map[string]string

// object returns the fields of an object that has the attributes x and y.
func object(x, y int) string { return fmt.Sprintf(`"attributes":{"x":%d,"y":%d}`, x, y) }

// with returns a copy of c in which the entries of changes replace its own. An empty one removes.
func (c contents) with(changes contents) contents {
	changed := contents{}
	maps.Copy(changed, c)
	maps.Copy(changed, changes)
	maps.DeleteFunc(changed, func(_, fields string) bool { return fields == "" })
	return changed
}

func (c contents) file(t must.T, lineage string, serial uint64) *statefile.File {
	var outputs, resources []string
	objects := map[addr.Resource][]string{}

	for address, fields := range c {
		if name, isOutput := strings.CutPrefix(address, "output."); isOutput {
			outputs = append(outputs, fmt.Sprintf(`%q:{"value":%s}`, name, fields))
			continue
		}

		instance := must.Get(addr.ParseInstance(address))(t)
		if key := strings.Trim(instance.Key.String(), "[]"); key != "" {
			fields = `"index_key":` + key + "," + fields
		}
		objects[instance.Resource] = append(objects[instance.Resource], "{"+fields+"}")
	}

	for resource, list := range objects {
		_, resourceType, name := resource.Block().Parts()
		resources = append(resources, fmt.Sprintf(`{"module":%s,"mode":"managed","type":%q,"name":%q,"provider":"provider.t","instances":[%s]}`,
			labtest.JSON(resource.Module().String()), resourceType, name, strings.Join(list, ",")))
	}

	return labtest.Parse(t, fmt.Appendf(nil, `{"version":4,"serial":%d,"lineage":%q,"outputs":{%s},"resources":[%s]}`,
		serial, lineage, strings.Join(outputs, ","), strings.Join(resources, ",")))
}

// unitAt returns the unit of a block or an output, or the part of a block that an address with keys names.
func unitAt(t must.T, address string) model.Unit {
	target := must.Get(addr.ParseTarget(address))(t)
	block, _ := target.Block()

	if !target.Keyed() {
		return model.Unit{Symbol: block.Symbol()}
	}
	return model.Unit{Symbol: block.Symbol(), Part: target}
}

func addressOfUnit(unit model.Unit) string {
	if unit.Part == (addr.Target{}) {
		return unit.Symbol.String()
	}
	return unit.Part.String()
}

// fingerprints reads lines such as "t.app t.hub:x t.db", which name a unit and then what it reads.
func fingerprints(t must.T, lines ...string) []model.Fingerprint {
	list := make([]model.Fingerprint, len(lines))
	for i, line := range lines {
		words := strings.Fields(line)
		list[i] = model.Fingerprint{Unit: unitAt(t, words[0]), Digest: []byte("digest")}

		for _, word := range words[1:] {
			from, attribute, _ := strings.Cut(word, ":")
			list[i].Reads = append(list[i].Reads, model.Input{From: must.Get(addr.ParseTarget(from))(t), Attribute: attribute})
		}
	}
	return list
}

// verdicts maps the address of each unit to the reason why its entry is void, or to "" if it is not.
type verdicts map[string]model.Voided

// recorded is one state whose record is under test.
type recorded struct {
	t    must.T
	ctx  context.Context
	db   *store.Store
	name model.StateName
	// contents is what the state holds.
	contents contents
}

func newRecorded(ctx context.Context, t must.T, db *store.Store) *recorded {
	return &recorded{t: t, ctx: ctx, db: db, name: freshName()}
}

func (r *recorded) head() model.Snapshot { return must.Get(r.db.Head(r.ctx, r.name))(r.t) }

func (r *recorded) write(changes contents) { r.writeAs(writer, changes) }

func (r *recorded) writeAs(by store.Writer, changes contents) {
	r.t.Helper()

	head := r.head()
	if !head.Exists() {
		head.Lineage = "test"
	}

	r.contents = r.contents.with(changes)
	must.Get(r.db.Write(r.ctx, r.name, r.contents.file(r.t, head.Lineage, head.Serial+1), by))(r.t)
}

func (r *recorded) settlement(lines ...string) model.Settlement {
	return model.Settlement{Scheme: recordScheme, Salt: recordSalt, Fingerprints: fingerprints(r.t, lines...)}
}

func (r *recorded) whole(lines ...string) model.Settlement {
	settlement := r.settlement(lines...)
	settlement.Whole = true
	return settlement
}

func (r *recorded) replace(lines ...string) {
	r.t.Helper()
	must.OK(r.t, r.db.ReplaceRecord(r.ctx, r.name, r.whole(lines...), r.head().Commit, "test"))
}

// plan returns the claim of a plan on the head that writes some blocks and outputs.
func (r *recorded) plan(mode model.Mode, writes ...string) model.Claim {
	claim := model.Claim{ID: uuid.New(), Mode: mode}
	if head := r.head(); head.Exists() {
		claim.Version = head.Number
		claim.Commit = head.Commit
	}

	for _, address := range writes {
		if name, isOutput := strings.CutPrefix(address, "output."); isOutput {
			claim.Writes.Outputs = append(claim.Writes.Outputs, name)
		} else {
			claim.Writes.Blocks = append(claim.Writes.Blocks, must.Get(addr.ParseBlock(address))(r.t))
		}
	}
	return claim
}

func (r *recorded) begin(claim model.Claim) model.Claim { return r.beginFor(time.Minute, claim) }

func (r *recorded) beginFor(lease time.Duration, claim model.Claim) model.Claim {
	r.t.Helper()
	must.OK(r.t, r.db.BeginApply(r.ctx, r.name, store.ApplyStart{Claim: claim, SecretHash: claim.ID[:], Lease: lease}))
	return claim
}

// save sends changes as the binary of an apply would.
func (r *recorded) save(claim model.Claim, changes contents) {
	r.t.Helper()

	if claim.Mode == model.Full {
		r.writeAs(store.Writer{Actor: "test", Apply: &claim.ID}, changes)
		return
	}

	r.contents = r.contents.with(changes)
	file := slice.Cut(r.contents.file(r.t, slice.Lineage(claim.ID), r.head().Serial+1), claim.Writes)
	must.OK(r.t, r.db.SaveSlice(r.ctx, r.name, claim.ID, claim.Keys.Index().Narrow(file), model.Caller{}, time.Minute))
}

func (r *recorded) end(claim model.Claim, outcome model.Outcome) {
	r.t.Helper()
	must.Get(r.db.EndApply(r.ctx, r.name, claim.ID, outcome, "", nil))(r.t)
}

// settle returns why the settlement was left out, if it was.
func (r *recorded) settle(claim model.Claim, settlement model.Settlement) string {
	r.t.Helper()
	return must.Get(r.db.SettleApply(r.ctx, r.name, claim.ID, "", nil, settlement))(r.t).Unsettled
}

// compareAll compares the record with sums that no bucket has.
func (r *recorded) compareAll() store.RecordComparison {
	r.t.Helper()
	return must.Get(r.db.CompareRecord(r.ctx, r.name, recordScheme, bytes.Repeat([]byte{1}, 8*model.Buckets)))(r.t)
}

// verdicts describes the record, which must exist.
func (r *recorded) verdicts() verdicts {
	r.t.Helper()

	comparison := r.compareAll()
	must.Equal(r.t, comparison.Exists, true)

	got := verdicts{}
	for _, entry := range comparison.Entries {
		got[addressOfUnit(entry.Unit)] = entry.Voided
	}
	return got
}

func (r *recorded) requireRecord(want verdicts) {
	r.t.Helper()
	must.Equal(r.t, r.verdicts(), want)
}

// requireVoid is requireRecord for only the void entries.
func (r *recorded) requireVoid(want verdicts) {
	r.t.Helper()

	got := r.verdicts()
	maps.DeleteFunc(got, func(_ string, voided model.Voided) bool { return voided == "" })
	must.Equal(r.t, got, want)
}

func (r *recorded) requireNoRecord() {
	r.t.Helper()

	comparison := r.compareAll()
	comparison.Head = model.Version{}
	must.Equal(r.t, comparison, store.RecordComparison{})
}

// exec runs a statement in which STATE stands for the id of the state.
func (r *recorded) exec(statement string) store.Table {
	r.t.Helper()
	statement = strings.ReplaceAll(statement, "STATE", fmt.Sprint(r.head().StateID))
	return must.Get(r.db.RunSQL(r.ctx, statement, true, "test"))(r.t)
}
