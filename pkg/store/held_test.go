package store_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

// objectName names a current or a deposed object.
type objectName struct {
	instance addr.Instance
	deposed  string
}

type objectContent struct {
	value string
	needs []string
}

// objects is the model of a state in these tests: what a save does to it can be said in a line.
type objects map[objectName]objectContent

func (o objects) where(keep func(addr.Instance) bool) objects {
	kept := maps.Clone(o)
	maps.DeleteFunc(kept, func(name objectName, _ objectContent) bool { return !keep(name.instance) })
	return kept
}

// with returns o with one more instance, or with another value for one. Its needs are blocks.
func (o objects) with(t must.T, address, value string, needs ...string) objects {
	changed := objects{}
	maps.Copy(changed, o)
	changed[objectName{instance: must.Get(addr.ParseInstance(address))(t)}] = objectContent{value: value, needs: needs}
	return changed
}

// file writes o as a state file. Each resource has the provider that provider gives for it.
func (o objects) file(t must.T, provider func(addr.Resource) string) *statefile.File {
	instances := map[addr.Resource][]string{}
	for name, content := range o {
		fields := ""
		switch key := name.instance.Key; key.Kind() {
		case addr.StringKeyKind:
			fields = fmt.Sprintf(`"index_key":%s,`, labtest.JSON(key.Text()))
		case addr.IntKeyKind:
			fields = fmt.Sprintf(`"index_key":%s,`, strings.Trim(key.String(), "[]"))
		}
		if name.deposed != "" {
			fields += fmt.Sprintf(`"deposed":%q,`, name.deposed)
		}

		text := fmt.Sprintf(`{%s"attributes":{"input":%q},"dependencies":%s}`, fields, content.value, labtest.JSON(content.needs))
		instances[name.instance.Resource] = append(instances[name.instance.Resource], text)
	}

	var resources []string
	for resource, texts := range instances {
		mode, resourceType, name := resource.Block().Parts()
		resources = append(resources, fmt.Sprintf(`{"module":%s,"mode":%q,"type":%q,"name":%q,"provider":%q,"instances":[%s]}`,
			labtest.JSON(resource.Module().String()), mode, resourceType, name, provider(resource), strings.Join(texts, ",")))
	}

	const layout = `{"version":4,"serial":1,"lineage":"test","outputs":{},"resources":[%s],"check_results":null}`
	return labtest.Parse(t, fmt.Appendf(nil, layout, strings.Join(resources, ",")))
}

// resourcesOf returns the resources of a file as text, which is far quicker to compare than bytes.
func resourcesOf(file *statefile.File) string {
	return string((&statefile.File{Header: statefile.NewHeader("", 0), Resources: file.Resources}).Bytes())
}

func sameProvider(addr.Resource) string { return "provider.first" }

// keyedState is one state, with what the tests do to it.
type keyedState struct {
	must.T
	ctx  context.Context
	db   *store.Store
	name model.StateName
}

func newKeyedState(t *testing.T) keyedState {
	return keyedState{T: t, ctx: t.Context(), db: labtest.Store(t, labtest.Database(t)), name: freshName()}
}

func (s keyedState) head() model.Snapshot { return must.Get(s.db.Head(s.ctx, s.name))(s) }

func (s keyedState) read() *statefile.File { return must.Get(s.db.ReadFile(s.ctx, s.head()))(s) }

func (s keyedState) write(file *statefile.File) model.Snapshot {
	file.Header = file.Header.With("test", s.head().Serial+1)
	return must.Get(s.db.Write(s.ctx, s.name, file, writer))(s)
}

// plan returns a claim on the head that writes some blocks.
func (s keyedState) plan(keys slice.Keys, writes ...string) model.Claim {
	head := s.head()
	claim := model.Claim{ID: uuid.New(), Mode: model.Reduced, Version: head.Number, Commit: head.Commit, Keys: keys}
	for _, block := range writes {
		claim.Writes.Blocks = append(claim.Writes.Blocks, must.Get(addr.ParseBlock(block))(s))
	}
	return claim
}

func (s keyedState) begin(claim model.Claim) error {
	return s.db.BeginApply(s.ctx, s.name, store.ApplyStart{Claim: claim, SecretHash: claim.ID[:], Lease: time.Minute})
}

func (s keyedState) save(claim model.Claim, serial uint64, file *statefile.File) error {
	file.Header = file.Header.With(slice.Lineage(claim.ID), serial)
	return s.db.SaveSlice(s.ctx, s.name, claim.ID, file, model.Caller{}, time.Minute)
}

