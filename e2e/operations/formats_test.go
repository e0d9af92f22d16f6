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
)

// Each format's database holds the sample states as the versions of "samples", and "app" with one apply and a kept save.
func TestEveryReleasedFormatOpens(t *testing.T) {
	t.Parallel()
	formats := must.Get(filepath.Glob(labtest.Testdata("formats/*")))(t)
	must.Equal(t, len(formats) > 0, true)
	for _, dir := range formats {
		read := func(name string) []byte { return must.Get(os.ReadFile(filepath.Join(dir, name)))(t) }
		database := labtest.Database(t)
		must.OK(t, lab.Exec(database, string(must.Get(io.ReadAll(must.Get(gzip.NewReader(bytes.NewReader(read("database.sql.gz"))))(t)))(t))))
		daemon := labtest.Daemon(t, database)
		must.Hold(t, must.Get(lab.Command{Path: daemon.Path, Args: []string{"check"}, Env: daemon.Env}.Output(t.Context()))(t), "2 states checked, 0 damaged")

		var last []byte
		for i, sample := range must.Get(filepath.Glob(labtest.Testdata("states/*.tfstate")))(t) {
			status, reply, err := daemon.Request(strings.TrimSpace(string(read("token"))), http.MethodGet, fmt.Sprint(lab.StatePath("samples"), "/versions/", i+1), nil)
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
