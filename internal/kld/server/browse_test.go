package server

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/internal/token"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
)

// search follows a search through all its pages, which it makes small.
func (f fixture) search(secret, path string) (found []string) {
	for cursor := ""; ; {
		page := decode[api.Search](f, f.expectAs(secret, 200, "GET", path+"&limit=3&cursor="+cursor, ""))
		for _, match := range page.Matches {
			found = append(found, fmt.Sprint(match.State.Name, " ", match.Address, " ", match.Since))
		}

		if page.Next == "" {
			return found
		}
		cursor = page.Next
	}
}

// The catalog is brought up to each version from one some way back, and the plain list is read from the rows.
func TestSearchAndContentsAgreeWithTheRowsAsAStateChanges(t *testing.T) {
	f := newFixture(t, nil)
	random := rand.New(rand.NewPCG(1, 2))
	modules := []string{"", "module.a", "module.a.module.b", "module.a-b", `module.k["x.y"]`, `module.k["x"].module.b[0]`}

	for serial := range 30 {
		var resources []res
		for _, module := range modules {
			for name, keys := range [][]string{nil, {"0", "2", "10"}, {`"p"`, `"Q"`, `"r"`}} {
				if keys != nil {
					keys = keys[:random.IntN(4)]
				}
				if random.IntN(5) > 0 {
					resources = append(resources, res{Module: module, Name: fmt.Sprint("r", name), Keys: keys, Value: fmt.Sprint(random.IntN(8) / 7)})
				}
			}
		}
		f.expect(200, "POST", app, state(serial+1, resources...))
		if random.IntN(3) == 0 {
			continue
		}

		var want []string
		wantGroups := map[string]int64{}
		for _, instance := range decode[api.Resources](f, f.expect(200, "GET", app+"/resources", "")).Resources {
			want = append(want, fmt.Sprint("app ", instance.Address, " ", instance.Since))

			module := instance.Address.Resource.Module()
			for !module.Parent().Module().IsRoot() {
				module = module.Parent()
			}
			wantGroups[module.String()]++
		}
		must.Equal(t, slices.Sorted(slices.Values(f.search(operator, app+"/search?q="))), slices.Sorted(slices.Values(want)))

		groups := map[string]int64{}
		for _, group := range decode[api.Contents](f, f.expect(200, "GET", app+"/contents", "")).Groups {
			must.Equal(t, groups[group.Module], 0)
			groups[group.Module] = group.Instances
		}
		must.Equal(t, groups, wantGroups)
	}
}

func TestSearchMatchesWordsAndKeepsIDsFromViewers(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", "/v1/environments", `{"name":"other"}`)
	f.expect(200, "POST", "/v1/states/other/hidden", state(1, res{Name: "db", Value: "1234"}))
	f.expect(200, "POST", app, state(1,
		res{Name: "db", Value: "1234"},
		res{Module: `module.team["Web"]`, Name: "user", Keys: []string{`"ops"`, `"dev"`}}))

	viewer := f.automation("default", "view")
	const dev = `module.team["Web"].terraform_data.user["dev"]`

	for query, want := range map[string][]string{
		"db":       {"app terraform_data.db 1"},
		"DEV web":  {"app " + dev + " 1"},
		dev:        {"app " + dev + " 1"},
		"ops dev":  nil,
		"team*dev": {"app " + dev + " 1"},
	} {
		must.Equal(t, f.search(viewer, "/v1/search?q="+url.QueryEscape(query)), want)
	}
	must.Equal(t, len(f.search(operator, "/v1/search?q=data")), 4)
	must.Equal(t, f.search(f.automation("default", "outputs"), "/v1/search?q=db"), nil)
	must.Equal(t, f.search(viewer, app+"/search?type=terraform_data"), []string{"app terraform_data.db 1"})

	// A right guess and a wrong one get the same reply.
	guess := f.expectAs(viewer, 200, "GET", "/v1/search?q=db-1234", "", `"ids_not_searched":["default"]`)
	must.Equal(t, guess, f.expectAs(viewer, 200, "GET", "/v1/search?q=db-9999", ""))

	owners := func(secret string) int {
		return len(decode[api.Search](f, f.expectAs(secret, 200, "GET", "/v1/search?q=db-1234", "")).Owners)
	}
	must.Equal(t, owners(f.automation("default", "read")), 1)
	must.Equal(t, owners(operator), 2)
}

