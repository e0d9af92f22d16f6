package server

import (
	"fmt"
	"strings"
	"testing"

	"kld/internal/api"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/model"
)

// reading returns a state whose data.terraform_remote_state.up has the keys "0", "1" and so on, one for each address.
func reading(serial int, addresses ...string) string {
	instances := make([]string, len(addresses))
	for i, address := range addresses {
		instances[i] = fmt.Sprintf(`{"index_key":"%d","schema_version":0,"attributes":{"backend":"http",`+
			`"config":{"value":{"address":%s},"type":["object",{"address":"string"}]},"outputs":{"value":{"nul":"\u0000"}}}}`, i, labtest.JSON(address))
	}

	resource := `{"module":"module.m","mode":"data","type":"terraform_remote_state","name":"up",` +
		`"provider":"provider[\"terraform.io/builtin/terraform\"]","instances":[` + strings.Join(instances, ",") + `]}`
	return strings.Replace(state(serial), `"resources":[]`, `"resources":[`+resource+`]`, 1)
}

const (
	readerPath = "/v1/states/default/reader"
	appURL     = "https://kld.example.com" + app
)

func (f fixture) readers() []api.Reader {
	f.t.Helper()
	return decode[api.Readers](f, f.expect(200, "GET", app+"/readers", "")).Readers
}

func TestWhichAddressesNameAState(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1))

	serial := 0
	for address, names := range map[string]bool{
		appURL:              true,
		appURL + "/outputs": true,
		"http://u:token@[::1]:8080/behind/proxy" + app + "/outputs?x=/v1/states/a/b#c": true,
		appURL + "?ID=1":                  true,
		appURL + "2":                      false,
		appURL + "/versions/1":            false,
		"https://example.com/?to=" + app:  false,
		appURL + strings.Repeat("x", 9e3): false,
		"":                                false,
	} {
		serial++
		f.expect(200, "POST", readerPath, reading(serial, address))
		if got := len(f.readers()) == 1; got != names {
			t.Errorf("%.100s names the state: %t", address, got)
		}
	}

	f.expect(200, "POST", readerPath, strings.Replace(reading(100, appURL), `"http"`, `"consul"`, 1))
	must.Equal(t, len(f.readers()), 0)

	// This is a backslash and five letters, which must survive the care that is taken of NUL.
	f.expect(200, "POST", readerPath, strings.Replace(reading(101, appURL), `\u0000`, `\\u0000`, 1))
	must.Equal(t, len(f.readers()), 1)
}

func TestReadersFollowEveryKindOfWrite(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(404, "GET", app+"/readers", "")
	f.expect(200, "POST", readerPath, reading(1, appURL, appURL+"/outputs"))
	f.expect(200, "POST", app, state(1))

	then := func(readers int, method, path, body string) {
		t.Helper()
		f.expect(200, method, path, body)
		must.Equal(t, len(f.readers()), readers)

		head := must.Get(f.store.Head(t.Context(), model.StateName{Environment: "default", Name: "reader"}))(t)
		must.Equal(t, len(must.Get(f.store.Check(t.Context(), head))(t)), 0)
	}
	const block = "module.m.data.terraform_remote_state.up"

	then(1, "POST", readerPath+"/remove", `{"addresses":["`+block+`[\"0\"]"],"apply":true}`)
	then(1, "POST", readerPath+"/rename", `{"from":"module.m","to":"module.n","apply":true}`)
	then(0, "POST", readerPath+"/remove", `{"addresses":["module.n"],"apply":true}`)
	then(1, "POST", readerPath+"/rollback", `{"whole_state":true,"to":1,"apply":true}`)
	then(1, "POST", readerPath+"/move", `{"addresses":["module.m"],"to":"default/moved","apply":true}`)
	must.Equal(t, f.readers()[0].State, "default/moved")
	then(1, "POST", "/v1/states/default/moved/move", `{"addresses":["module.m"],"to":"default/reader","apply":true}`)
	then(0, "DELETE", readerPath, "")
	then(1, "POST", readerPath, reading(20, appURL))
	then(1, "DELETE", app, "")
	f.expect(200, "GET", "/v1/links", "", `"source_deleted":true`)

	must.Get(f.store.Purge(t.Context(), model.StateName{Environment: "default", Name: "reader"}, true, "operator"))(t)
	must.Equal(t, len(f.readers()), 0)
}

func TestUsesHoldUntilTheNextWrite(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1))
	f.expect(404, "PUT", readerPath+"/uses", `{"uses":[]}`)
	f.expect(200, "POST", readerPath, reading(1, appURL, appURL+"2"))
	f.expect(400, "PUT", readerPath+"/uses", `{"uses":[{}]}`)
	f.expect(413, "PUT", readerPath+"/uses", `{"uses":[{"block":"data.a.b","outputs":["`+strings.Repeat("x", 1<<20)+`"]}]}`, "the limit is")

	tell := func(want []string, body string) {
		t.Helper()
		f.expect(200, "PUT", readerPath+"/uses", strings.ReplaceAll(body, "UP", `"block":"module.m.data.terraform_remote_state.up"`))
		must.Equal(t, f.readers(), []api.Reader{{State: "default/reader", Outputs: want}})
	}
	tell(nil, `{"uses":[]}`)
	tell([]string{}, `{"uses":[{UP}]}`)
	tell(nil, `{"uses":[{UP},{UP,"key":"[\"0\"]","any":true}]}`)
	tell([]string{"a", "b"}, `{"uses":[{UP,"outputs":["b"]},{UP,"key":"[\"0\"]","outputs":["a"]},{UP,"key":"[\"1\"]","any":true}]}`)
	tell([]string{"a", "b", "c"}, `{"uses":[{UP,"outputs":["c"]}],"partial":true}`)
	tell([]string{"c"}, `{"uses":[{UP,"outputs":["c"]}]}`)

	f.expect(200, "POST", readerPath, reading(2, appURL))
	f.expect(200, "GET", app+"/readers", "", `"outputs":null`)
}

func TestNobodyLearnsOfAStateOutOfView(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", "/v1/environments", `{"name":"dev"}`)
	f.expect(200, "POST", app, state(1))
	f.expect(200, "POST", readerPath, reading(1, appURL, "http://kld/v1/states/dev/hidden"))

	f.expect(200, "POST", "/v1/members", `{"name":"m"}`)
	f.expect(200, "PUT", "/v1/environments/default/grants/m", `{"role":"view"}`)
	f.expect(200, "PUT", "/v1/environments/dev/grants/m", `{"role":"outputs"}`)
	member := f.token(`{"kind":"personal","member":"m"}`).Secret

	replies := func() string {
		_, readers := f.send(member, "GET", app+"/readers?limit=1", "")
		_, links := f.send(member, "GET", "/v1/links?limit=1", "")
		return readers + links
	}
	before := replies()
	must.Hold(t, before, `"state":"default/reader"`, `"source":"default/app"`)

	f.expect(200, "POST", "/v1/states/dev/hidden", reading(1, appURL))
	must.Equal(t, replies(), before)

	f.expect(200, "PUT", app+"/shares/dev", "")
	must.Equal(t, replies(), strings.Replace(before, `}]}`, `}],"shared_out_of_view":true}`, 1))

	var all []string
	for cursor, more := "", true; more; {
		page := decode[api.Links](f, f.expect(200, "GET", "/v1/links?limit=1&cursor="+cursor, ""))
		all = append(all, page.Links[0].Reader+" "+page.Links[0].Source)
		cursor = page.Next
		more = cursor != ""
	}
	must.Equal(t, all, []string{"default/reader default/app", "default/reader dev/hidden", "dev/hidden default/app"})
}
