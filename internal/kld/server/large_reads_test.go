package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/internal/attrs"
	"kld/internal/kld/history"
	"kld/internal/kld/repair"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/model"
)

var appName = model.StateName{Environment: "default", Name: "app"}

// allPages follows a list to its end. The path has a query already.
func allPages[Page interface{ Cursor() string }](f fixture, path string) []Page {
	pages := []Page{decode[Page](f, f.expect(200, "GET", path, ""))}
	for cursor := pages[0].Cursor(); cursor != ""; cursor = pages[len(pages)-1].Cursor() {
		pages = append(pages, decode[Page](f, f.expect(200, "GET", path+"&cursor="+url.QueryEscape(cursor), "")))
	}
	return pages
}

// highWater notes the most memory that a service has declared.
type highWater int64

func (h *highWater) hold(bytes int64) error {
	*h = max(*h, highWater(bytes))
	return nil
}

// keyedState takes the value of each instance of thing.NAME["KEY"] by "NAME KEY", and of each output by "output NAME".
func keyedState(t *testing.T, serial int, provider string, values map[string]string) string {
	type fields = map[string]any

	outputs := fields{}
	instances := map[string][]fields{}
	for place, value := range values {
		name, key, _ := strings.Cut(place, " ")
		if name == "output" {
			outputs[key] = fields{"value": value, "type": "string"}
		} else {
			instances[name] = append(instances[name], fields{"index_key": key, "attributes": fields{"v": value}})
		}
	}

	resources := []fields{}
	for name := range instances {
		resources = append(resources, fields{"mode": "managed", "type": "thing", "name": name, "provider": provider, "instances": instances[name]})
	}
	return string(must.Get(json.Marshal(fields{"version": 4, "serial": serial, "lineage": "test", "outputs": outputs, "resources": resources}))(t))
}

func TestThePagesOfADiffListEachDifferenceOnce(t *testing.T) {
	f := newFixture(t, nil)
	random := rand.New(rand.NewPCG(1, 1))

	// Three changed values fill a page, so pages end among the outputs, within a block and between blocks.
	padding := strings.Repeat("x", 600<<10)
	var places []string
	for _, name := range []string{"output", "a", "b", "c"} {
		for key := range 6 {
			places = append(places, fmt.Sprint(name, " k", key))
		}
	}

	versions := []map[string]string{nil}
	for serial := 1; serial <= 3; serial++ {
		values := map[string]string{}
		for _, place := range places {
			if choice := random.IntN(4); choice > 0 {
				values[place] = fmt.Sprint(choice, padding)
			}
		}
		versions = append(versions, values)
		f.expect(200, "POST", app, keyedState(t, serial, "provider.a", values))
	}

	for _, query := range []struct{ from, to, limit int }{{from: 1, to: 3, limit: 100}, {from: 2, to: 1, limit: 1}} {
		var want, got []string
		for _, place := range places {
			if versions[query.from][place] != versions[query.to][place] {
				want = append(want, place)
			}
		}

		pages := allPages[api.Diff](f, fmt.Sprintf("%s/diff?from=%d&to=%d&limit=%d", app, query.from, query.to, query.limit))
		for _, page := range pages {
			for _, change := range page.Changes {
				got = append(got, strings.NewReplacer("thing.", "", "output.", "output ", `["`, " ", `"]`, "").Replace(change.Address))
			}
		}

		must.Equal(t, got, want)
		must.Equal(t, len(pages) > 3, true)
	}
}

