package store_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/model"
)

var (
	anyInstanceAddress = rapid.SampledFrom([]string{
		`t.a`, `t.b[0]`, `t.b[1]`, `t.b["p"]`, `module.m.t.c["p"]`,
		`module.m["a"].t.c["p"]`, `module.m["a"].t.c["q"]`, `module.m["b"].t.c["p"]`, `module.m["b"].t.c[0]`,
	})
	anyUnitAddress = rapid.SampledFrom([]string{
		`t.a`, `t.b`, `t.b["p"]`, `module.m.t.c`, `module.m["a"].t.c`, `module.m["b"].t.c`, `module.m.t.c["p"]`, `module.m["a"].t.c["q"]`,
	})

	// anyUnitLine is a line for fingerprints.
	anyUnitLine = rapid.Custom(func(t *rapid.T) string {
		line := anyUnitAddress.Draw(t, "unit")
		for range rapid.IntRange(0, 2).Draw(t, "reads") {
			line += " " + anyUnitAddress.Draw(t, "from") + rapid.SampledFrom([]string{"", ":x", ":y"}).Draw(t, "attribute")
		}
		return line
	})
	anyUnitLines = rapid.SliceOfNDistinct(anyUnitLine, 0, 6, func(line string) string { return strings.Fields(line)[0] })

	anyChanges = rapid.MapOfN(anyInstanceAddress, rapid.Custom(func(t *rapid.T) modelObject {
		bit := rapid.IntRange(0, 1)
		if rapid.IntRange(0, 4).Draw(t, "removed") == 4 {
			return modelObject{}
		}
		return modelObject{exists: true, x: bit.Draw(t, "x"), y: bit.Draw(t, "y"), private: bit.Draw(t, "private")}
	}), 0, 4)
)

type modelObject struct {
	exists        bool
	x, y, private int
}

// recordModel keeps a record by comparing everything with everything.
type recordModel struct {
	t       *rapid.T
	objects map[string]modelObject
	entries map[model.Unit]model.Fingerprint
}

func (m *recordModel) covers(pattern addr.Target, address string) bool {
	instance := must.Get(addr.ParseInstance(address))(m.t)
	wanted, _ := pattern.Instance()
	return pattern.Matches(instance.Resource) && (wanted.Key.Kind() == addr.NoKey || wanted.Key == instance.Key)
}

func (m *recordModel) unitCovers(unit model.Unit, address string) bool {
	return m.covers(must.Get(addr.ParseTarget(addressOfUnit(unit)))(m.t), address)
}

func (m *recordModel) void(unit model.Unit, reason model.Voided) {
	if voided := m.entries[unit].Voided; voided == "" || voided == byUpstream {
		m.entries[unit] = model.Fingerprint{Unit: unit, Voided: reason}
	}
}

// write applies changes to the model, and returns them as contents.
func (m *recordModel) write(changes map[string]modelObject, reason model.Voided) contents {
	texts := contents{}
	var uncovered []string

	for address, after := range changes {
		before := m.objects[address]
		if before == after {
			continue
		}

		m.objects[address] = after
		texts[address] = ""
		if after.exists {
			texts[address] = fmt.Sprintf(`%s,"private":"%d"`, object(after.x, after.y), after.private)
		}

		readsChange := func(read model.Input) bool {
			changed := before.exists != after.exists || before.x != after.x && read.Attribute != "y" || before.y != after.y && read.Attribute != "x"
			return changed && m.covers(read.From, address)
		}

		covered := false
		for unit, entry := range m.entries {
			if m.unitCovers(unit, address) {
				covered = true
				m.void(unit, reason)
			} else if slices.ContainsFunc(entry.Reads, readsChange) {
				m.void(unit, byUpstream)
			}
		}
		if !covered && after.exists {
			uncovered = append(uncovered, address)
		}
	}

	for _, address := range uncovered {
		m.void(unitAt(m.t, strings.NewReplacer("[0]", "", "[1]", "").Replace(address)), reason)
	}
	return texts
}

// settle writes fingerprints, and then drops what the apply of a block has left void for no instance of its own.
func (m *recordModel) settle(block addr.Symbol, settled []model.Fingerprint) {
	for _, fingerprint := range settled {
		m.entries[fingerprint.Unit] = fingerprint
	}

	isLeftover := func(entry model.Fingerprint) bool { return entry.Symbol == block && entry.Voided == byApply }

	needed := map[model.Unit]bool{}
	for address, object := range m.objects {
		var covering []model.Fingerprint
		for unit, entry := range m.entries {
			if object.exists && m.unitCovers(unit, address) {
				covering = append(covering, entry)
			}
		}

		onlyLeftovers := !slices.ContainsFunc(covering, func(entry model.Fingerprint) bool { return !isLeftover(entry) })
		for _, entry := range covering {
			needed[entry.Unit] = needed[entry.Unit] || onlyLeftovers
		}
	}

	for unit, entry := range m.entries {
		if isLeftover(entry) && !needed[unit] {
			delete(m.entries, unit)
		}
	}
}

func (m *recordModel) replace(r *recorded) {
	lines := anyUnitLines.Draw(m.t, "record")
	r.replace(lines...)

	clear(m.entries)
	m.settle(addr.Symbol{}, fingerprints(m.t, lines...))
}

// apply runs a scoped apply of one block, which saves and then fails or settles.
func (m *recordModel) apply(r *recorded) {
	block := unitAt(m.t, anyUnitAddress.Draw(m.t, "block")).Symbol

	claim := r.begin(r.plan(model.Reduced, block.String()))
	for unit := range m.entries {
		if unit.Symbol == block {
			m.void(unit, byApply)
		}
	}

	changes := map[string]modelObject{}
	for address, object := range anyChanges.Draw(m.t, "save") {
		if m.unitCovers(model.Unit{Symbol: block}, address) {
			changes[address] = object
		}
	}
	r.save(claim, m.write(changes, byApply))

	if rapid.Bool().Draw(m.t, "fails") {
		r.end(claim, model.Failed)
		return
	}

	settlement := r.settlement(anyUnitLines.Draw(m.t, "settled")...)
	must.Equal(m.t, r.settle(claim, settlement), "")
	m.settle(block, settlement.Fingerprints)
}

func TestTheRecordFollowsASimpleModel(t *testing.T) {
	db, ctx := labtest.Store(t, labtest.Database(t)), t.Context()

	must.Always(t, func(t *rapid.T) {
		r := newRecorded(ctx, t, db)
		m := &recordModel{t: t, objects: map[string]modelObject{}, entries: map[model.Unit]model.Fingerprint{}}

		r.write(m.write(anyChanges.Draw(t, "first"), byWrite))
		m.replace(r)

		for range rapid.IntRange(2, 6).Draw(t, "steps") {
			switch rapid.SampledFrom([]string{"write", "apply", "replace"}).Draw(t, "step") {
			case "write":
				r.write(m.write(anyChanges.Draw(t, "changes"), byWrite))
			case "apply":
				m.apply(r)
			case "replace":
				m.replace(r)
			}

			want := verdicts{}
			for unit, entry := range m.entries {
				want[addressOfUnit(unit)] = entry.Voided
			}
			r.requireRecord(want)
		}

		must.Equal(t, must.Get(db.Check(ctx, r.head()))(t), nil)
	})
}
