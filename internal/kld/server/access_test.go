package server

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/gin-gonic/gin"
	"github.com/google/uuid"

	"kld/internal/api"
	"kld/internal/testkit/issuertest"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/internal/token"
	"kld/pkg/model"
)

// leastCaller says, apart from the routes' own rules, who is the least that each route admits.
var leastCaller = map[string]string{
	"anyone":    "GET /healthz, HEAD /healthz, GET /readyz, HEAD /readyz, GET /metrics, POST /v1/tokens/exchange, POST /v1/sign-in/start, POST /v1/sign-in/finish",
	"elsewhere": "GET /v1/whoami, GET /v1/environments, GET /v1/tokens, GET /v1/trusts, GET /v1/links, GET /v1/overview, GET /v1/search",
	"outputs":   "GET S/outputs, HEAD S/outputs",
	"view": "GET S/status, GET S/size, GET S/versions, POST S/closure, GET S/applies, GET S/resources, GET S/resource, GET S/history, GET S/blame, GET S/diff, " +
		"GET E/states, GET E/resources, POST S/presence, GET S/drift, GET S/search, GET S/contents, GET S/neighbours, GET S/output-values, " +
		"GET S/drift/findings, GET S/drift/coverage, GET S/waits, GET S/applies/:apply, GET S/readers",
	"read": "GET S, GET S/versions/:version, POST S/slice, POST S/survey, POST S/plans, POST S/precedents, POST S/record/compare, GET S/recoveries/:recovery, " +
		"POST S/drift, GET S/drift/queue, POST S/drift/claims, POST S/reveal",
	"write": "POST S, PUT S, LOCK S, UNLOCK S, POST S/lock, DELETE S/lock, POST S/origins, PUT S/record, PUT S/uses, POST S/applies, POST S/applies/:apply/heartbeat, " +
		"POST S/applies/:apply/finish, GET S/applies/:apply/state, POST S/applies/:apply/state, PUT S/applies/:apply/state, POST S/applies/:apply/lock, " +
		"DELETE S/applies/:apply/lock, POST S/rollback, POST S/remove, POST S/rename, POST S/move, POST S/recoveries, DELETE S/recoveries/:recovery, POST S/recoveries/:recovery/merge",
	"admin": "DELETE S, PUT S/shares/:recipient, DELETE S/shares/:recipient, GET E/shares, GET E/audit, GET E/grants, PUT E/grants/:member, DELETE E/grants/:member, POST /v1/tokens, DELETE /v1/tokens/:token, " +
		"POST /v1/tokens/:token/renew, POST /v1/trusts, DELETE /v1/trusts/:trust, GET E/group-grants, PUT E/group-grants, DELETE E/group-grants",
	"operator": "POST /v1/environments, DELETE E, GET /v1/members, POST /v1/members, DELETE /v1/members/:member, GET /v1/audit",
}

// givesAccess lists the routes that refuse a job whatever its role, since what they give would outlive it.
var givesAccess = []string{"POST /v1/tokens", "POST /v1/trusts", "PUT E/grants/:member", "PUT E/group-grants", "PUT S/shares/:recipient"}

var ranks = []string{"anyone", "elsewhere", "outputs", "view", "read", "write", "admin", "operator"}

// admits reports whether a route admits a caller, given their ranks. View is the one rank that lacks what the one before has.
func admits(least, rank int) bool {
	return rank >= least && (ranks[least] != "outputs" || ranks[rank] != "view")
}

// apiRoutes leaves out the routes of the console, which take a cookie and are tested in console_test.go.
func (f fixture) apiRoutes() []gin.RouteInfo {
	return slices.DeleteFunc(f.engine.Routes(), isConsoleRoute)
}

func isConsoleRoute(route gin.RouteInfo) bool {
	return route.Path == "/" || strings.HasPrefix(route.Path, "/ui")
}

func shortName(route gin.RouteInfo) string {
	return route.Method + " " + strings.NewReplacer("/v1/states/:environment/:state", "S", "/v1/environments/:environment", "E").Replace(route.Path)
}

func rankOf(t *testing.T, route gin.RouteInfo) int {
	short := shortName(route)
	rank := slices.IndexFunc(ranks, func(name string) bool { return slices.Contains(strings.Split(leastCaller[name], ", "), short) })
	if rank < 0 {
		t.Fatalf("%s is new: say here who may use it", short)
	}
	return rank
}

// beginApply starts an apply that reserves nothing, and returns its id and token.
func (f fixture) beginApply(maker string) (id, secret string) {
	begin, secret := api.BeginApply{Claim: model.Claim{ID: uuid.New(), Mode: model.Reduced}}, token.New(model.ApplyToken)
	begin.TokenHash = token.Hash(secret)
	status, reply := f.send(maker, "POST", app+"/applies", string(labtest.JSON(begin)))
	must.Equal(f.t, fmt.Sprint(status, reply), "200"+`{"lease_seconds":60}`+"\n")
	return begin.ID.String(), secret
}