func TestADiffReadsOnlyWhatDiffers(t *testing.T) {
	f := newFixture(t, nil)
	values := map[string]string{}
	for key := range 2500 {
		values[fmt.Sprint("a ", key)] = strings.Repeat("x", 1000)
	}
	f.expect(200, "POST", app, keyedState(t, 1, "provider.a", values))
	values["a 7"] = "changed"
	f.expect(200, "POST", app, keyedState(t, 2, "provider.a", values))

	query := repair.DiffQuery{From: must.Get(f.store.At(t.Context(), appName, 1))(t), To: must.Get(f.store.Head(t.Context(), appName))(t), Blocks: 10}
	var held highWater
	diff, _, err := f.repairs.Within(held.hold).Diff(t.Context(), query)
	must.OK(t, err)
	must.Equal(t, len(diff.Changes), 1)
	must.Equal(t, held > 1000 && held < 200_000, true)

	// A provider is in no instance's row, but concerns them all.
	f.expect(200, "POST", app, keyedState(t, 3, "provider.b", values))
	var changes []api.Difference
	for _, page := range allPages[api.Diff](f, app+"/diff?from=2") {
		changes = append(changes, page.Changes...)
	}
	must.Equal(t, len(changes), 2500)
	must.Equal(t, changes[499].Attributes[0].Path, "(resource provider)")
}

func TestADiffEndsItsPageWhenTheReplyIsFull(t *testing.T) {
	f := newFixture(t, nil)
	wide := fmt.Sprintf(` {"a":{%q:[%s1]}}`, strings.Repeat("k", 2500), strings.Repeat("1,", 2500))
	f.expect(200, "POST", app, stateOf(1))
	f.expect(200, "POST", app, stateOf(2, "a"+wide, "b"+wide, "c"+wide))

	var counts []int
	for _, page := range allPages[api.Diff](f, app+"/diff?from=1") {
		counts = append(counts, len(page.Changes))
	}
	must.Equal(t, counts, []int{2, 1})
}

func TestALongHistoryTakesNoMoreMemoryThanAShortOne(t *testing.T) {
	f := newFixture(t, nil)
	address := must.Get(addr.ParseInstance("thing.a"))(t)

	var peaks []highWater
	for serial := 1; serial <= 18; serial++ {
		f.expect(200, "POST", app, stateOf(serial, fmt.Sprintf(`a {"id":"1","v":"%02d%s"}`, serial, strings.Repeat("x", 500<<10))))
		if serial != 6 && serial != 18 {
			continue
		}

		var held highWater
		reader := history.Reader{Store: f.store, Head: must.Get(f.store.Head(t.Context(), appName))(t), Hold: held.hold}
		_, more, err := reader.Page(t.Context(), history.Start(address), 1000)
		must.OK(t, err)
		must.Equal(t, more, true)
		peaks = append(peaks, held)
	}
	must.Equal(t, peaks[1], peaks[0])

	var versions []int64
	for _, page := range allPages[api.History](f, app+"/history?address=thing.a") {
		for _, event := range page.History {
			versions = append(versions, event.Version)
		}
	}
	must.Equal(t, versions, []int64{18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1})
	must.Equal(t, f.blamed(operator, "thing.a")["id"], `1 "1"`)
}

func TestAMoveIsFoundAmongLargeCandidates(t *testing.T) {
	f := newFixture(t, nil)
	large := func(name, mark string) string {
		return fmt.Sprintf(`%s {"v":"%s%s"}`, name, mark, strings.Repeat("x", 600<<10))
	}
	f.expect(200, "POST", app, stateOf(1, large("a", "1"), large("b", "2")))
	f.expect(200, "POST", app, stateOf(2, large("c", "2")))

	must.Equal(t, f.trail("follow=true&address=thing.c"), []string{"2 update thing.b", "1 create"})
}

func TestRepliesSayWhenTooMuchDiffers(t *testing.T) {
	f := newFixture(t, nil)
	for serial := 1; serial <= 2; serial++ {
		list := strings.Repeat(fmt.Sprint(serial, ","), 4000)
		f.expect(200, "POST", app, stateOf(serial, fmt.Sprintf(`a {"id":"1","wide":{%q:[%s0]}}`, strings.Repeat("k", 4000), list)))
	}

	cut := fmt.Sprintf(`[{"path":"wide"},{"path":%q}]`, attrs.TooMuch)
	f.expect(200, "GET", app+"/diff?from=1", "", cut)
	f.expect(200, "GET", app+"/history?address=thing.a", "", cut)
	f.expect(200, "POST", app+"/rollback", `{"addresses":["thing.a"],"to":1}`, cut)
	must.Equal(t, f.blamed(operator, "thing.a"), map[string]string{"id": "1 ", "wide": "2 ", attrs.TooMuch: "0 "})
}

