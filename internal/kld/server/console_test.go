package server

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"
	"github.com/google/uuid"

	"kld/internal/api"
	"kld/internal/kld/activity"
	"kld/internal/testkit/must"
	"kld/pkg/model"
)

const appPage = "/ui/states/default/app"

// leastVisitor is leastCaller for the console.
var leastVisitor = map[string]string{
	"anyone": "GET /, GET /ui, GET /ui/static/:file, GET /ui/sign-in, POST /ui/sign-in, GET /ui/sign-in/provider, GET /ui/sign-in/callback",
	"elsewhere": "POST /ui/sign-out, GET /ui/, GET /ui/search, GET /ui/connections, GET /ui/events, GET /ui/tokens, GET /ui/trusts, " +
		"GET /ui/tokens/:token/revoke",
	"view": "GET S, GET S/events, GET S/resources, GET S/resource, GET S/history, GET S/graph, GET S/outputs, GET S/versions, GET S/diff, " +
		"GET S/drift, GET S/applies, GET S/applies/:apply, GET S/saves",
	"read": "POST S/reveal",
	"write": "GET S/applies/:apply/abort, POST S/applies/:apply/abort, GET S/unlock, POST S/unlock, GET S/rollback, POST S/rollback, " +
		"GET S/saves/:recovery, POST S/saves/:recovery, GET S/saves/:recovery/dismiss, POST S/saves/:recovery/dismiss",
	"admin":    "GET E/grants, GET E/audit, POST /ui/tokens/:token/revoke",
	"operator": "GET /ui/members, GET /ui/audit",
}

func visitorRankOf(t *testing.T, route gin.RouteInfo) int {
	short := route.Method + " " + strings.NewReplacer("/ui/states/:environment/:state", "S", "/ui/environments/:environment", "E").Replace(route.Path)

	rank := slices.IndexFunc(ranks, func(name string) bool { return slices.Contains(strings.Split(leastVisitor[name], ", "), short) })
	if rank < 0 {
		t.Fatalf("%s is new: say here who may use it", short)
	}
	return rank
}

func (f fixture) pageRoutes() []gin.RouteInfo {
	return slices.DeleteFunc(f.engine.Routes(), func(route gin.RouteInfo) bool { return !isConsoleRoute(route) })
}

// visitor is a browser without scripts, which follows no redirect.
type visitor struct {
	fixture
	cookie string
	proof  string
}

type visited struct {
	*http.Response
	text string
}

func (v visited) asksToSignIn() bool {
	return strings.HasPrefix(v.Header.Get("Location"), "/ui/sign-in")
}

// begin takes headers as further pairs of name and value. The caller must close the body.
func (v visitor) begin(method, path string, form url.Values, headers ...string) *http.Response {
	request := must.Get(http.NewRequest(method, v.url+path, strings.NewReader(form.Encode())))(v.t)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Cookie", v.cookie)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}

	response, err := http.DefaultTransport.RoundTrip(request)
	must.OK(v.t, err)
	return response
}

// sendForm reads all of a page, and nothing of a stream.
func (v visitor) sendForm(method, path string, form url.Values, headers ...string) visited {
	response := v.begin(method, path, form, headers...)
	defer func() { _ = response.Body.Close() }()

	if response.Header.Get("Content-Type") == "text/event-stream" {
		return visited{Response: response}
	}
	return visited{Response: response, text: string(must.Get(io.ReadAll(response.Body))(v.t))}
}

func (v visitor) visit(method, path string, headers ...string) visited {
	if method == "GET" {
		return v.sendForm(method, path, nil, headers...)
	}
	return v.sendForm(method, path, url.Values{"proof": {v.proof}}, headers...)
}

var proofField = regexp.MustCompile(`name="proof" value="(\w+)"`)

// visitorWith has no session if the token is refused.
func (f fixture) visitorWith(secret string) visitor {
	v := visitor{fixture: f}

	for _, cookie := range v.sendForm("POST", "/ui/sign-in", url.Values{"token": {secret}}).Cookies() {
		v.cookie = cookie.Name + "=" + cookie.Value
		v.proof = proofField.FindStringSubmatch(v.visit("GET", "/ui/search").text)[1]
	}
	return v
}

// pagePath fills in a route's parameters, and adds a query that suits every page.
func pagePath(route gin.RouteInfo, state, apply, token string) string {
	names := strings.NewReplacer(":environment", "default", ":state", state, ":apply", apply, ":recovery", uuid.NewString(), ":token", token, ":file", "logo.svg")
	return names.Replace(route.Path) + "?address=terraform_data.db&path=input&q=db&from=1&to=2"
}

