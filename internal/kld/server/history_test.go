package server

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"kld/internal/api"
	"kld/internal/testkit/must"
)

// stateOf takes each resource as a name, then a space and the JSON of its attributes.
func stateOf(serial int, resources ...string) string {
	texts := make([]string, len(resources))
	for i, resource := range resources {
		name, attributes, _ := strings.Cut(resource, " ")
		texts[i] = fmt.Sprintf(`{"mode":"managed","type":"thing","name":%q,"provider":"provider[\"example.com/a/b\"]",`+
			`"instances":[{"schema_version":0,"attributes":%s}]}`, name, attributes)
	}
	return fmt.Sprintf(`{"version":4,"serial":%d,"lineage":"test","outputs":{},"resources":[%s]}`, serial, strings.Join(texts, ","))
}

// trail reads a history one event to a page.
func (f fixture) trail(query string) []string {
	var (
		events []string
		cursor string
	)
	for {
		page := decode[api.History](f, f.expect(200, "GET", app+"/history?limit=1&"+query+"&cursor="+url.QueryEscape(cursor), ""))
		for _, event := range page.History {
			events = append(events, strings.TrimSpace(fmt.Sprint(event.Version, " ", event.Change, " ", event.MovedFrom)))
		}

		cursor = page.Next
		if cursor == "" {
			return events
		}
	}
}

func (f fixture) blamed(token, address string) map[string]string {
	status, reply := f.send(token, "GET", app+"/blame?address="+address, "")
	must.Equal(f.t, status, 200)

	versions := map[string]string{}
	for _, value := range decode[api.Blame](f, reply).Attributes {
		versions[value.Path] = fmt.Sprintf("%d %s", value.Version, []byte(value.Value))
	}
	return versions
}

func TestHistoryAndBlameFindMovesThatNobodyAnnounced(t *testing.T) {
	f := newFixture(t, nil)
	for i, resources := range [][]string{
		{`a {"id":"1","tags":{"x":"1","y":"1"}}`, `b {"id":"2"}`, `bare {"n":1}`, `twin {"id":"t","n":1}`},
		{`a {"id":"1","tags":{"x":"2","y":"1"}}`, `b {"id":"2"}`, `bare {"n":1}`, `twin {"id":"t","n":1}`},
		// a takes the place of b, which moves on. The twin is only updated while another with its id appears.
		{`b {"id":"1","tags":{"x":"2","y":"1"},"z":true}`, `c {"id":"2"}`, `clad {"n":1}`, `twin {"id":"t","n":2}`, `copy {"id":"t","n":1}`},
	} {
		f.expect(200, "POST", app, stateOf(i+1, resources...))
	}

	must.Equal(t, f.trail("follow=true&address=thing.b"), []string{"3 update thing.a", "2 update", "1 create"})
	must.Equal(t, f.trail("follow=true&address=thing.c"), []string{"3 update thing.b", "1 create"})
	must.Equal(t, f.trail("follow=true&address=thing.clad"), []string{"3 update thing.bare", "1 create"})
	must.Equal(t, f.trail("follow=true&address=thing.copy"), []string{"3 create"})
	must.Equal(t, f.trail("address=thing.c"), []string{"3 create"})

	must.Equal(t, f.blamed(operator, "thing.b"), map[string]string{"id": `1 "1"`, "tags.x": `2 "2"`, "tags.y": `1 "1"`, "z": "3 true"})

	viewer := f.token(`{"kind":"automation","environment":"default","role":"view"}`).Secret
	must.Equal(t, f.blamed(viewer, "thing.b"), map[string]string{"id": "1 ", "tags": "2 ", "z": "3 "})

	f.expect(404, "GET", app+"/blame?address=thing.a", "")
	f.expect(404, "GET", app+"/blame?address=output.none", "", "has no output")
}

func TestASourceThatIsUnsafeToPassOnIsRefused(t *testing.T) {
	f := newFixture(t, nil)
	begin := `{"id":"0b9c1f0e-5c1d-4a0e-9d57-2f3a6f1c7b11","mode":"reduced","token_hash":"` + strings.Repeat("A", 43) + `=","source":%s}`

	for _, source := range []string{`{"commit":"--help"}`, `{"job_url":"javascript:void(0)"}`, `{"message":"\u0000"}`} {
		f.expect(400, "POST", app+"/applies", fmt.Sprintf(begin, source), "invalid_source")
	}
	f.expect(200, "POST", app+"/applies", fmt.Sprintf(begin, `{"message":"two\nlines"}`))
	f.expect(200, "GET", app+"/applies", "", `"message":"two\nlines"`)
}