func TestRepairsDeclareWhatTheyRead(t *testing.T) {
	f := newFixture(t, nil)
	const size = 2 << 20
	f.expect(200, "POST", app, stateOf(1, fmt.Sprintf(`a {"v":%q}`, strings.Repeat("x", size))))
	kept := decode[api.KeptSave](f, f.expect(200, "POST", app+"/recoveries", stateOf(2, fmt.Sprintf(`b {"v":%q}`, strings.Repeat("x", size)))))

	busy := errors.New("busy")
	service := f.repairs.Within(func(bytes int64) error {
		if bytes > size {
			return busy
		}
		return nil
	})
	requireBusy := func(_ api.Repair, err error) {
		t.Helper()
		must.Equal(t, errors.Is(err, busy), true)
	}

	a := must.Get(addr.ParseTarget("thing.a"))(t)
	instance, _ := a.Instance()
	requireBusy(service.Remove(t.Context(), appName, api.RemoveRequest{Addresses: []addr.Target{a}}, ""))
	requireBusy(service.Rename(t.Context(), appName, api.RenameRequest{From: a, To: must.Get(addr.ParseTarget("thing.b"))(t)}, ""))

	// What counts from here on is not in the head.
	f.expect(200, "POST", app, stateOf(2))
	requireBusy(service.Rollback(t.Context(), appName, api.RollbackRequest{Addresses: []addr.Instance{instance}, To: 1}, ""))
	requireBusy(service.Rollback(t.Context(), appName, api.RollbackRequest{WholeState: true, To: 1}, ""))
	requireBusy(service.Merge(t.Context(), appName, kept.ID, api.MergeRequest{}, ""))
}

func TestAPageOfLargeRowsEndsEarly(t *testing.T) {
	f := newFixture(t, nil)
	scope := must.Get(json.Marshal(slices.Repeat([]string{strings.Repeat("x", 8000)}, 120)))(t)

	const applies = 7
	for i := range applies {
		hash := fmt.Sprint(i, strings.Repeat("A", 42), "=")
		f.expect(200, "POST", app+"/applies", fmt.Sprintf(`{"id":%q,"mode":"reduced","token_hash":%q,"scope":%s}`, uuid.New(), hash, scope))
	}

	listed := map[uuid.UUID]bool{}
	for _, page := range allPages[api.Applies](f, app+"/applies?limit=100") {
		must.Equal(t, len(page.Applies) <= 4, true)
		for _, apply := range page.Applies {
			listed[apply.ID] = true
		}
	}
	must.Equal(t, len(listed), applies)

	// A status has no pages.
	must.Equal(t, len(decode[api.Status](f, f.expect(200, "GET", app+"/status", "")).Applies), applies)
}

func TestAnAttributeFilterFindsALargeObject(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, stateOf(1, `a {"n":1}`, fmt.Sprintf(`b {"n":1,"v":%q}`, strings.Repeat("x", 5<<20)), `c {"n":2}`))

	for _, list := range []string{app, "/v1/environments/default"} {
		must.Equal(t, len(decode[api.Resources](f, f.expect(200, "GET", list+"/resources?attribute=n%3D1", "")).Resources), 2)
	}

	f.expect(400, "GET", app+"/resources?attribute=n%3D1"+strings.Repeat("&attribute=n%3D1", maxConditions), "", "limit is 32")
	f.expect(400, "GET", app+"/resources?module=a"+strings.Repeat(".module.a", 200), "", "at most 1000 bytes")
}
