package operations

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kld/internal/api"
	"kld/internal/kl/plan/planfile"
	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/internal/token"
	"kld/pkg/addr"
)

// loadFormat returns a database as one format has it, which no daemon has migrated yet.
func loadFormat(t *testing.T, dir string) string {
	compressed := must.Get(os.ReadFile(filepath.Join(dir, "database.sql.gz")))(t)
	dump := must.Get(io.ReadAll(must.Get(gzip.NewReader(bytes.NewReader(compressed)))(t)))(t)
	database := labtest.Database(t)
	must.OK(t, lab.Exec(database, string(dump)))
	return database
}

// serveFormat starts a daemon on the database of one format, and checks that nothing in it is damaged.
func serveFormat(t *testing.T, dir string) *lab.Daemon {
	daemon := labtest.Daemon(t, loadFormat(t, dir))
	check := lab.Command{Path: daemon.Path, Args: []string{"check"}, Env: daemon.Env}
	must.Hold(t, must.Get(check.Output(t.Context()))(t), " states checked, 0 damaged")
	return daemon
}

// Each format's database holds the sample states as the versions of "samples", and "app" with one apply and a kept save.
func TestEveryReleasedFormatOpens(t *testing.T) {
	t.Parallel()
	formats := must.Get(filepath.Glob(labtest.Testdata("formats/*")))(t)
	must.Equal(t, len(formats) > 0, true)
	for _, dir := range formats {
		daemon := serveFormat(t, dir)
		member := strings.TrimSpace(string(must.Get(os.ReadFile(filepath.Join(dir, "token")))(t)))

		var last []byte
		for i, sample := range must.Get(filepath.Glob(labtest.Testdata("states/*.tfstate")))(t) {
			status, reply, err := daemon.Request(member, http.MethodGet, fmt.Sprint(lab.StatePath("samples"), "/versions/", i+1), nil)
			must.OK(t, err)
			last = labtest.Parse(t, must.Get(os.ReadFile(sample))(t)).Bytes()
			must.Equal(t, status, http.StatusOK)
			must.Equal(t, string(labtest.Parse(t, reply).Bytes()), string(last))
		}
		// Old digests must still match new ones, or this would be another version.
		must.Hold(t, string(must.Get(daemon.Call(http.MethodPost, lab.StatePath("samples"), last))(t)), `"version":20,`)
		state := daemon.State("app")
		must.Equal(t, len(must.Get(state.Status(t.Context()))(t).Recoveries), 1)
		must.Equal(t, must.Get(state.Applies(t.Context(), 0))(t).Applies[0].Versions, []int64{2})

		// The plan inside applies only with the release of the binary that made it, so the test stops where kl's part ends.
		saved, err := planfile.Read(filepath.Join(dir, "app.klplan"))
		must.OK(t, err)
		must.Equal(t, fmt.Sprintf("%s %v %s", saved.State, saved.Claim.Writes, saved.Plan[:2]), "default/app {[terraform_data.app] [app]} PK")
		must.Get(state.BeginApply(t.Context(), api.BeginApply{Claim: saved.Claim, TokenHash: token.Hash("test")}))(t)
		must.Hold(t, string(must.Get(daemon.Call(http.MethodGet, app+"/applies/"+saved.Claim.ID.String()+"/state", nil))(t)), `"input":{"value":1,`)
	}
}

// Format 2 also holds "notes", whose three keys were created and then moved. After that one was edited, and another has drifted.
func TestFormat2KeepsRecordKeysSourcesAndDrift(t *testing.T) {
	t.Parallel()
	notes := serveFormat(t, labtest.Testdata("formats/2")).State("notes")

	record := must.Get(notes.CompareRecord(t.Context(), api.RecordRequest{Scheme: 1}))(t)
	must.Equal(t, record.Exists, true)

	edit := must.Get(notes.Applies(t.Context(), 0))(t).Applies[0]
	must.Equal(t, edit.Source.Message, "Edit one note")
	must.Equal(t, string(labtest.JSON(edit.Keys)), `[{"of":"local_file.note","keys":["a"]}]`)

	moved := must.Get(addr.ParseInstance(`local_file.note["c"]`))(t)
	trail := must.Get(notes.Trail(t.Context(), moved, 0))(t)
	must.Hold(t, string(labtest.JSON(trail)), `local_file.old[\"c\"]`)

	findings := must.Get(notes.Drift(t.Context()))(t).Drift
	must.Equal(t, len(findings), 1)
	must.Equal(t, findings[0].Address.String(), `local_file.note["b"]`)
}

// In format 2, "monolith" reads the outputs of "app", which are open to prod, and has moved a resource to "split-off".
func TestFormat2KeepsTrustsSharesReadersAndMoves(t *testing.T) {
	t.Parallel()
	daemon := serveFormat(t, labtest.Testdata("formats/2"))

	for path, wanted := range map[string]string{
		"/v1/trusts":                         `"claims":{"repository_id":"42"}`,
		"/v1/environments/prod/grants":       "oncall@example.com",
		"/v1/environments/prod/group-grants": "platform",
		"/v1/environments/default/shares":    `"prod"`,
		app + "/readers":                     "default/monolith",
		lab.StatePath("split-off") + "/history?follow=true&address=terraform_data.leaver": `"moved_from_state":"default/monolith"`,
	} {
		must.Hold(t, string(must.Get(daemon.Call(http.MethodGet, path, nil))(t)), wanted)
	}
}

func TestReadersOfAReleasedDatabaseAreFound(t *testing.T) {
	t.Parallel()
	database := loadFormat(t, labtest.Testdata("formats/1"))

	// No state in that database reads another, so "app" gets the rows of a remote state.
	must.OK(t, lab.Exec(database, `
		INSERT INTO kld.resources
		SELECT id, head, NULL, 1, 0, '', 'data.terraform_remote_state.up', '', 'data.terraform_remote_state.up', '',
			'data', 'terraform_remote_state', '', '{}', '{}'
		FROM kld.states WHERE name = 'app';

		INSERT INTO kld.instances
		SELECT id, head, NULL, false, false, '', 'data.terraform_remote_state.up', '', '', '', '', '', '',
			'{"attributes":{"backend":"http","config":{"value":{"address":"https://u:p@kld/v1/states/default/samples"}}}}'
		FROM kld.states WHERE name = 'app'`))

	readers := must.Get(labtest.Daemon(t, database).State("samples").Readers(t.Context()))(t)
	must.Equal(t, readers.Readers, []api.Reader{{State: "default/app"}})
}
