package plan

import (
	"testing"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/internal/kl/engine"
	"kld/internal/testkit/configtest"
	"kld/internal/testkit/must"
)

func TestReasonsNameTheReadersOfEachOutput(t *testing.T) {
	outline := must.Get(engine.ParsePlan([]byte(`{"output_changes": {
		"added":   {"actions": ["create"], "after": 1},
		"changed": {"actions": ["update"], "after": 1, "after_unknown": false},
		"gone":    {"actions": ["delete"], "after": null, "after_unknown": false},
		"nulled":  {"actions": ["update"], "after": null, "after_unknown": false},
		"same":    {"actions": ["no-op"], "after": 1},
		"unknown": {"actions": ["update"], "after_unknown": true},
		"unread":  {"actions": ["delete"], "after": null}}}`)))(t)

	reasonsFor := func(readers api.Readers) []string {
		result := &Result{outline: outline}
		(&job{readers: readers}).addReaders(result)

		var lines []string
		for _, given := range result.Reasons {
			lines = append(lines, string(given.Code)+": "+given.Message)
		}
		return lines
	}

	known := api.Reader{State: "a/known", Outputs: []string{"added", "changed", "gone", "nulled", "same", "unknown"}}
	idle := api.Reader{State: "a/idle", Outputs: []string{}}
	must.Equal(t, reasonsFor(api.Readers{Readers: []api.Reader{known, idle}}), []string{
		"read-output-changed: this plan changes the outputs changed, unknown, which a/known reads",
		"read-output-deleted: warning: this plan deletes the outputs gone, nulled, which a/known reads",
	})

	must.Equal(t, reasonsFor(api.Readers{Readers: []api.Reader{known, {State: "a/plain"}}})[1:], []string{
		"read-output-deleted: warning: this plan deletes the outputs gone, nulled, which a/known reads and a/plain may read",
		"read-output-deleted: warning: this plan deletes the output unread, which a/plain may read",
	})

	must.Hold(t, reasonsFor(api.Readers{SharedOutOfView: true})[0], "shared-output-deleted", "gone, nulled, unread")
}

func TestTheTokenIsLentOnlyForItsOwnServer(t *testing.T) {
	const (
		server = "https://kld.example.com"
		ours   = `address = "` + server + `/v1/states/a/b/outputs"`
	)

	for _, c := range []struct {
		configs       []string
		klSkipsVerify bool
		want          bool
	}{
		{configs: nil},
		{configs: []string{ours}, want: true},
		{configs: []string{ours, ours + `, password = "p"`}, want: true},
		{configs: []string{ours + `, password = "p"`}},
		{configs: []string{ours, `address = "https://other.example.com/v1/states/a/b", password = ""`}},
		{configs: []string{ours, `address = "http://kld.example.com/v1/states/a/b"`}},
		{configs: []string{ours, `address = "https://u:p@kld.example.com/v1/states/a/b"`}},
		{configs: []string{ours, ours + ", headers = {}"}},
		{configs: []string{ours, ""}},
		{configs: []string{ours + ", skip_cert_verification = false"}, want: true},
		{configs: []string{ours + ", skip_cert_verification = true"}},
		{configs: []string{ours + ", skip_cert_verification = unknown.a.id"}},
		{configs: []string{ours + ", skip_cert_verification = true"}, klSkipsVerify: true, want: true},
	} {
		files := configtest.Files{"main.tf": ""}
		for i, settings := range c.configs {
			name := string(rune('a' + i))
			files[name+".tf"] = `data "terraform_remote_state" "` + name + "\" {\nbackend = \"http\"\nconfig = { " + settings + " }\n}"
		}

		own := client.Config{Server: server, SkipVerify: c.klSkipsVerify}
		if got := mayLendToken(&Analysis{Values: files.Load(t).Values}, own); got != c.want {
			t.Errorf("%q: got %t", c.configs, got)
		}
	}
}
