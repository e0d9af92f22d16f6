package server

import (
	"fmt"
	"strings"
	"testing"

	"kld/internal/api"
	"kld/internal/kld/history"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// trailAcross reads the history of an instance of app as some caller, one event to a page.
func (f fixture) trailAcross(token, query string) []string {
	f.t.Helper()

	var (
		events []string
		cursor string
	)
	for {
		status, reply := f.send(token, "GET", app+"/history?limit=1&"+query+"&cursor="+cursor, "")
		must.Equal(f.t, status, 200)

		page := decode[api.History](f, reply)
		for _, event := range page.History {
			line := fmt.Sprintln(event.State, event.Version, event.Change, event.MovedFrom, event.MovedFromState, event.MovedTo, event.MovedToState)
			for _, change := range event.Attributes {
				line += fmt.Sprintln(change.Path, string(change.Before))
			}
			events = append(events, strings.Join(strings.Fields(line), " "))
		}

		cursor = page.Next
		if cursor == "" {
			return events
		}
	}
}

func TestHistoryLeadsToTheOldStateOfThoseWhoMayViewIt(t *testing.T) {
	const old = "/v1/states/prod/old"
	f := newFixture(t, nil)
	f.expect(200, "POST", "/v1/environments", `{"name":"prod"}`)
	f.expect(200, "POST", old, stateOf(1, `first {"id":"1","tags":{"x":"secret","y":"1"}}`))
	f.expect(200, "POST", old, stateOf(2, `a {"id":"1","tags":{"x":"secret","y":"1"}}`))
	f.expect(200, "POST", old, stateOf(3, `a {"id":"1","tags":{"x":"open","y":"1"}}`))
	f.expect(200, "POST", old+"/move", `{"addresses":["thing.a"],"as":["thing.b"],"to":"default/app","apply":true}`)

	f.expect(200, "POST", "/v1/members", `{"name":"m"}`)
	f.expect(200, "PUT", "/v1/environments/default/grants/m", `{"role":"read"}`)
	member := f.token(`{"kind":"personal","member":"m"}`).Secret
	const query = "address=thing.b&follow=true"

	// The role outputs does not include view.
	f.expect(200, "PUT", "/v1/environments/prod/grants/m", `{"role":"outputs"}`)
	must.Equal(t, f.trailAcross(member, query), []string{"1 create"})
	_, blame := f.send(member, "GET", app+"/blame?address=thing.b", "")
	must.Equal(t, strings.Contains(blame, "prod"), false)

	for _, name := range []string{"old", "missing"} {
		position := history.Start(must.Get(addr.ParseInstance("thing.a"))(t))
		position.State = model.StateName{Environment: "prod", Name: name}
		status, _ := f.send(member, "GET", app+"/history?"+query+"&cursor="+cursorFor(position), "")
		must.Equal(t, status, 403)
	}

	f.expect(200, "PUT", "/v1/environments/prod/grants/m", `{"role":"view"}`)
	want := []string{"1 update thing.a prod/old", "prod/old 3 update tags", "prod/old 2 update thing.first", "prod/old 1 create"}
	must.Equal(t, f.trailAcross(member, query), want)
	must.Equal(t, f.blamed(member, "thing.b"), map[string]string{"id": `1 "1"`, "tags.x": `3 "open"`, "tags.y": `3 "1"`})

	f.expect(200, "PUT", "/v1/environments/prod/grants/m", `{"role":"read"}`)
	want[1] = `prod/old 3 update tags.x "secret"`
	must.Equal(t, f.trailAcross(member, query), want)
	must.Equal(t, f.blamed(member, "thing.b"), map[string]string{"id": `1 "1"`, "tags.x": `3 "open"`, "tags.y": `1 "1"`})
	f.expect(200, "GET", app+"/blame?address=thing.b", "", `"address":"thing.first","state":"prod/old"`)

	// A released kl does not ask to follow.
	must.Equal(t, f.trailAcross(member, "address=thing.b"), []string{"1 create"})

	// A later state of the same name is not the old one.
	must.Get(f.store.Purge(t.Context(), model.StateName{Environment: "prod", Name: "old"}, true, "test"))(t)
	f.expect(200, "POST", old, stateOf(1, `a {"id":"2"}`))
	must.Equal(t, f.trailAcross(member, query), []string{"1 create"})
}

func TestHistoryFollowsAnObjectOutAndBack(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, stateOf(1, `a {"id":"1"}`))
	f.expect(200, "POST", web, stateOf(1, `a {"id":"forgotten"}`))
	f.expect(200, "DELETE", web, "")
	const query = "address=thing.a&follow=true"

	f.move(200, moveBody("thing.a"))
	must.Equal(t, f.trailAcross(operator, query), []string{"2 delete thing.a default/web", "1 create"})

	f.expect(200, "POST", web+"/move", `{"addresses":["thing.a"],"to":"default/app","apply":true}`)
	must.Equal(t, f.trailAcross(operator, query), []string{"3 update thing.a default/web", "default/web 2 update thing.a default/app", "1 create"})
}