func TestOverviewAndWaitsTellWhoIsAtWork(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", "/v1/environments", `{"name":"other"}`)
	f.expect(200, "POST", "/v1/states/other/hidden", state(1, res{Name: "a"}))
	f.expect(200, "POST", app+"2", state(1))
	f.expect(200, "LOCK", app+"2", `{"ID":"held","Who":"oncall"}`)
	head := decode[model.Version](f, f.expect(200, "POST", app, state(1, res{Name: "a"})))

	begin := func(status int, id uuid.UUID) {
		writes := slice.Selection{Blocks: []addr.Block{must.Get(addr.ParseBlock("terraform_data.a"))(t)}}
		claim := model.Claim{ID: id, Mode: model.Reduced, Version: head.Number, Commit: head.Commit, Writes: writes}
		f.expect(status, "POST", app+"/applies", string(labtest.JSON(api.BeginApply{Claim: claim, Who: "release", TokenHash: token.Hash(id.String())})))
	}
	holder := uuid.New()
	waiter := uuid.New()
	begin(200, holder)

	viewer := f.automation("default", "view")
	overview := decode[api.Overview](f, f.expectAs(viewer, 200, "GET", "/v1/overview?only=locked", ""))
	must.Equal(t, overview.Totals, api.Totals{States: 2, Instances: 1, Locked: 1, Applies: 1})
	must.Equal(t, len(overview.States), 1)
	must.Equal(t, overview.States[0].Name, "app2")
	f.expectAs(f.automation("default", "outputs"), 200, "GET", "/v1/overview", "", `"states":[]`)
	f.expectAs(viewer, 200, "GET", app+"/applies/"+holder.String(), "", `"writes":["terraform_data.a"],"reads":[]`)

	// Whoever gives up at the first refusal is not waiting.
	begin(423, waiter)
	f.expect(200, "GET", app+"/waits", "", `"waits":[]`)
	begin(423, waiter)
	for range 2 {
		f.expect(423, "LOCK", app, `{"ID":"plain","Who":"nightly"}`)
		f.expect(423, "LOCK", app+"2", `{"ID":"plain","Who":"nightly"}`)
	}

	waits := f.expectAs(viewer, 200, "GET", app+"/waits", "", `"id":"`+waiter.String(), `"id":"plain"`, "terraform_data.a is being changed")
	must.Equal(t, strings.Count(waits, `"holder":"`+holder.String()), 2)
	f.expect(200, "GET", app+"2/waits", "", `"holder":"held"`)

	f.expect(200, "POST", app+"/applies/"+holder.String()+"/finish", `{"outcome":"failed"}`)
	f.expect(200, "GET", app+"/waits", "", `"waits":[]`)
}