func (s keyedState) end(claim model.Claim, outcome model.Outcome) error {
	_, err := s.db.EndApply(s.ctx, s.name, claim.ID, outcome, "", nil)
	return err
}

func narrow(t must.T, of string, keys ...string) slice.Keys {
	return slice.Keys{{Of: must.Get(addr.ParseTarget(of))(t), Keys: keys}}
}

// The keys begin with one another, look like parts of an address, and are longer than an index entry.
var (
	awkwardKeys = []string{"a", "a.b", "", `a"].module.n["a`, "\\\x00", strings.Repeat("é", 300) + "1", strings.Repeat("é", 300) + "2"}

	keyedBlocks = []string{"t.x", "t.y", "module.m.t.x", "module.m.module.n.t.x", "module.m.module.n.module.o.t.x"}
	narrowable  = append([]string{"module.m", "module.m.module.n", "module.m.module.n.module.o"}, keyedBlocks...)
)

func anyKeyText() *rapid.Generator[string] {
	return rapid.OneOf(rapid.SampledFrom(awkwardKeys[:2]), rapid.SampledFrom(awkwardKeys))
}

func anyKeys(t *rapid.T) (keys slice.Keys) {
	for _, of := range rapid.SliceOfN(rapid.SampledFrom(narrowable), 1, 3).Draw(t, "narrowed") {
		keys = append(keys, narrow(t, of, rapid.SliceOfN(anyKeyText(), 0, 4).Draw(t, "keys")...)...)
	}
	return keys
}

func anyObjects(t *rapid.T, needs ...string) objects {
	otherKey := rapid.SampledFrom([]addr.Key{{}, addr.IntKey(1), addr.IntKey(10)})
	anyKey := rapid.OneOf(rapid.Map(anyKeyText(), addr.StringKey), rapid.Map(anyKeyText(), addr.StringKey), otherKey)

	drawn := objects{}
	for range 40 {
		block := must.Get(addr.ParseTarget(rapid.SampledFrom(keyedBlocks).Draw(t, "block")))(t)
		instance, _ := block.WithKeys(rapid.SliceOfN(anyKey, 4, 4).Draw(t, "keys")).Instance()

		name := objectName{instance: instance, deposed: rapid.SampledFrom([]string{"", "", "00000001"}).Draw(t, "deposed")}
		drawn[name] = objectContent{
			value: rapid.SampledFrom([]string{"1", "22"}).Draw(t, "value"),
			needs: slices.DeleteFunc(slices.Clone(needs), func(string) bool { return rapid.Bool().Draw(t, "independent") }),
		}
	}
	return drawn
}

// anyEdit keeps about half of some objects, and adds or changes others.
func anyEdit(t *rapid.T, before objects, needs ...string) objects {
	after := anyObjects(t, needs...)
	for _, resource := range before.file(t, sameProvider).Resources {
		for _, object := range resource.Objects {
			name := objectName{instance: addr.Instance{Resource: resource.Addr, Key: object.Key}, deposed: object.Deposed}
			if rapid.Bool().Draw(t, "kept") {
				after[name] = before[name]
			}
		}
	}
	return after
}

