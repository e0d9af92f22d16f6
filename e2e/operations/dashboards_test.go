package operations

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
)

func deployed(t *testing.T, name string) string {
	return string(must.Get(os.ReadFile("../../deploy/" + name))(t))
}

func startPrometheus(t *testing.T, daemon *lab.Daemon) (query func(string) error) {
	dir, address := t.TempDir(), must.Get(lab.FreeAddress())(t)
	config := strings.NewReplacer("127.0.0.1:8080", strings.TrimPrefix(daemon.URL, "http://"), "15s", "250ms").Replace(deployed(t, "prometheus.yml"))
	must.OK(t, os.WriteFile(dir+"/prometheus.yml", []byte(config), 0o600))
	must.OK(t, os.WriteFile(dir+"/alerts.yml", []byte(deployed(t, "alerts.yml")), 0o600))
	server := must.Get(labtest.Lab.NewProcess(lab.Command{Path: must.Get(lab.Tool("prometheus"))(t),
		Args: []string{"--config.file", dir + "/prometheus.yml", "--storage.tsdb.path", dir + "/data", "--web.listen-address", address}}, false))(t)
	must.OK(t, server.Start())
	t.Cleanup(server.Kill)
	return func(expression string) error {
		reply, err := http.PostForm("http://"+address+"/api/v1/query", url.Values{"query": {strings.NewReplacer("$__rate_interval", "1m", "$__range", "1m").Replace(expression)}})
		if err != nil {
			return err
		}
		defer func() { _ = reply.Body.Close() }()
		text, err := io.ReadAll(reply.Body)
		for _, value := range gjson.GetBytes(text, "data.result.#.value.1").Array() {
			if value.Str != "NaN" {
				return err
			}
		}
		return fmt.Errorf("%s gave no data: %s", expression, text)
	}
}

func TestEveryPanelAndAlertHasData(t *testing.T) {
	t.Parallel()
	daemon := labtest.Daemon(t, labtest.Database(t))
	query, serial := startPrometheus(t, daemon), 0
	load := func() {
		serial++
		must.Get(daemon.Call(http.MethodPost, app, labtest.State(serial, labtest.Resource{Name: "a", Value: fmt.Sprint(serial)}, labtest.Resource{Name: "b"})))(t)
		must.Get(daemon.Call(http.MethodPost, app+"/slice", []byte(`{"addresses":["terraform_data.a"]}`)))(t)
		must.Get(daemon.Call(http.MethodPost, app+"/plans", []byte(`{"mode":"full","reasons":["lock-file","made-up"]}`)))(t)
	}
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must.OK(t, json.Unmarshal([]byte(deployed(t, "grafana.json")), &dashboard))
	expressions := regexp.MustCompile(`\b(kld_\w+|up\{.*?\})`).FindAllString(deployed(t, "alerts.yml"), -1)
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			expressions = append(expressions, target.Expr)
		}
	}
	if len(expressions) < 20 {
		t.Fatalf("only %d queries were found", len(expressions))
	}
	for _, expression := range expressions {
		labtest.Eventually(t, func() error { load(); return query(expression) })
	}

	promtool := must.Get(lab.Tool("promtool"))(t)
	must.Get(lab.Command{Path: promtool, Args: []string{"check", "config", "../../deploy/prometheus.yml"}}.Output(t.Context()))(t)
	exposition := string(must.Get(daemon.Call(http.MethodGet, "/metrics", nil))(t))
	lint := lab.Command{Path: promtool, Args: []string{"check", "metrics"}}.Cmd(t.Context())
	lint.Stdin = strings.NewReader(exposition)
	if said, err := lint.CombinedOutput(); err != nil || strings.Contains(exposition, "made-up") || strings.Contains(exposition, "default/") {
		t.Errorf("the exposition is not clean: %v %s", err, said)
	}
}