// vouchedFor returns the tokens of a job, and of a person who has signed in with a group, that have a role in an environment.
func (f fixture) vouchedFor(issuer *issuertest.Issuer, environment, role string) []string {
	name := environment + "-" + role
	f.expect(200, "POST", "/v1/trusts", trustRequest(issuer.URL, environment, role, `{"sub":"`+name+`"}`))
	f.expect(200, "PUT", "/v1/environments/"+environment+"/group-grants", `{"group":"`+name+`","role":"`+role+`"}`)

	exchange := api.Exchange{JWT: issuer.Sign(claims{"sub": name}), Environment: environment}
	job := decode[api.NewToken](f, f.expectAs("", 200, "POST", "/v1/tokens/exchange", string(labtest.JSON(exchange))))
	return []string{job.Secret, f.signInAs(issuer, 200, name+"@example.com", name).Secret}
}

func TestEveryRouteWithEveryCaller(t *testing.T) {
	f := newFixture(t, func(l *Limits) { l.FailedLogins = 1000 })
	issuer := f.useProvider(1000)
	f.expect(200, "POST", "/v1/environments", `{"name":"other"}`)
	f.expect(200, "POST", app, state(1, res{Name: "a"}))
	callers := map[string][]string{"anyone": {"", "wrong", token.New(model.AutomationToken)}, "operator": {operator},
		"elsewhere": {f.token(`{"kind":"automation","environment":"other","role":"write"}`).Secret}}
	for _, role := range ranks[1 : len(ranks)-1] {
		f.expect(200, "POST", "/v1/members", `{"name":"`+role+`"}`)
		callers[role] = append(callers[role], f.token(`{"kind":"personal","member":"`+role+`"}`).Secret)
		if role != "elsewhere" {
			f.expect(200, "PUT", "/v1/environments/default/grants/"+role, `{"role":"`+role+`"}`)
			callers[role] = append(callers[role], f.token(`{"kind":"automation","environment":"default","role":"`+role+`"}`).Secret)
			callers[role] = append(callers[role], f.vouchedFor(issuer, "default", role)...)
		}
	}
	callers["elsewhere"] = append(callers["elsewhere"], f.vouchedFor(issuer, "other", "write")...)

	// An identity token is no token of kld's.
	callers["anyone"] = append(callers["anyone"], token.New(model.JobToken), issuer.Sign(claims{"sub": "default-admin"}))

	apply, applyToken := f.beginApply(operator)
	_, otherApplyToken := f.beginApply(operator)
	const viewToken = `{"kind":"automation","environment":"default","role":"view"}`

	// These routes decide on their bodies. All others get viewToken.
	bodies := map[string]string{
		"POST /v1/trusts":          trustRequest(issuer.URL, "default", "view", mainBranch),
		"POST /v1/tokens/exchange": string(labtest.JSON(api.Exchange{JWT: issuer.Sign(claims{"sub": "default-view"}), Environment: "default"})),
	}

	for _, route := range f.apiRoutes() {
		call := func(secret, state string) (int, string) {
			path := strings.NewReplacer(":environment", "default", ":state", state, ":apply", apply, ":version", "1",
				":recovery", uuid.NewString(), ":member", "nobody", ":recipient", "nowhere").Replace(route.Path)

			// A call may remove these, so each gets its own.
			if strings.HasPrefix(route.Path, "/v1/tokens/:") {
				path = strings.Replace(path, ":token", f.token(viewToken).ID, 1)
			}
			if strings.HasPrefix(route.Path, "/v1/trusts/:") {
				path = strings.Replace(path, ":trust", f.trust(issuer, "view", mainBranch), 1)
			}
			return f.send(secret, route.Method, path, cmp.Or(bodies[shortName(route)], viewToken))
		}
		least := rankOf(t, route)
		for rank, name := range ranks {
			for _, secret := range callers[name] {
				barredAsJob := rank > 0 && token.Is(secret, model.JobToken) && slices.Contains(givesAccess, shortName(route))
				admitted := admits(least, rank) && !barredAsJob

				status, reply := call(secret, "app")
				if denied := status == 401 || status == 403; denied == admitted || status >= 500 || denied && (status == 401) != (rank == 0) {
					t.Errorf("%s %s as %s: %d %s", route.Method, route.Path, name, status, reply)
				}
				if _, aboutMissing := call(secret, "missing"); !admitted && aboutMissing != reply {
					t.Errorf("%s %s tells %s whether a state exists", route.Method, route.Path, name)
				}
			}
		}
		ownSlice := strings.HasSuffix(route.Path, ":apply/state") || strings.HasSuffix(route.Path, ":apply/lock")
		for secret, allowed := range map[string]bool{applyToken: ownSlice, otherApplyToken: false} {
			if status, _ := call(secret, "app"); least > 0 && (status != 403) != allowed {
				t.Errorf("%s %s with an apply's token: %d", route.Method, route.Path, status)
			}
		}
	}

	f.engine.GET("/v1/forgotten", func(c *gin.Context) { c.Status(http.StatusOK) })
	f.expect(403, "GET", "/v1/forgotten", "")
}

