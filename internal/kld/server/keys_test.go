package server

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
)

// services has a hub, a resource with two keys and a module with two keys, all with one value.
func services(value string) []res {
	return []res{
		{Name: "hub", Value: value},
		{Name: "record", Value: value, Keys: []string{`"a"`, `"b"`}},
		{Module: `module.m["a"]`, Name: "app", Value: value, Needs: []string{"hub"}},
		{Module: `module.m["b"]`, Name: "app", Value: value, Needs: []string{"hub"}},
	}
}

func TestSlicesAndClosuresByKey(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, services("0")...))

	query := func(keys string) string {
		return `{"addresses":["module.m","terraform_data.record"],"keys":` + keys + `}`
	}

	keyA := query(`[{"of":"module.m","keys":["a"]},{"of":"terraform_data.record","keys":["a","new"]}]`)
	text := f.expect(200, "POST", app+"/slice", keyA)
	narrowed := decode[api.Slice](f, text)
	must.Equal(t, labtest.Values(t, narrowed.State), map[string]string{"hub": "0", `record["a"]`: "0", `module.m["a"].app`: "0"})
	must.Equal(t, []any{narrowed.Narrowed, narrowed.Slice.Instances, narrowed.Trunk.Instances}, []any{true, int64(3), int64(5)})
	must.Equal(t, strings.Contains(strings.ReplaceAll(text, `\`, ""), `"b"`), false)

	absent := query(`[{"of":"module.m","keys":["b"]},{"of":"terraform_data.record","keys":["new"]}]`)
	found := decode[api.Closure](f, f.expect(200, "POST", app+"/closure", absent))
	must.Equal(t, fmt.Sprint(found.Resources), `[module.m["b"].terraform_data.app terraform_data.hub]`)
	must.Equal(t, len(found.Blocks), 3)

	whole := decode[api.Slice](f, f.expect(200, "POST", app+"/slice", query(`[]`)))
	must.Equal(t, []any{whole.Narrowed, whole.Slice.Instances}, []any{false, int64(5)})

	tooMany := `[{"of":"module.m","keys":[` + strings.Repeat(`"k",`, slice.MaxKeys) + `"k"]}]`
	f.expect(413, "POST", app+"/slice", query(tooMany), "too_many_keys", "100000")
	f.expect(400, "POST", app+"/slice", query(`[{"keys":["a"]}]`), "must name a module call")
	f.expect(400, "POST", app+"/closure", query(`[{"of":"module.m[\"a\"].module.n"}]`), "without any key")
}

// beginKey begins an apply that writes one key of services, on the head.
func (f fixture) beginKey(key string) uuid.UUID {
	head := decode[api.Status](f, f.expect(200, "GET", app+"/status", "")).Head
	module := addr.Module{}.Child("m")
	record := addr.Module{}.Block(addr.Managed, "terraform_data", "record")

	claim := model.Claim{
		ID:      uuid.New(),
		Mode:    model.Reduced,
		Version: head.Number,
		Commit:  head.Commit,
		Writes:  slice.Selection{Blocks: []addr.Block{record, module.Block(addr.Managed, "terraform_data", "app")}},
		Keys:    slice.Keys{{Of: module.Target(), Keys: []string{key}}, {Of: record.Target(), Keys: []string{key}}},
	}
	hash := sha256.Sum256(claim.ID[:])

	f.expect(200, "POST", app+"/applies", string(labtest.JSON(api.BeginApply{Claim: claim, TokenHash: hash[:]})), `"narrowed":true`)
	return claim.ID
}

func sliceOf(apply uuid.UUID, resources ...res) string {
	return string(bytes.Replace(labtest.State(2, resources...), []byte(`"test"`), labtest.JSON(slice.Lineage(apply)), 1))
}

func TestRecoveringAKeyLeavesItsSiblings(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, services("0")...))

	aborted := f.beginKey("a")
	f.expect(200, "POST", fmt.Sprintf("%s/applies/%s/finish", app, aborted), `{"outcome":"aborted"}`)

	// The late save changes the key in one block, removes it from the other, and has made a key outside its claim.
	late := sliceOf(aborted, res{Name: "record", Value: "late", Keys: []string{`"a"`, `"stray"`}})
	f.expect(409, "POST", fmt.Sprintf("%s/applies/%s/state", app, aborted), late, "was kept")
	kept := decode[api.Status](f, f.expect(200, "GET", app+"/status", "")).Recoveries[0]
	merge := fmt.Sprintf("%s/recoveries/%s/merge", app, kept.ID)

	// An apply of the same key is in the way of the merge, but one of a sibling is not.
	rival := f.beginKey("a")
	f.expect(423, "POST", merge, `{"apply":true}`, `[\"a\"]`)
	f.expect(200, "POST", fmt.Sprintf("%s/applies/%s/finish", app, rival), `{"outcome":"succeeded"}`)

	sibling := f.beginKey("b")
	f.expect(200, "POST", merge, `{"apply":true}`)
	f.requireValues(map[string]string{"hub": "0", `record["a"]`: "late", `record["stray"]`: "late", `record["b"]`: "0", `module.m["b"].app`: "0"})

	f.expect(200, "POST", fmt.Sprintf("%s/applies/%s/state", app, sibling), sliceOf(sibling, res{Module: `module.m["b"]`, Name: "app", Value: "1"}))
	f.requireValues(map[string]string{"hub": "0", `record["a"]`: "late", `record["stray"]`: "late", `module.m["b"].app`: "1"})
}