func TestASaveByKeyEditsJustThoseInstancesOfTheWholeFile(t *testing.T) {
	s := newKeyedState(t)
	must.Always(t, func(t *rapid.T) {
		s.T = t
		s.name = freshName()
		trunk := anyObjects(t, "t.p", "t.q")
		providers := map[addr.Resource]string{}
		provider := func(resource addr.Resource) string { return "provider.first" + providers[resource] }

		base := s.write(trunk.file(t, provider))
		planned := trunk.file(t, provider)

		claim := s.plan(anyKeys(t), keyedBlocks...)
		written := rapid.IntRange(1, len(keyedBlocks)).Draw(t, "written")
		all := claim.Writes
		claim.Writes = slice.Selection{Blocks: all.Blocks[len(all.Blocks)-written:]}
		claim.Reads = slice.Selection{Blocks: all.Blocks[:len(all.Blocks)-written]}
		replaced := func(instance addr.Instance) bool {
			return claim.Keys.Holds(instance) && slices.Contains(claim.Writes.Blocks, instance.Resource.Block())
		}

		must.OK(t, s.begin(claim))
		wantSlice := trunk.where(claim.Keys.Holds).file(t, provider)
		must.Equal(t, resourcesOf(claim.Keys.Index().Narrow(planned)), resourcesOf(wantSlice))

		for serial := range uint64(2) {
			saved := anyEdit(t, trunk, "t.p", "t.q").where(claim.Keys.Holds)

			trunk = trunk.where(func(instance addr.Instance) bool { return !replaced(instance) })
			alias := rapid.SampledFrom([]string{"", ".alias"}).Draw(t, "alias")
			for name, content := range saved.where(replaced) {
				trunk[name] = content
				providers[name.instance.Resource] = alias
			}

			must.OK(t, s.save(claim, serial+1, saved.file(t, provider)))
			must.Equal(t, resourcesOf(s.read()), resourcesOf(trunk.file(t, provider)))
			must.Equal(t, s.head().Size, s.read().Size())
		}
		must.Equal(t, must.Get(s.db.Check(s.ctx, s.head()))(t), nil)

		// By now the slice is mostly in rows that have ended.
		must.Equal(t, resourcesOf(must.Get(s.db.ApplySlice(s.ctx, s.name, claim.ID))(t)), resourcesOf(wantSlice))

		held := must.Get(s.db.FindHeld(s.ctx, base, all.Blocks, claim.Keys))(t)
		wholeBytes := must.Get(s.db.PartBytes(s.ctx, base, held.Whole))(t)
		must.Equal(t, wholeBytes+held.Bytes(), wantSlice.Size().Bytes-int64(len(wantSlice.Header.JSON)))
	})
}

func TestAPlanIsStaleJustIfItsKeysHaveChanged(t *testing.T) {
	s := newKeyedState(t)
	must.Always(t, func(t *rapid.T) {
		s.T = t
		s.name = freshName()
		before := anyObjects(t)
		s.write(before.file(t, sameProvider))
		claim := s.plan(anyKeys(t), keyedBlocks...)

		// All else changes, and of the plan's own instances those of one block at most.
		touched := rapid.SampledFrom(append([]string{"nothing"}, keyedBlocks...)).Draw(t, "touched")
		mayChange := func(instance addr.Instance) bool {
			return !claim.Keys.Holds(instance) || instance.Resource.Block().String() == touched
		}
		after := anyEdit(t, before).where(mayChange)
		maps.Copy(after, before.where(func(instance addr.Instance) bool { return !mayChange(instance) }))
		s.write(after.file(t, sameProvider))

		sameValue := func(a, b objectContent) bool { return a.value == b.value }
		if maps.EqualFunc(before.where(claim.Keys.Holds), after.where(claim.Keys.Holds), sameValue) {
			must.OK(t, s.begin(claim))
		} else {
			must.Fail(t, s.begin(claim), "stale", "has changed")
		}
	})
}

func TestReservationsCollideByKey(t *testing.T) {
	s := newKeyedState(t)
	const block = "module.m.t.x"
	both := func(call, own string) slice.Keys {
		return append(narrow(t, "module.m", call), narrow(t, block, own)...)
	}

	for _, test := range []struct {
		name          string
		first, second slice.Keys
		conflict      string
	}{
		{"other keys", narrow(t, "module.m", "a"), narrow(t, "module.m", "b"), ""},
		{"a key in common", narrow(t, "module.m", "a", "c"), narrow(t, "module.m", "b", "c"), `module.m["c"].t.x is being changed`},
		{"two spellings of a key", narrow(t, block, "\u00e9"), narrow(t, block, "e\u0301"), "module.m.t.x[\"\u00e9\"] is being"},
		{"a released kl second", narrow(t, "module.m", "a"), nil, `module.m["a"].t.x is being`},
		{"a released kl first", nil, narrow(t, block, "a"), `module.m.t.x["a"] is being`},
		{"different steps", narrow(t, "module.m", "a"), narrow(t, block, "b"), `module.m["a"].t.x["b"] is being`},
		{"apart at one step of two", both("a", "1"), both("a", "2"), ""},
		{"apart elsewhere", narrow(t, "module.other", "a"), narrow(t, "module.other", "b"), "module.m.t.x is being"},
	} {
		s.name = freshName()
		must.OK(t, s.begin(s.plan(test.first, block)))

		err := s.begin(s.plan(test.second, block))
		if (err == nil) != (test.conflict == "") || err != nil && !strings.Contains(err.Error(), test.conflict) {
			t.Errorf("%s: got %v, want %q", test.name, err, test.conflict)
		}
	}
}