func TestOpenAPIListsEveryRoute(t *testing.T) {
	loader := openapi3.NewLoader()
	document := must.Get(loader.LoadFromData(must.Get(os.ReadFile("../../../docs/openapi.yaml"))(t)))(t)
	must.OK(t, document.Validate(t.Context()))
	var documented, served []string
	for path, item := range document.Paths.Map() {
		path = regexp.MustCompile(`\{(\w+)\}`).ReplaceAllString(path, ":$1")
		for method, operation := range item.Operations() {
			documented = append(documented, fmt.Sprint(method, " ", path, " ", operation.Extensions["x-least-caller"]))
		}
		// OpenAPI has no place for WebDAV's methods.
		for name := range item.Extensions {
			documented = append(documented, strings.ToUpper(strings.TrimPrefix(name, "x-"))+" "+path+" write")
		}
	}
	for _, route := range newFixture(t, nil).apiRoutes() {
		served = append(served, route.Method+" "+route.Path+" "+strings.Replace(ranks[rankOf(t, route)], "elsewhere", "any token", 1))
	}
	must.Equal(t, slices.Sorted(slices.Values(documented)), slices.Sorted(slices.Values(served)))
}

func TestViewLearnsNoValue(t *testing.T) {
	f := newFixture(t, nil)
	for serial, secret := range []string{"secret-one", "secret-two"} {
		text := strings.NewReplacer(`"outputs":{}`, `"outputs":{"o":{"value":{"`+secret+`":1}}}`,
			`"schema_version":0,`, `"private":"`+secret+`","identity":{"id":"`+secret+`"},"future":"`+secret+`",`,
			`"input":`, `"tags":{"`+secret+`":1},"input":`).Replace(state(serial+1, res{Name: "db", Value: secret}))
		f.expect(200, "POST", app, text)
	}
	viewer := f.token(`{"kind":"automation","environment":"default","role":"view"}`).Secret
	apply, _ := f.beginApply(operator)

	// These refuse a parameter that they do not know, or need another.
	queries := map[string]string{
		"GET S/diff": "from=1", "GET S/search": "q=db", "GET /v1/search": "q=db", "GET S/contents": "order=change", "GET /v1/overview": "name=app",
	}
	for _, route := range f.apiRoutes() {
		path := strings.NewReplacer(":environment", "default", ":state", "app", ":version", "1", ":apply", apply).Replace(route.Path)
		path += "?" + cmp.Or(queries[shortName(route)], "address=terraform_data.db")
		status, reply := f.send(viewer, route.Method, path, `{"addresses":["terraform_data.db"],"to":1}`)

		// The routes that give tokens out need no token, and other bodies.
		givesToken := route.Method == "POST" && ranks[rankOf(t, route)] == "anyone"
		if strings.Contains(reply, "secret-") || admits(rankOf(t, route), slices.Index(ranks, "view")) && !givesToken && status != 200 {
			t.Errorf("%s %s: %d %s", route.Method, route.Path, status, reply)
		}
	}
	for _, path := range []string{app + "/resources", "/v1/environments/default/resources"} {
		status, _ := f.send(viewer, "GET", path+"?attribute=input=secret-two", "")
		must.Equal(t, status, 403)
		f.expect(200, "GET", path+"?attribute=input=secret-two", "", "terraform_data.db")
	}
}

func TestAccessEndsAtOnce(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, res{Name: "a", Value: "1"}))
	statusFor := func(secret string) int { status, _ := f.send(secret, "GET", app, ""); return status }
	f.expect(200, "POST", "/v1/members", `{"name":"m"}`)
	f.expect(200, "PUT", "/v1/environments/default/grants/m", `{"role":"write"}`)
	personal := f.token(`{"kind":"personal","member":"m"}`).Secret
	must.Equal(t, statusFor(personal), 200)
	f.expect(200, "GET", "/v1/tokens", "", "last_used_at")
	apply, applyToken := f.beginApply(personal)

	f.expect(200, "DELETE", "/v1/environments/default/grants/m", "")
	must.Equal(t, statusFor(personal), 403)
	status, _ := f.send(applyToken, "GET", app+"/applies/"+apply+"/state", "")
	must.Equal(t, status, 403)
	_, reply := f.send(applyToken, "POST", app+"/applies/"+apply+"/state", strings.Replace(state(9), `"test"`, `"kld-slice-`+apply+`"`, 1))
	must.Hold(t, reply, "the file was kept")

	f.expect(200, "DELETE", "/v1/members/m", "")
	f.expect(200, "POST", "/v1/members", `{"name":"m"}`)
	must.Equal(t, statusFor(personal), 401)

	f.expect(400, "POST", "/v1/tokens", `{"kind":"personal","member":"m","expires_at":"9999-12-31T23:59:59-05:00"}`)
	brief := f.token(`{"kind":"automation","environment":"default","role":"read","expires_at":"` + time.Now().Add(2*time.Second).Format(time.RFC3339Nano) + `"}`)
	must.Equal(t, statusFor(brief.Secret), 200)
	time.Sleep(time.Until(*brief.ExpiresAt) + 10*time.Millisecond)
	must.Equal(t, statusFor(brief.Secret), 401)
}
