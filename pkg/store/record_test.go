package store_test

import (
	"bytes"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/google/uuid"

	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

const (
	byApply    = model.VoidedByApply
	byWrite    = model.VoidedByWrite
	byUpstream = model.VoidedByUpstream

	inA = `module.m["a"].t.svc`
	inB = `module.m["b"].t.svc`
)

// hubUnits are the units of hubEstate, with what they read.
var hubUnits = []string{
	"t.hub", "t.readsx t.hub:x", "t.readsy t.hub:y", "t.readsall t.hub",
	inA, inB, "output.a " + inA + ":x", "output.every module.m.t.svc:x",
}

// hubEstate returns a state with a record in which nothing is void.
func hubEstate(t *testing.T, db *store.Store) *recorded {
	r := newRecorded(t.Context(), t, db)
	r.write(contents{
		"t.hub": object(0, 0), "t.readsx": object(0, 0), "t.readsy": object(0, 0), "t.readsall": object(0, 0),
		inA: object(0, 0), inB: object(0, 0), "output.a": "0", "output.every": "0",
	})
	r.replace(hubUnits...)
	return r
}

// onHubEstates runs each case on a hubEstate of its own.
func onHubEstates(t *testing.T, cases map[string]func(r *recorded)) {
	db := labtest.Store(t, labtest.Database(t))
	for name, run := range cases {
		t.Run(name, func(t *testing.T) { run(hubEstate(t, db)) })
	}
}

func TestAWriteVoidsWhatItChangesAndTheReaders(t *testing.T) {
	hubAlone := verdicts{"t.hub": byWrite}
	everyReader := verdicts{"t.hub": byWrite, "t.readsx": byUpstream, "t.readsy": byUpstream, "t.readsall": byUpstream}

	cases := map[string]struct {
		changes contents
		want    verdicts
	}{
		"only the serial":  {nil, nil},
		"one attribute":    {contents{"t.hub": object(1, 0)}, verdicts{"t.hub": byWrite, "t.readsx": byUpstream, "t.readsall": byUpstream}},
		"a new attribute":  {contents{"t.hub": `"attributes":{"x":0,"y":0,"z":0}`}, verdicts{"t.hub": byWrite, "t.readsall": byUpstream}},
		"bookkeeping":      {contents{"t.hub": object(0, 0) + `,"private":"p","dependencies":["t.z"],"create_before_destroy":true`}, hubAlone},
		"no secret paths":  {contents{"t.hub": object(0, 0) + `,"sensitive_attributes":[]`}, hubAlone},
		"a deposed object": {contents{"t.hub": object(0, 0) + `},{"deposed":"00000001",` + object(1, 1)}, hubAlone},
		"a secret path":    {contents{"t.hub": object(0, 0) + `,"sensitive_attributes":[[{"type":"get_attr","value":"x"}]]`}, everyReader},
		"the status":       {contents{"t.hub": object(0, 0) + `,"status":"tainted"`}, everyReader},
		"a removal":        {contents{"t.hub": ""}, everyReader},
		"one key":          {contents{inA: object(1, 0)}, verdicts{inA: byWrite, "output.a": byUpstream, "output.every": byUpstream}},
		"the other key":    {contents{inB: object(1, 0)}, verdicts{inB: byWrite, "output.every": byUpstream}},
		"a new key": {
			contents{`module.m["c"].t.svc[0]`: object(0, 0)},
			verdicts{`module.m["c"].t.svc`: byWrite, "output.every": byUpstream},
		},
		"a new block": {contents{"t.new[0]": object(0, 0), "t.new[1]": object(0, 0)}, verdicts{"t.new": byWrite}},
		"outputs": {
			contents{"output.a": "1", "output.every": "", "output.new": "1", "output.not a name": "1"},
			verdicts{"output.a": byWrite, "output.every": byWrite, "output.new": byWrite},
		},
	}

	db := labtest.Store(t, labtest.Database(t))
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			r := hubEstate(t, db)
			r.write(c.changes)
			r.requireVoid(c.want)
		})
	}
}

