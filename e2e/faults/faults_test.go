// Package faults breaks real daemons, databases and connections, and checks that nothing is lost.
package faults

import (
	"cmp"
	"flag"
	"fmt"
	"net/http"
	"strings"
	"testing"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
)

var (
	long       = flag.Bool("long", false, "soak for minutes instead of seconds")
	faultCount = flag.Int("faults", 8, "how many times to kill a daemon, crash the database, or cut or stall its connections")
)

func TestMain(m *testing.M) { labtest.Main(m) }

var app = lab.StatePath("app")

func ownPostgres(t *testing.T) *lab.Postgres {
	p := must.Get(labtest.Lab.StartPostgres())(t)
	t.Cleanup(p.Kill)
	return p
}

// link is the network between daemons and a database.
type link struct {
	*toxiproxy.Proxy
	t   *testing.T
	url string
}

func newLink(t *testing.T, p *lab.Postgres) link {
	address := must.Get(lab.FreeAddress())(t)
	proxy := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), "postgres", address, p.Address)
	must.OK(t, proxy.Start())
	t.Cleanup(proxy.Stop)
	return link{proxy, t, strings.Replace(p.URL("postgres"), p.Address, address, 1)}
}

// stall swallows everything that the database says, until mend closes the stalled connections.
func (l link) stall() (mend func()) {
	must.Get(l.Toxics.AddToxicJson(strings.NewReader(`{"name":"stall","type":"timeout","stream":"downstream","attributes":{"timeout":0}}`)))(l.t)
	return func() { must.OK(l.t, l.Toxics.RemoveToxic(l.t.Context(), "stall")) }
}

// numbered is a state in which a value shows both in an attribute and in the graph.
func numbered(serial int, value string) []byte {
	return labtest.State(serial, labtest.Resource{Name: "app", Value: value, Needs: []string{"v" + value}}, labtest.Resource{Name: "v" + value})
}

func eventuallyCall(t *testing.T, d *lab.Daemon, method, path string, body []byte) (reply []byte) {
	t.Helper()
	labtest.Eventually(t, func() error {
		status, text, err := d.Request(lab.OperatorToken, method, path, body)
		if reply = text; err == nil && status != http.StatusOK && status != http.StatusServiceUnavailable {
			t.Fatalf("%s %s: %d %s", method, path, status, text)
		}
		if status != http.StatusOK {
			return cmp.Or(err, fmt.Errorf("%d %s", status, text))
		}
		return nil
	})
	return reply
}

// requireValue checks the first answers that a daemon gives, by both routes.
func requireValue(t *testing.T, d *lab.Daemon, value string) {
	t.Helper()
	must.Hold(t, string(eventuallyCall(t, d, http.MethodPost, app+"/closure", []byte(`{"addresses":["terraform_data.app"]}`))), `"terraform_data.v`+value+`"]`)
	must.Equal(t, labtest.Values(t, eventuallyCall(t, d, http.MethodGet, app, nil))["app"], value)
}

func queryInt(t *testing.T, url, sql string) (n int) {
	t.Helper()
	conn := must.Get(pgx.Connect(t.Context(), url))(t)
	defer func() { _ = conn.Close(t.Context()) }()
	must.OK(t, conn.QueryRow(t.Context(), sql).Scan(&n))
	return n
}

func awaitRows(t *testing.T, url, sql string) {
	t.Helper()
	labtest.Eventually(t, func() error {
		if queryInt(t, url, "SELECT count(*) FROM "+sql) == 0 {
			return fmt.Errorf("no rows in %s", sql)
		}
		return nil
	})
}

func awaitMetric(t *testing.T, d *lab.Daemon, name string, above float64) {
	t.Helper()
	labtest.Eventually(t, func() error {
		if value := must.Get(d.Metric(name))(t); value <= above {
			return fmt.Errorf("%s is %v", name, value)
		}
		return nil
	})
}

func requireSound(t *testing.T, url string) {
	t.Helper()
	must.Get(lab.Command{Path: must.Get(labtest.Lab.Binary("kld"))(t), Args: []string{"check"}, Env: []string{"KLD_DATABASE_URL=" + url}}.Output(t.Context()))(t)
}
