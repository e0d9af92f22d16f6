package server

import (
	"net/http"
	"strings"
	"testing"

	"kld/internal/api"
	"kld/internal/testkit/must"
)

func withOutputs(text, outputs string) string {
	return strings.Replace(text, `"outputs":{}`, `"outputs":{`+outputs+`}`, 1)
}

const cidr = `"cidr":{"value":"10.0.0.0/8","type":"string"}`

func (f fixture) automation(environment, role string) string {
	return f.token(`{"kind":"automation","environment":"` + environment + `","role":"` + role + `"}`).Secret
}

func (f fixture) statusOf(token, method, path string) int {
	status, _ := f.send(token, method, path, "")
	return status
}

func TestOutputsRoleLearnsOnlyOutputs(t *testing.T) {
	f := newFixture(t, nil)
	text := withOutputs(state(1, res{Name: "secret-name", Value: "secret-value"}), cidr)
	f.expect(200, "POST", app, strings.Replace(text, `"version":4`, `"version":4,"future":"secret-field"`, 1))
	caller := f.automation("default", "outputs")

	status, reply := f.send(caller, "GET", app+"/outputs", "")
	must.Equal(t, status, 200)
	must.Hold(t, reply, cidr, `"resources":[]`)
	must.Equal(t, strings.Contains(reply, "secret-"), false)
	f.expect(200, "GET", "/v1/audit?action=outputs.read", "", `"state":"app"`, "version 1")

	_, reply = f.send(caller, "GET", "/v1/environments", "")
	must.Hold(t, reply, `"environments":[]`)
}

func TestOutputsNeverPassForEmpty(t *testing.T) {
	f := newFixture(t, nil)
	expect := func(status int, message string) {
		t.Helper()
		f.expect(status, "GET", app+"/outputs", "", message)
		f.expect(status, "HEAD", app+"/outputs", "")
	}

	expect(404, "there is no state")
	f.expect(200, "LOCK", app, `{"ID":"a","Who":"me"}`)
	expect(404, "there is no state")
	f.expect(200, "UNLOCK", app, `{"ID":"a","Who":"me"}`)

	f.expect(200, "POST", app, `{"serial":1,"lineage":"x","encryption_version":"v0","encrypted_data":"AA=="}`)
	expect(409, "is encrypted")
	f.expect(200, "POST", app, `{"version":3,"serial":2,"lineage":"x","modules":[]}`)
	expect(409, "format 3")
	f.expect(200, "DELETE", app, "")
	expect(404, "was deleted")
}

func TestOutputsCommitFollowsOnlyTheOutputs(t *testing.T) {
	f := newFixture(t, nil)

	seen := map[string]bool{}
	for serial, step := range []struct {
		outputs string
		isNew   bool
	}{
		{outputs: cidr, isNew: true},
		{outputs: cidr},
		{outputs: cidr + `,"more":{"value":1,"type":"number"}`, isNew: true},
		{outputs: cidr, isNew: true},
		{outputs: cidr},
	} {
		f.expect(200, "POST", app, withOutputs(state(serial+1, res{Name: "a", Value: strings.Repeat("x", serial)}), step.outputs))

		request := must.Get(http.NewRequest(http.MethodHead, f.url+app+"/outputs", nil))(t)
		request.SetBasicAuth("test", operator)
		response, err := http.DefaultClient.Do(request)
		must.OK(t, err)
		must.OK(t, response.Body.Close())

		commit := response.Header.Get(api.OutputsCommitHeader)
		must.Equal(t, !seen[commit], step.isNew)
		seen[commit] = true
	}
}

func TestShareOpensOnlyTheOutputsOfOneState(t *testing.T) {
	f := newFixture(t, func(l *Limits) { l.FailedLogins = 1000 })
	for _, name := range []string{"dev", "other"} {
		f.expect(200, "POST", "/v1/environments", `{"name":"`+name+`"}`)
	}
	for _, path := range []string{app, app + "2"} {
		f.expect(200, "POST", path, withOutputs(state(1), cidr))
	}
	devAdmin := f.automation("dev", "admin")
	must.Equal(t, f.statusOf(devAdmin, "GET", app+"/outputs"), 403)

	f.expect(404, "PUT", app+"/shares/nowhere", "", "nowhere")
	f.expect(404, "PUT", app+"3/shares/dev", "", "there is no state")
	f.expect(400, "PUT", app+"/shares/default", "", "already")
	f.expect(200, "PUT", app+"/shares/dev", "")
	f.expect(200, "PUT", app+"/shares/dev", "")

	for role, want := range map[string]int{"outputs": 200, "view": 403, "read": 200, "write": 200} {
		must.Equal(t, f.statusOf(f.automation("dev", role), "GET", app+"/outputs"), want)
	}
	must.Equal(t, f.statusOf(f.automation("other", "admin"), "GET", app+"/outputs"), 403)

	_, aboutUnshared := f.send(devAdmin, "GET", app+"2/outputs", "")
	for _, name := range []string{"3", "%00"} {
		_, reply := f.send(devAdmin, "GET", app+name+"/outputs", "")
		must.Equal(t, reply, aboutUnshared)
	}

	names := strings.NewReplacer(":environment", "default", ":state", "app", ":recipient", "other")
	for _, route := range f.apiRoutes() {
		if strings.Contains(route.Path, ":environment") {
			admitted := f.statusOf(devAdmin, route.Method, names.Replace(route.Path)) != 403
			must.Equal(t, admitted, strings.HasSuffix(route.Path, "/outputs"))
		}
	}

	f.expect(200, "PUT", app+"2/shares/other", "")
	first := decode[api.Shares](f, f.expect(200, "GET", "/v1/environments/default/shares?limit=1", "", `"state":"default/app","recipient":"dev"`))
	f.expect(200, "GET", "/v1/environments/default/shares?cursor="+first.Next, "", `[{"state":"default/app2","recipient":"other"`)

	f.expect(200, "DELETE", app+"/shares/dev", "")
	f.expect(404, "DELETE", app+"/shares/dev", "", "not open")
	must.Equal(t, f.statusOf(devAdmin, "GET", app+"/outputs"), 403)

	var actions []string
	for _, event := range decode[api.Audit](f, f.expect(200, "GET", "/v1/audit?state=app&actor=operator&action=outputs.", "")).Events {
		actions = append(actions, event.Action+" "+event.Detail)
	}
	must.Equal(t, actions, []string{"outputs.close to dev", "outputs.open to dev"})
}