func TestOtherWaysOfWriting(t *testing.T) {
	onHubEstates(t, map[string]func(*recorded){
		"many new keys are one entry": func(r *recorded) {
			added := contents{}
			for i := range 101 {
				added[fmt.Sprintf(`t.new["%d"]`, i)] = object(0, 0)
			}
			r.write(added)
			r.requireVoid(verdicts{"t.new": byWrite})
		},
		"another provider": func(r *recorded) {
			text := r.contents.file(r.t, "test", 9).Bytes()
			text = bytes.Replace(text, []byte(`"name":"hub","provider":"provider.t"`), []byte(`"name":"hub","provider":"provider.u"`), 1)
			must.Get(r.db.Write(r.ctx, r.name, labtest.Parse(r.t, text), writer))(r.t)
			r.requireVoid(verdicts{"t.hub": byWrite})
		},
		"a repair of one resource": func(r *recorded) {
			hub := func(x int) statefile.Resource {
				return contents{"t.hub": object(x, 0)}.file(r.t, "test", 0).Resources[0]
			}
			must.Get(r.db.Edit(r.ctx, store.Edit{
				Base:      r.head(),
				Kind:      model.KindRollback,
				Resources: []store.ResourceEdit{{Before: hub(0), After: hub(1)}},
				Content:   &statefile.File{},
			}))(r.t)
			r.requireVoid(verdicts{"t.hub": byWrite, "t.readsx": byUpstream, "t.readsall": byUpstream})
		},
		"another lineage": func(r *recorded) {
			must.Get(r.db.Write(r.ctx, r.name, r.contents.file(r.t, "other", 1), writer))(r.t)
			r.requireNoRecord()
		},
		"an opaque state": func(r *recorded) {
			must.Get(r.db.Write(r.ctx, r.name, labtest.Parse(r.t, []byte(`{"version":3,"serial":5,"lineage":"test","modules":[]}`)), writer))(r.t)
			r.requireNoRecord()
			must.Fail(r.t, r.db.ReplaceRecord(r.ctx, r.name, r.whole(), r.head().Commit, "test"), "format 3")

			r.write(nil)
			r.requireNoRecord()
		},
		"a deletion": func(r *recorded) {
			must.OK(r.t, r.db.Delete(r.ctx, r.name, writer))
			r.requireNoRecord()
			r.requireNoRows()

			r.write(nil)
			r.requireNoRecord()
		},
	})
}

func TestALargeWriteChangesAllAttributesPastTheLimit(t *testing.T) {
	r := newRecorded(t.Context(), t, labtest.Store(t, labtest.Database(t)))
	wide := func(x int) contents {
		instances := contents{}
		for i := range 10_001 {
			instances[fmt.Sprintf("t.wide[%d]", i)] = object(x, 0)
		}
		return instances
	}

	r.write(wide(0))
	r.replace("t.wide", "t.readsy t.wide:y")
	r.write(wide(1))
	r.requireVoid(verdicts{"t.wide": byWrite, "t.readsy": byUpstream})
}

func (r *recorded) requireNoRows() {
	r.t.Helper()
	table := r.exec(`SELECT state_id FROM kld.records WHERE state_id = STATE UNION SELECT state_id FROM kld.fingerprints WHERE state_id = STATE`)
	must.Equal(r.t, len(table.Rows), 0)
}

func TestCompareSendsOnlyTheBucketsThatDiffer(t *testing.T) {
	r := hubEstate(t, labtest.Store(t, labtest.Database(t)))
	compare := func(scheme int, sums []byte) store.RecordComparison {
		return must.Get(r.db.CompareRecord(r.ctx, r.name, scheme, sums))(t)
	}

	mine := fingerprints(t, hubUnits...)
	same := store.RecordComparison{Head: r.head().Version, Exists: true, Salt: recordSalt}
	must.Equal(t, compare(recordScheme, nil), same)
	must.Equal(t, compare(recordScheme, model.BucketSums(mine)), same)
	must.Equal(t, compare(recordScheme+1, nil), store.RecordComparison{Head: r.head().Version})

	mine[1].Digest = []byte("edited")
	edited := compare(recordScheme, model.BucketSums(mine))
	must.Equal(t, edited.Differing, []int{mine[1].Bucket()})
	must.Equal(t, edited.Entries, fingerprints(t, "t.readsx"))

	_, err := r.db.CompareRecord(r.ctx, r.name, recordScheme, []byte("short"))
	must.Fail(t, err, "5 bytes", "4096")

	newRecorded(t.Context(), t, r.db).requireNoRecord()
}