func TestWhichGainedDependentsSpoilAPlan(t *testing.T) {
	s := newKeyedState(t)
	const image, hub = "module.m.t.image", "t.hub"

	before := objects{}.with(t, hub, "1").with(t, `module.m["a"].t.image`, "1").with(t, `module.m["b"].t.image`, "1").
		with(t, `t.alarm["a"]`, "1", image, hub).with(t, `t.alarm["b"]`, "1", image, hub)
	keys := append(narrow(t, "module.m", "a"), narrow(t, "t.alarm", "a")...)

	for _, test := range []struct {
		written, added string
		spoils         bool
	}{
		{image, `module.m["b"].t.server`, false},
		{image, `module.m["b"].module.inner.t.server`, false},
		{image, `module.m["a"].t.server`, true},
		{image, `module.other["b"].t.server`, true},
		{image, `t.reader`, true},
		{image, `t.alarm["new"]`, false},
		{hub, `module.m["b"].t.server`, true},
		{hub, `t.alarm["new"]`, true},
	} {
		s.name = freshName()
		s.write(before.file(t, sameProvider))
		claim := s.plan(keys, test.written, "t.alarm")
		s.write(before.with(t, test.added, "1", test.written).file(t, sameProvider))

		err := s.begin(claim)
		if (err != nil) != test.spoils || err != nil && !strings.Contains(err.Error(), "has gained the dependent "+test.added) {
			t.Errorf("%s comes to depend on %s: %v", test.added, test.written, err)
		}
	}
}

func TestAnOutputSpoilsOnlyThePlansOfTheKeysThatItsApplyRead(t *testing.T) {
	s := newKeyedState(t)
	s.write(objects{}.with(t, `t.x["a"]`, "1").with(t, `t.x["b"]`, "1").file(t, sameProvider))
	sameKey, otherKey := s.plan(narrow(t, "t.x", "a"), "t.x"), s.plan(narrow(t, "t.x", "b"), "t.x")

	reader := s.plan(narrow(t, "t.x", "a"))
	reader.Reads = sameKey.Writes
	reader.Writes.Outputs = []string{"new"}
	must.OK(t, s.begin(reader))

	file := objects{}.file(t, sameProvider)
	file.Outputs = []statefile.Entry{{Name: "new", Body: []byte(`{"value":1}`)}}
	must.OK(t, s.save(reader, 1, file))
	must.OK(t, s.end(reader, model.Succeeded))

	must.Fail(t, s.begin(sameKey), `t.x["a"] has gained the dependent output.new`)
	must.OK(t, s.begin(otherKey))
}

func TestAProviderBelongsToEveryKey(t *testing.T) {
	s := newKeyedState(t)
	both := objects{}.with(t, `t.x["a"]`, "1").with(t, `t.x["b"]`, "1")
	s.write(both.file(t, sameProvider))

	claim := s.plan(narrow(t, "t.x", "a"), "t.x")
	s.write(both.file(t, func(addr.Resource) string { return "provider.second" }))
	must.Fail(t, s.begin(claim), "the provider of t.x has changed")

	claim = s.plan(narrow(t, "t.x", "a"), "t.x")
	must.OK(t, s.begin(claim))
	onInstances := both.where(claim.Keys.Holds).file(t, func(addr.Resource) string { return "" })
	must.Fail(t, s.save(claim, 1, onInstances), "how t.x records its provider", "was kept")
}

func TestASaveWithAnotherKeyIsKept(t *testing.T) {
	s := newKeyedState(t)
	trunk := objects{}.with(t, `module.m["a"].t.x`, "1").with(t, `module.m["b"].t.x`, "1")
	base := s.write(trunk.file(t, sameProvider))

	claim := s.plan(narrow(t, "module.m", "a"), "module.m.t.x")
	must.OK(t, s.begin(claim))
	own := trunk.where(claim.Keys.Holds)

	// What a data source read is not a record of anything, and is dropped.
	must.OK(t, s.save(claim, 1, own.with(t, `module.m["b"].data.t.x`, "2").file(t, sameProvider)))
	must.Fail(t, s.save(claim, 2, own.with(t, `module.m["b"].t.x`, "2").file(t, sameProvider)), `module.m["b"].t.x`, "was kept")
	must.Equal(t, s.head().Number, base.Number)

	must.OK(t, s.end(claim, model.Failed))
	must.Equal(t, must.Get(s.db.Unfinished(t.Context(), base.StateID))(t), []model.Unfinished{{ID: claim.ID, Writes: claim.Writes, Keys: claim.Keys}})
}