func TestEveryPageWithEveryVisitor(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", "/v1/environments", `{"name":"other"}`)
	f.expect(200, "POST", app, state(1, res{Name: "db"}))
	apply, applyToken := f.beginApply(operator)

	secrets := map[string]string{"anyone": applyToken, "elsewhere": f.automation("other", "admin"), "operator": operator}
	for _, role := range ranks[2 : len(ranks)-1] {
		secrets[role] = f.automation("default", role)
	}

	for rank, name := range ranks {
		v := f.visitorWith(secrets[name])

		for _, route := range f.pageRoutes() {
			doomed := f.token(`{"kind":"automation","environment":"default","role":"view"}`).ID
			admitted := rank >= visitorRankOf(t, route)

			// A token in a header counts for nothing here.
			page := v.visit(route.Method, pagePath(route, "app", apply, doomed), "Authorization", "Bearer "+operator)
			signsOut := route.Path == "/ui/sign-out" && rank > 0
			denied := page.StatusCode == 403 || page.asksToSignIn() && !signsOut

			if denied == admitted || page.StatusCode >= 500 {
				t.Errorf("%s %s as %s: %d", route.Method, route.Path, name, page.StatusCode)
			}
			if signsOut {
				v = f.visitorWith(secrets[name])
			}
			if !admitted && v.visit(route.Method, pagePath(route, "missing", apply, doomed)).text != page.text && rank > 0 {
				t.Errorf("%s %s tells %s whether a state exists", route.Method, route.Path, name)
			}

			if !strings.HasSuffix(route.Path, "/events") {
				must.Hold(t, page.Header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self'; style-src 'self';")
			}
		}
	}

	admin := f.visitorWith(operator)
	f.engine.GET("/ui/forgotten", func(c *gin.Context) { c.Status(http.StatusOK) })
	must.Equal(t, admin.visit("GET", "/ui/forgotten").StatusCode, 403)
	must.Equal(t, admin.visit("GET", appPage+"/nothing").StatusCode, 404)

	// Nor does a session count for the API.
	must.Equal(t, admin.visit("GET", "/v1/whoami").StatusCode, 401)
}

func TestEveryChangeRefusesAForgedForm(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, res{Name: "db"}))
	victim := f.visitorWith(operator)

	otherSession := victim
	otherSession.proof = f.visitorWith(operator).proof

	for _, route := range f.pageRoutes() {
		if route.Method != "POST" {
			continue
		}
		path := pagePath(route, "app", uuid.NewString(), "token")

		forgeries := []visited{victim.visit("POST", path, "Sec-Fetch-Site", "same-site"), victim.visit("POST", path, "Origin", "http://other.example")}
		if route.Path != "/ui/sign-in" {
			forgeries = append(forgeries, otherSession.visit("POST", path), victim.sendForm("POST", path+"&proof="+victim.proof, nil))
		}

		for _, page := range forgeries {
			must.Equal(t, page.StatusCode, 403)
			must.Hold(t, page.text, "from another site")
		}
	}
}

func TestNoPageShowsAViewerAValueOrAnyoneASecret(t *testing.T) {
	f := newFixture(t, nil)
	for serial := range 2 {
		text := strings.NewReplacer(
			`"outputs":{}`, fmt.Sprintf(`"outputs":{"o":{"value":{"plain-key":"plain-%d"}},"p":{"value":"hidden-%[1]d","sensitive":true}}`, serial),
			`"input":`, fmt.Sprintf(`"password":"hidden-%d","tags":{"plain-key":%[1]d},"input":`, serial),
			`"schema_version":0,`, fmt.Sprintf(`"private":"hidden-%d",`, serial),
		).Replace(state(serial+1, res{Name: "db", Value: fmt.Sprint("plain-", serial)}))
		f.expect(200, "POST", app, text)
	}
	apply, _ := f.beginApply(operator)

	read := func(role string) (all string) {
		v := f.visitorWith(f.automation("default", role))
		for _, route := range f.pageRoutes() {
			if route.Method == "GET" {
				path := pagePath(route, "app", apply, "token")
				all += v.visit("GET", path).text + v.visit("GET", strings.Replace(path, "terraform_data.db", "output.p", 1)).text
			}
		}
		return all + v.visit("GET", appPage+"/rollback?to=1").text
	}

	asViewer := read("view")
	must.Hold(t, asViewer, "password", "tags")
	must.Equal(t, regexp.MustCompile(`plain-|hidden-`).FindString(asViewer), "")

	asAdmin := read("admin")
	must.Hold(t, asAdmin, "plain-0", "plain-1", "plain-key", "Reveal")
	must.Equal(t, strings.Contains(asAdmin, "hidden-"), false)
	f.expect(200, "GET", "/v1/audit?action=value.", "", `"events":[]`)

	reader := f.visitorWith(f.automation("default", "read"))
	must.Hold(t, reader.visit("POST", appPage+"/reveal?address=terraform_data.db&path=password&at=1").text, "hidden-0")
	must.Hold(t, reader.visit("POST", appPage+"/reveal?address=output.p&path=value").text, "hidden-1")
	must.Equal(t, reader.visit("POST", appPage+"/reveal?address=terraform_data.db&path=pass").StatusCode, 404)

	events := decode[api.Audit](f, f.expect(200, "GET", "/v1/audit?action=value.reveal", "")).Events
	must.Equal(t, []string{events[0].Detail, events[1].Detail}, []string{"value of output.p, version 2", "password of terraform_data.db, version 1"})
}