func TestReplacingARecord(t *testing.T) {
	replace := func(r *recorded, commit uuid.UUID) error {
		return r.db.ReplaceRecord(r.ctx, r.name, r.whole("t.hub"), commit, "test")
	}

	onHubEstates(t, map[string]func(*recorded){
		"takes the place of every entry, and is audited": func(r *recorded) {
			long := `t.long["` + strings.Repeat(uuid.NewString(), 200) + `"]`
			r.replace("t.hub", long+" "+long)
			r.requireRecord(verdicts{"t.hub": "", long: ""})

			events := must.Get(r.db.Audit(r.ctx, store.AuditFilter{State: r.name.Name, Action: "record."}, 1<<62, 1))(r.t)
			must.Equal(r.t, events[0].Detail, "2 fingerprints at version 1")
		},
		"never settles a tainted or deposed object": func(r *recorded) {
			r.write(contents{inA: `"status":"tainted"`, "t.hub": `"deposed":"00000001"`})
			r.replace(hubUnits...)
			r.requireVoid(verdicts{inA: byWrite, "t.hub": byWrite})
		},
		"not after a write": func(r *recorded) {
			seen := r.head().Commit
			r.write(nil)
			must.Fail(r.t, replace(r, seen), "moved on to version 2")
		},
		"not under a lock": func(r *recorded) {
			must.OK(r.t, r.db.Lock(r.ctx, r.name, "id", []byte("{}"), "test"))
			must.Fail(r.t, replace(r, r.head().Commit), "is locked")
		},
		"not during a scoped apply": func(r *recorded) {
			r.begin(r.plan(model.Reduced, "t.readsx"))
			must.Fail(r.t, replace(r, r.head().Commit), "is reserved")
		},
		"not during a full apply": func(r *recorded) {
			r.begin(r.plan(model.Full))
			must.Fail(r.t, replace(r, r.head().Commit), "the full apply")
		},
		"not without a state": func(r *recorded) {
			r.name = freshName()
			must.Fail(r.t, replace(r, uuid.Nil), "there is no state")
		},
	})
}

func TestASettlementMustBeValid(t *testing.T) {
	r := hubEstate(t, labtest.Store(t, labtest.Database(t)))
	module := func(name string) addr.Target { return addr.Module{}.Child(name).Target() }

	for want, spoil := range map[string]func(*model.Settlement){
		"its salt":         func(s *model.Settlement) { s.Salt = nil },
		"needs a symbol":   func(s *model.Settlement) { s.Fingerprints[0].Unit = model.Unit{} },
		"needs a digest":   func(s *model.Settlement) { s.Fingerprints[0].Digest = make([]byte, 65) },
		"but has a digest": func(s *model.Settlement) { s.Fingerprints[0].Voided = byWrite },
		"unknown reason":   func(s *model.Settlement) { s.Fingerprints[0].Voided = "whim" },
		"has a part":       func(s *model.Settlement) { s.Fingerprints[0].Part = module("other") },
		"not a block":      func(s *model.Settlement) { s.Fingerprints[0].Reads = []model.Input{{From: module("m")}} },
		"two fingerprints": func(s *model.Settlement) { s.Fingerprints = append(s.Fingerprints, s.Fingerprints[0]) },
	} {
		settlement := r.whole(inA)
		spoil(&settlement)
		must.Fail(t, r.db.ReplaceRecord(r.ctx, r.name, settlement, r.head().Commit, "test"), want)
	}
}

