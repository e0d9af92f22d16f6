package operations

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/model"
)

func TestDriftReachesPrometheus(t *testing.T) {
	t.Parallel()
	database := labtest.Database(t)
	daemon := labtest.Daemon(t, database, "--metrics-name-states")

	file := labtest.State(1, labtest.Resource{Name: "drifted"}, labtest.Resource{Name: "unchecked", Keys: []string{"0", "1"}})
	var head model.Version
	reply := must.Get(daemon.Call(http.MethodPost, app, bytes.ReplaceAll(file, []byte("terraform_data"), []byte("local_file"))))(t)
	must.OK(t, json.Unmarshal(reply, &head))

	drifted := must.Get(addr.ParseInstance("local_file.drifted"))(t)
	must.Get(daemon.Call(http.MethodPost, app+"/drift", labtest.JSON(model.DriftReport{
		Refresh:  model.Refresh{Checked: []addr.Instance{drifted}},
		Age:      8 * 24 * 60 * 60,
		Findings: []model.Finding{{Address: drifted, Change: model.DriftDelete}},
		Version:  head.Number,
		Commit:   head.Commit,
	})))(t)

	// The rules are evaluated too seldom to wait for, so their conditions are asked directly.
	expressions := []string{`kld_state_drifted_instances{state="default/app"} == 1`, "kld_drift_unchecked_instances == 2"}
	for line := range strings.Lines(deployed(t, "alerts.yml")) {
		if _, condition, isRule := strings.Cut(line, "expr: "); isRule && strings.Contains(condition, "kld_drift") {
			expressions = append(expressions, condition)
		}
	}
	must.Equal(t, len(expressions), 5)

	query := startPrometheus(t, daemon)
	for _, expression := range expressions {
		labtest.Eventually(t, func() error { return query(expression) })
	}

	discreet := labtest.Daemon(t, database)
	exposition := string(must.Get(discreet.Call(http.MethodGet, "/metrics", nil))(t))
	must.Hold(t, exposition, "kld_drifted_instances 1")
	must.Equal(t, strings.Contains(exposition, "default/"), false)
}