func TestALapsedLeaseIsLostOnlyToTheSameKey(t *testing.T) {
	s := newKeyedState(t)
	s.write(objects{}.with(t, `t.x["a"]`, "0").with(t, `t.x["b"]`, "0").file(t, sameProvider))

	apply := func(key, value string) {
		claim := s.plan(narrow(t, "t.x", key), "t.x")
		must.OK(t, s.begin(claim))
		must.OK(t, s.save(claim, 1, objects{}.with(t, `t.x["`+key+`"]`, value).file(t, sameProvider)))
		must.OK(t, s.end(claim, model.Succeeded))
	}

	lapsed := s.plan(narrow(t, "t.x", "a"), "t.x")
	must.OK(t, s.db.BeginApply(t.Context(), s.name, store.ApplyStart{Claim: lapsed, SecretHash: lapsed.ID[:], Lease: -time.Second}))

	apply("b", "sibling")
	must.OK(t, s.save(lapsed, 1, objects{}.with(t, `t.x["a"]`, "late").file(t, sameProvider)))
	must.Equal(t, labtest.Values(t, s.read().Bytes()), map[string]string{`t.x["a"]`: "late", `t.x["b"]`: "sibling"})

	apply("a", "rival")
	must.Fail(t, s.db.RenewApply(t.Context(), s.name, lapsed.ID, time.Minute), `someone else has changed t.x["a"]`)
	must.Fail(t, s.save(lapsed, 2, objects{}.file(t, sameProvider)), `someone else has changed t.x["a"]`, "was kept")
}

func TestConcurrentAppliesOfDifferentKeysLoseNothing(t *testing.T) {
	s := newKeyedState(t)
	s.write(objects{}.with(t, `t.x["idle"]`, "0").file(t, sameProvider))
	want := map[string]string{`t.x["idle"]`: "0"}

	const saves = 5
	var group errgroup.Group
	var claims []model.Claim

	// All plan on one version, and share both a resource's row and a module call.
	for n := range 8 {
		key := strconv.Itoa(n)
		claims = append(claims, s.plan(append(narrow(t, "t.x", key), narrow(t, "module.m", key)...), "t.x", "module.m.t.y"))
	}

	for n, claim := range claims {
		own, inModule := fmt.Sprintf(`t.x["%d"]`, n), fmt.Sprintf(`module.m["%d"].t.y`, n)
		want[own], want[inModule] = strconv.Itoa(saves), strconv.Itoa(saves)

		var files []*statefile.File
		for serial := 1; serial <= saves; serial++ {
			value := strconv.Itoa(serial)
			files = append(files, objects{}.with(t, own, value, "t.p"+value).with(t, inModule, value).file(t, sameProvider))
		}

		group.Go(func() error {
			if err := s.begin(claim); err != nil {
				return err
			}
			for i, file := range files {
				if err := s.save(claim, uint64(i+1), file); err != nil {
					return err
				}
			}
			return s.end(claim, model.Succeeded)
		})
	}

	must.OK(t, group.Wait())
	must.Equal(t, labtest.Values(t, s.read().Bytes()), want)
	must.Equal(t, must.Get(s.db.Check(t.Context(), s.head()))(t), nil)
}

// A released kld parses the name of every reserved block before it serves, saves or recovers a slice.
func TestAReleasedKldCannotReadTheReservationsOfKeys(t *testing.T) {
	s := newKeyedState(t)
	must.OK(t, s.begin(s.plan(narrow(t, "t.x", "a"), "t.x")))

	var parsed, refused int
	for _, row := range must.Get(s.db.RunSQL(t.Context(), `SELECT name FROM kld.reservations WHERE NOT output`, false, "test"))(t).Rows {
		if _, err := addr.ParseBlock(string(row[0])); err == nil {
			parsed++
		} else {
			refused++
		}
	}
	must.Equal(t, []int{parsed, refused}, []int{1, 1})

	running := must.Get(s.db.Status(t.Context(), s.name))(t).Applies[0]
	must.Equal(t, []int{running.Exclusive, running.Shared}, []int{1, 0})
	must.Equal(t, running.Keys, narrow(t, "t.x", "a"))
}

// The first request stands for one that an older replica took, and whose reply was lost.
func TestARepeatedBeginDoesNotConfirmKeysThatWereDropped(t *testing.T) {
	s := newKeyedState(t)
	claim := s.plan(nil, "t.x")
	must.OK(t, s.begin(claim))

	claim.Keys = narrow(t, "t.x", "a")
	must.Equal(t, model.HasCode(s.begin(claim), model.CodeKeysIgnored), true)
}