// An older kld writes versions and applies, and leaves the record as it is.
func TestARecordThatWasNotKeptTrueIsNone(t *testing.T) {
	asOlderKld := func(r *recorded, change func()) {
		r.exec(`CREATE TABLE public.aside_STATE AS SELECT * FROM kld.records WHERE state_id = STATE`)
		r.exec(`DELETE FROM kld.records WHERE state_id = STATE`)
		change()
		r.exec(`INSERT INTO kld.records SELECT * FROM public.aside_STATE`)
	}

	onHubEstates(t, map[string]func(*recorded){
		"a write": func(r *recorded) {
			asOlderKld(r, func() { r.write(contents{"t.hub": object(1, 1)}) })
			r.requireNoRecord()

			r.write(nil)
			r.requireNoRows()
		},
		"an apply without a save": func(r *recorded) {
			asOlderKld(r, func() { r.end(r.begin(r.plan(model.Reduced, "t.hub")), model.Failed) })
			r.requireNoRecord()

			r.begin(r.plan(model.Reduced, "t.readsx"))
			r.requireNoRows()
		},
		"prune removes it, but keeps a true one": func(r *recorded) {
			prune := func() { must.Get(r.db.Prune(r.ctx, r.name, store.Retention{Newest: 1}, true, "test"))(r.t) }

			r.write(nil)
			prune()
			r.requireVoid(nil)

			asOlderKld(r, func() { r.write(nil) })
			must.Equal(r.t, must.Get(r.db.Check(r.ctx, r.head()))(r.t), nil)
			prune()
			r.requireNoRows()
		},
		"purge removes any": func(r *recorded) {
			id := r.head().StateID
			must.Get(r.db.Purge(r.ctx, r.name, true, "test"))(r.t)
			must.Equal(r.t, len(r.exec(fmt.Sprint(`SELECT FROM kld.fingerprints WHERE state_id = `, id)).Rows), 0)
		},
	})
}

func TestADamagedRecord(t *testing.T) {
	const ofHub = ` WHERE state_id = STATE AND symbol = 't.hub'`
	cases := map[string]func(*recorded){}

	for statement, problem := range map[string]string{
		`UPDATE kld.fingerprints SET digest = 'other'` + ofHub:         "sums do not match",
		`DELETE FROM kld.fingerprints` + ofHub:                         "sums do not match",
		`UPDATE kld.fingerprints SET part = '['` + ofHub:               `"t.hub" cannot be read`,
		`UPDATE kld.records SET sums = 'short' WHERE state_id = STATE`: "sums do not match",
	} {
		cases[statement] = func(r *recorded) {
			r.exec(statement)
			r.requireNoRecord()
			must.Hold(r.t, strings.Join(must.Get(r.db.Check(r.ctx, r.head()))(r.t), "\n"), "the record is damaged", problem)

			r.write(contents{"t.hub": object(1, 1)})
			r.requireNoRecord()

			must.Equal(r.t, r.settle(r.begin(r.plan(model.Full)), r.whole(hubUnits...)), "")
			r.requireVoid(nil)
			must.Equal(r.t, must.Get(r.db.Check(r.ctx, r.head()))(r.t), nil)
		}
	}

	maps.Copy(cases, map[string]func(*recorded){
		"readers that cannot be found": func(r *recorded) {
			r.exec(`UPDATE kld.fingerprints SET read_tokens = '{}' WHERE state_id = STATE AND symbol = 't.readsx'`)
			must.Hold(r.t, strings.Join(must.Get(r.db.Check(r.ctx, r.head()))(r.t), "\n"), `"t.readsx" does not match`)
		},
		"reads that cannot be parsed": func(r *recorded) {
			r.exec(`UPDATE kld.fingerprints SET reads = '[' WHERE state_id = STATE AND symbol = 't.readsx'`)
			r.write(contents{"t.hub": object(1, 1)})
			r.requireNoRows()
		},
	})
	onHubEstates(t, cases)
}