func TestContentsCountDriftAndPutItFirst(t *testing.T) {
	f := newFixture(t, nil)
	text := state(1,
		res{Name: "root", Keys: []string{"0", "1", "2"}},
		res{Module: "module.a", Name: "x"},
		res{Module: "module.a.module.b", Name: "x"},
		res{Module: "module.a-b", Name: "x"})
	head := decode[model.Version](f, f.expect(200, "POST", app, strings.ReplaceAll(text, "terraform_data", "null_resource")))

	f.expect(200, "POST", app+"/drift", fmt.Sprintf(`{"whole":true,"version":1,"commit":%q,"findings":[
		{"address":"module.a.module.b.null_resource.x","change":"update","attributes":["tags.team"]}]}`, head.Commit))

	summary := func(query string) (lines []string) {
		for _, group := range decode[api.Contents](f, f.expect(200, "GET", app+"/contents?"+query, "")).Groups {
			lines = append(lines, fmt.Sprint(group.Module+group.Type, " ", group.Instances, " ", group.Drifted))
		}
		return lines
	}
	must.Equal(t, summary(""), []string{"null_resource 3 0", "module.a 2 1", "module.a-b 1 0"})
	must.Equal(t, summary("order=drift&limit=1"), []string{"module.a 2 1"})
	must.Equal(t, summary("module=module.a"), []string{"module.a.module.b 1 1", "null_resource 1 0"})
	must.Equal(t, summary("module=module.a-b"), []string{"null_resource 1 0"})

	viewer := f.automation("default", "view")
	f.expectAs(viewer, 200, "GET", app+"/drift/findings?address=module.a.module.b.null_resource.x", "", `"attributes":["tags"]`)
	f.expectAs(viewer, 200, "GET", app+"/drift/findings?address=module.a.null_resource.x", "", `"findings":[]`)
	f.expectAs(viewer, 200, "GET", app+"/drift/coverage", "", `"instances":6,"unchecked":0`)
}

func TestASlowCountOfTheCoverageIsRenewedInTheBackground(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, strings.ReplaceAll(state(1, res{Name: "a"}), "terraform_data", "null_resource"))
	head := must.Get(f.store.Head(t.Context(), model.StateName{Environment: "default", Name: "app"}))(t)

	outdated := coverageCount{took: time.Second}
	outdated.Instances = 7
	f.browsing.coverage.last.Add(head.StateID, outdated)

	watcher := must.Get(f.browsing.activity.Watch("test", head.StateName))(t)
	defer watcher.Close()

	f.expect(200, "GET", app+"/drift/coverage", "", `"instances":7`)
	<-watcher.Woken()
	f.expect(200, "GET", app+"/drift/coverage", "", `"instances":1`)
}

// activeStates hears of what happens between commits, and of nothing else.
type activeStates struct {
	listening chan struct{}
	names     chan string
}

func (a activeStates) Reconcile()                   { close(a.listening) }
func (a activeStates) Committed(model.StateName)    {}
func (a activeStates) Active(state model.StateName) { a.names <- state.Name }

func TestWhatHappensBetweenCommitsIsAnnounced(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, res{Name: "a"}))

	heard := activeStates{listening: make(chan struct{}), names: make(chan string, 100)}
	go func() { _ = f.store.Listen(t.Context(), "", heard) }()
	<-heard.listening

	// Notifications keep their order, so one about another state marks the end of a step's.
	announcements := func(step func()) (count int) {
		step()
		marker := uuid.NewString()
		f.expect(200, "LOCK", "/v1/states/default/"+marker, `{"ID":"marker"}`)

		for <-heard.names != marker {
			count++
		}
		return count
	}
	request := func(status int, method, path, body string) func() {
		return func() { f.expect(status, method, app+path, body) }
	}

	var apply string
	must.Equal(t, announcements(func() { apply, _ = f.beginApply(operator) }), 1)
	must.Equal(t, announcements(request(200, "POST", "/applies/"+apply+"/heartbeat", "")), 0)

	// A client that waits is announced once, when it asks for the second time.
	for _, want := range []int{0, 1, 0} {
		must.Equal(t, announcements(request(423, "LOCK", "", `{"ID":"a"}`)), want)
	}

	must.Equal(t, announcements(request(200, "POST", "/applies/"+apply+"/finish", `{"outcome":"failed"}`)), 1)
	must.Equal(t, announcements(request(200, "LOCK", "", `{"ID":"a"}`)), 1)
	must.Equal(t, announcements(request(200, "UNLOCK", "", `{"ID":"a"}`)), 1)
	must.Equal(t, announcements(request(200, "POST", "/recoveries", state(2))), 1)
	must.Equal(t, announcements(request(200, "POST", "/drift", `{"whole":true}`)), 1)
}
