package server

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/internal/token"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// boundedField is a request with one %s, which may be filled up to a limit.
type boundedField struct {
	method string
	path   string
	body   string
	limit  int
	// taken is how much of the limit the text around the %s uses.
	taken int
}

func TestEveryStoredTextHasALimit(t *testing.T) {
	f := newFixture(t, nil)
	head := decode[model.Version](f, f.expect(200, "POST", app, state(1, res{Name: "a"})))

	post := func(path, body string, limit, taken int) boundedField {
		return boundedField{method: "POST", path: app + path, body: body, limit: limit, taken: taken}
	}
	apply := func(field string, limit, taken int) boundedField {
		id := uuid.NewString()
		body := fmt.Sprintf(`{"id":%q,"token_hash":%s,"mode":"reduced",%s}`, id, labtest.JSON(token.Hash(id)), field)
		return boundedField{method: "POST", path: app + "-" + id + "/applies", body: body, limit: limit, taken: taken}
	}
	fingerprint := func(field string, limit, taken int) boundedField {
		body := fmt.Sprintf(`{"commit":%q,"settlement":{"salt":"AA==","whole":true,"fingerprints":[{"symbol":"a.b","digest":"AA==",%s}]}}`, head.Commit, field)
		return boundedField{method: "PUT", path: app + "/record", body: body, limit: limit, taken: taken}
	}
	finding := func(fields string, limit, taken int) boundedField {
		return post("/drift", fmt.Sprintf(`{"version":1,"commit":%q,"findings":[{"change":"update",%s}]}`, head.Commit, fields), limit, taken)
	}
	const resource = `{"version":4,"serial":1,"resources":[{"mode":"managed","type":"a","name":"b",`

	for _, field := range []boundedField{
		apply(`"who":"%s"`, api.MaxWho, 0),
		apply(`"scope":["%s"]`, api.MaxScopeItem, 0),
		apply(`"writes":{"blocks":["a.%s"]}`, api.MaxName, 2),
		apply(`"reads":{"outputs":["%s"]}`, api.MaxName, 0),
		apply(`"checks":["a.%s"]`, api.MaxSymbol, 2),
		apply(`"keys":[{"of":"a.%s"}]`, api.MaxName, 2),
		apply(`"keys":[{"of":"a.b","keys":["%s"]}]`, api.MaxAddress, 0),
		apply(`"moves":[{"from":"a.b[\"%s\"]","to":"a.c"}]`, api.MaxAddress, 7),
		apply(`"source":{"branch":"%s"}`, model.MaxSourceText, 0),
		post("/origins", `{"origins":[{"symbol":"a.%s","file":"f"}]}`, api.MaxSymbol, 2),
		post("/origins", `{"origins":[{"symbol":"a.b","file":"%s"}]}`, api.MaxOriginFile, 0),
		post("/origins", `{"origins":[{"symbol":"a.b","file":"f","source":"%s"}]}`, api.MaxOriginSource, 0),
		fingerprint(`"part":"a.b[\"%s\"]"`, api.MaxAddress, 7),
		fingerprint(`"reads":[{"from":"a.c[\"%s\"]"}]`, api.MaxAddress, 7),
		fingerprint(`"reads":[{"from":"a.c","attribute":"%s"}]`, api.MaxName, 0),
		finding(`"address":"a.b[\"%s\"]"`, api.MaxAddress, 7),
		finding(`"address":"a.b","attributes":["%s"]`, api.MaxDriftPath, 0),
		post("/drift", `{"checked":["a.%s"]}`, api.MaxName, 2),
		post("/drift/claims", `{"run":"`+uuid.NewString()+`","parts":["a.%s"]}`, api.MaxName, 2),
		post("/rename", `{"from":"terraform_data.a","to":"terraform_data.%s"}`, api.MaxName, 15),
		post("-resource", resource+`"provider":"%s","instances":[{}]}]}`, 4096, 0),
		post("-instance", resource+`"instances":[{"provider":"%s"}]}]}`, 4096, 0),
	} {
		longest := strings.Repeat("x", field.limit-field.taken)
		f.expect(400, field.method, field.path, fmt.Sprintf(field.body, longest+"x"), fmt.Sprint(field.limit))
		f.expect(200, field.method, field.path, fmt.Sprintf(field.body, longest))
	}

	// Here the %s is the items of a list.
	running, _ := f.beginApply(operator)
	for item, field := range map[string]boundedField{
		`"` + uuid.NewString() + `"`: post("/applies/"+running+"/finish", `{"outcome":"failed","resumes":[%s]}`, api.MaxResumes, 0),
		`"path"`:                     finding(`"address":"a.b","attributes":[%s]`, api.MaxDriftPaths, 0),
		`{"from":"a.c"}`:             fingerprint(`"reads":[%s]`, api.MaxReads, 0),
	} {
		items := strings.Repeat(item+",", field.limit) + item
		f.expect(400, field.method, field.path, fmt.Sprintf(field.body, items), fmt.Sprint("the limit is ", field.limit))
	}
}

func TestKlShortensWhatKldWouldRefuse(t *testing.T) {
	f := newDriftFixture(t, nil)
	ctx := t.Context()

	begin := api.BeginApply{
		Claim:     model.Claim{ID: uuid.New(), Mode: model.Full, Scope: slices.Repeat([]string{strings.Repeat("é", api.MaxScopeItem)}, 200)},
		Who:       strings.Repeat("\xff", api.MaxWho) + strings.Repeat("w", api.MaxWho),
		TokenHash: token.Hash("test"),
	}
	must.Get(f.kl.BeginApply(ctx, begin))(t)
	f.expect(200, "GET", app+"/applies", "", `é…"`, `"and 72 more"`)

	begin.Who = ""
	begin.Scope = slices.Repeat([]string{strings.Repeat("f", 100)}, api.MaxScope/100+1)
	f.expect(400, "POST", app+"/applies", string(labtest.JSON(begin)), "bytes in the apply's scope")

	call := addr.Module{}.Symbol("module", "m")
	moved := addr.Module{}.Symbol("terraform_data", "inert")
	must.OK(t, f.kl.RecordOrigins(ctx, model.Provenance{Origins: []model.Origin{{Symbol: moved, File: "old.tf"}}}))
	must.OK(t, f.kl.RecordOrigins(ctx, model.Provenance{Origins: []model.Origin{
		{Symbol: call, File: "main.tf", Source: strings.Repeat("s", 2*api.MaxOriginSource)},
		{Symbol: moved, File: strings.Repeat("f", 2*api.MaxOriginFile)},
	}}))

	stored := must.Get(f.kl.Survey(ctx, api.SurveyRequest{Modules: []api.DeclaredModule{{}}, Paths: []string{"."}}))(t).Origins
	must.Equal(t, len(stored), 1)
	must.Hold(t, stored[0].Source, "s…")
}
