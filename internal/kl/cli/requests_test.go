package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"kld/internal/api"
	"kld/internal/testkit/must"
	"kld/internal/ui"
	"kld/pkg/model"
)

// exchange is what one command sent and printed.
type exchange struct {
	// requests has a line for each: the method, the path with its query, and the body.
	requests []string
	stdout   string
	stderr   string
	err      error
}

// runAgainst runs a command on the state prod/app of a server that gives the same reply to everything.
func runAgainst(t *testing.T, reply, line string) exchange {
	var result exchange
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		result.requests = append(result.requests, strings.TrimSpace(fmt.Sprintf("%s %s %s", r.Method, r.URL, body)))
		_, _ = io.WriteString(w, reply)
	}))

	t.Chdir(t.TempDir())
	t.Setenv("KL_CONFIG_DIR", t.TempDir())
	t.Setenv("KL_STATE_URL", web.URL+"/v1/states/prod/app")
	for _, name := range []string{"KL_SERVER", "KL_TOKEN", "KL_CA_CERT", "TF_DATA_DIR", "TF_HTTP_ADDRESS", "TF_HTTP_PASSWORD", "KL_ID_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_URL"} {
		t.Setenv(name, "")
	}

	var stdout, stderr strings.Builder
	a := &app{Streams: ui.Streams{In: strings.NewReader(""), Out: &stdout, Err: &stderr}}
	root := a.newRoot()
	root.SetArgs(strings.Fields(line))
	err := root.ExecuteContext(t.Context())

	// This waits for the handlers, after which their requests can be read.
	web.Close()

	result.err = err
	result.stdout = stdout.String()
	result.stderr = stderr.String()
	return result
}

func TestFlagsBecomeRequests(t *testing.T) {
	const (
		state = "/v1/states/prod/app"
		id    = "0b9c1f0e-5c1d-4a0e-9d57-2f3a6f1c7b11"
	)

	for line, want := range map[string]string{
		"rollback state --to 4": "POST " + state + `/rollback {"whole_state":true,"to":4}`,
		"rollback resource t.a[0] --to 4 --apply --expect-version 6": "POST " + state + `/rollback {"addresses":["t.a[0]"],"to":4,"apply":true,"expect_version":6}`,
		"recover " + id + " --prefer save --expect-version 0":        "POST " + state + "/recoveries/" + id + `/merge {"prefer":"save","expect_version":0}`,
		"recover " + id + " --dismiss":                               "DELETE " + state + "/recoveries/" + id + " {}",
		"applies abort " + id:                                        "POST " + state + "/applies/" + id + `/finish {"outcome":"aborted"}`,
		"diff 3":                                                     "GET " + state + "/diff?from=3&to=",
		"diff 3 5":                                                   "GET " + state + "/diff?from=3&to=5",
		"state pull --at 3":                                          "GET " + state + "/versions/3",
		"states --deleted":                                           "GET /v1/environments/prod/states?deleted=true",
		"query resources x --address y --attr a=b --id 7":            "GET " + state + "/resources?address=x&at=&attribute=a%3Db&attribute=id%3D7&module=&provider=&type=",
		"query resources --all-states --type t":                      "GET /v1/environments/prod/resources?address=&at=&module=&provider=&type=t",
		"audit --env dev --action lock":                              "GET /v1/environments/dev/audit?action=lock&actor=&since=",
		"grant set dev oncall write":                                 `PUT /v1/environments/dev/grants/oncall {"role":"write"}`,
		"grant set dev group:/eng/a write":                           `PUT /v1/environments/dev/group-grants {"group":"/eng/a","role":"write"}`,
		"grant revoke dev group:a&b":                                 `DELETE /v1/environments/dev/group-grants?group=a%26b {}`,
		"token create --member oncall":                               `POST /v1/tokens {"kind":"personal","member":"oncall"}`,
	} {
		t.Run(line, func(t *testing.T) {
			got := runAgainst(t, "{}", line)
			must.OK(t, got.err)
			must.Equal(t, got.requests, []string{want})
		})
	}
}

func TestMistakesSendNoRequest(t *testing.T) {
	for line, want := range map[string]string{
		"rollback state":                              `"to" not set`,
		"rollback state --to 2h":                      "the number of a version",
		"rollback resource --to 1":                    "ADDRESS",
		"recover --apply":                             "name the kept save",
		"recover nothing.tfstate":                     "neither a file nor the whole id",
		"recover x --apply --dismiss":                 "none of the others",
		"applies abort 7":                             "not the id of an apply",
		"diff 1 yesterday":                            "a version number, or a time",
		"query resources --type=":                     "--type is empty",
		"query resources --all-states --at 3":         "--at needs one state",
		"graph t.a --format png":                      "tree, dot or mermaid",
		"graph t.a --limit 2001":                      "from 1 to 2000",
		"token create --member oncall --renewable 9d": "with --expires",
		"token create --env prod":                     "give --env and --role",
		"token create --member oncall --role read":    "has its member's roles",
		"token create --member oncall --expires 0":    "above zero",
	} {
		t.Run(line, func(t *testing.T) {
			got := runAgainst(t, "{}", line)
			must.Fail(t, got.err, want)
			must.Equal(t, got.requests, nil)
		})
	}
}

func TestStateDeleteOnlyPreviewsWithoutApply(t *testing.T) {
	status := `{"head":{"version":3}}`

	preview := runAgainst(t, status, "state delete")
	must.OK(t, preview.err)
	must.Equal(t, preview.requests, []string{"GET /v1/states/prod/app/status"})

	deletion := runAgainst(t, status, "state delete --apply")
	must.OK(t, deletion.err)
	must.Equal(t, deletion.requests, append(preview.requests, "DELETE /v1/states/prod/app {}"))
}

func TestSensitiveChangesAreMaskedUnlessAskedFor(t *testing.T) {
	diff := `{"changes":[{"address":"t.a","change":"update","attributes":[{"path":"p","before":"old","after":"new","sensitive":true}]}]}`

	must.Hold(t, runAgainst(t, diff, "diff 1").stdout, "p: (sensitive) -> (sensitive)")
	must.Hold(t, runAgainst(t, diff, "diff 1 --json").stdout, `"before": "(sensitive)"`, `"after": "(sensitive)"`)
	must.Hold(t, runAgainst(t, diff, "diff 1 --show-sensitive").stdout, `p: "old" -> "new"`)
}

func TestAListSaysWhenItsLimitHasCutIt(t *testing.T) {
	trail := `{"events":[{"actor":"oncall"},{"actor":"release"}]}`

	cut := runAgainst(t, trail, "audit --limit 1")
	must.Hold(t, cut.stdout, "oncall")
	must.Equal(t, strings.Contains(cut.stdout, "release"), false)
	must.Hold(t, cut.stderr, "only the newest 1")

	for _, line := range []string{"audit --limit 2", "audit --limit 0"} {
		whole := runAgainst(t, trail, line)
		must.Hold(t, whole.stdout, "oncall", "release")
		must.Equal(t, whole.stderr, "")
	}
}

func TestATokenExpiresAfterItsLifetime(t *testing.T) {
	now := time.Now()
	o := tokenOptions{environment: "prod", role: "read", lifetime: ui.Duration(time.Hour)}

	must.Equal(t, o.request(now), api.TokenRequest{
		Kind:        model.AutomationToken,
		Environment: "prod",
		Role:        model.Read,
		ExpiresAt:   new(now.Add(time.Hour)),
	})
}