func TestASessionEndsWithItsTokenAndOnSigningOut(t *testing.T) {
	f := newFixture(t, nil)
	made := f.token(`{"kind":"automation","environment":"default","role":"view"}`)

	cookie := visitor{fixture: f}.sendForm("POST", "/ui/sign-in", url.Values{"token": {made.Secret}}, "X-Forwarded-Proto", "https").Header.Get("Set-Cookie")
	must.Hold(t, cookie, "Path=/ui/", "HttpOnly", "Secure", "SameSite=Lax")
	must.Equal(t, strings.Contains(cookie, made.Secret), false)

	first := f.visitorWith(made.Secret)
	second := f.visitorWith(made.Secret)
	first.visit("POST", "/ui/sign-out")
	must.Equal(t, first.visit("GET", "/ui/").asksToSignIn(), true)
	must.Equal(t, second.visit("GET", "/ui/").StatusCode, 200)

	f.expect(200, "DELETE", "/v1/tokens/"+made.ID, "")
	must.Equal(t, second.visit("GET", appPage+"?colour=drift").Header.Get("Location"), "/ui/sign-in?next="+url.QueryEscape(appPage+"?colour=drift"))
}

func TestAPageOfAHugeResourceStaysSmall(t *testing.T) {
	f := newFixture(t, nil)
	for serial := range 2 {
		item := fmt.Sprintf(`"%s%d"`, strings.Repeat("<", 400), serial)
		list := `"list":[` + strings.Repeat(item+",", 2000) + item + `],"input":`
		f.expect(200, "POST", app, strings.Replace(state(serial+1, res{Name: "db"}), `"input":`, list, 1))
	}

	v := f.visitorWith(operator)
	for _, page := range []string{"resource?", "history?", "rollback?to=1&", "diff?from=1&", "diff?from=1&only=terraform_data.db&"} {
		text := v.visit("GET", appPage+"/"+page+"address=terraform_data.db").text

		must.Hold(t, text, "list[0]", "Show all")
		if len(text) > 300_000 {
			t.Errorf("%s has %d bytes", page, len(text))
		}
	}
}

// stream is the events of a live page.
type stream struct {
	lines *bufio.Scanner
}

// listen takes the first event, which comes at once.
func (v visitor) listen(path string) stream {
	response := v.begin("GET", path, nil)
	v.t.Cleanup(func() { _ = response.Body.Close() })

	s := stream{lines: bufio.NewScanner(response.Body)}
	must.Equal(v.t, s.next(), "refresh")
	return s
}

// next is empty at the end of the stream.
func (s stream) next() string {
	for s.lines.Scan() {
		if name, isEvent := strings.CutPrefix(s.lines.Text(), "event: "); isEvent {
			return name
		}
	}
	return ""
}

func TestStreamsAreLimitedAndEnd(t *testing.T) {
	f := newFixture(t, nil)
	name := model.StateName{Environment: "default", Name: "app"}

	made := f.token(`{"kind":"automation","environment":"default","role":"view"}`)
	events := f.visitorWith(made.Secret).listen(appPage + "/events")
	f.Observer().Active(name)
	must.Equal(t, events.next(), "refresh")

	f.expect(200, "DELETE", "/v1/tokens/"+made.ID, "")
	f.Observer().Active(name)
	must.Equal(t, events.next(), "ended")
	must.Equal(t, events.next(), "")

	// There are more of these than the pool has connections, and pages are still served.
	v := f.visitorWith(operator)
	for range activity.MaxPerActor {
		events = v.listen("/ui/events")
	}
	must.Equal(t, v.visit("GET", "/ui/events").StatusCode, 429)
	must.Equal(t, v.visit("GET", "/ui/").StatusCode, 200)

	f.Close()
	for events.next() == "refresh" {
		continue // a heartbeat may have come first
	}
	must.OK(t, events.lines.Err())
}

func TestAHistoryLeadsAcrossAMoveAndOffersNoRollbackThere(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app+"-old", state(1, res{Name: "db", Value: "1"}))
	f.expect(200, "POST", app+"-old", state(2, res{Name: "db", Value: "2"}))
	f.expect(200, "POST", app, state(1))
	f.expect(200, "POST", app+"-old/move", `{"addresses":["terraform_data.db"],"to":"default/app","apply":true}`)

	v := f.visitorWith(operator)
	const query = "?address=terraform_data.db"

	history := v.visit("GET", appPage+"/history"+query).text
	must.Hold(t, history, "In default/app-old", appPage+"-old/diff?from=1&amp;to=2")
	must.Equal(t, strings.Contains(history, "/rollback"), false)

	must.Hold(t, v.visit("GET", appPage+"/resource"+query).text, appPage+"-old/diff?from=1&amp;to=2")
	must.Hold(t, v.visit("GET", appPage+"-old/history"+query).text, "Moved to default/app")
}
