package server

// These tests send requests that cost far more than their size suggests, or that must wait for the database.

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"kld/internal/api"
	"kld/internal/kld/admission"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/graphcache"
	"kld/pkg/model"
)

// lockRows holds the locks that a statement takes, in a session of its own, until release is called.
func (f fixture) lockRows(statement string) (release func()) {
	ctx := context.WithoutCancel(f.t.Context())
	conn := must.Get(pgx.Connect(ctx, f.database))(f.t)
	release = func() { _ = conn.Close(ctx) }
	f.t.Cleanup(release)

	must.Get(conn.Exec(ctx, "BEGIN; "+statement))(f.t)
	return release
}

func (f fixture) awaitLoad(lane admission.Lane, want admission.Load) {
	f.t.Helper()
	labtest.Eventually(f.t, func() error {
		if load := f.gate.Load(lane); load != want {
			return fmt.Errorf("the load of %s is %v", lane, load)
		}
		return nil
	})
}

func TestABodyWhoseValuesWouldPassTheBudgetIsRefusedUnparsed(t *testing.T) {
	f := newFixture(t, func(l *Limits) { l.InFlight = 8 << 20 })
	f.expect(200, "POST", app, state(1, res{Name: "a"}))

	f.expect(413, "POST", app+"/closure", `{"addresses":[`+strings.Repeat("0,", 30_000)+`0]}`, "30001 items", "--max-in-flight")
	f.expect(413, "POST", app+"/closure", strings.Repeat(" ", 2<<20)+"{}", "2.0 MiB")

	// Commas in a string are no items.
	f.expect(200, "POST", app+"/closure", `{"addresses":[],"note":"`+strings.Repeat(",", 30_000)+`"}`)
	f.awaitIdle()
}

func TestItemsAreCountedInAllThatUnmarshalAccepts(t *testing.T) {
	for text, want := range map[string]int{
		`{}`:                          0,
		`[[],[1,2],{"a":3,"b":[4]}]`:  6,
		`{"a":1,"a":["],[",2]}`:       2,
		"{\"\xff\":[\"\\ud800\",{}]}": 2,
	} {
		must.Equal(t, countItems([]byte(text)), want)
	}
}

func TestSmallBodiesWithManyValuesDrawOnTheBudget(t *testing.T) {
	f := newFixture(t, func(l *Limits) { l.Wait = 50 * time.Millisecond })
	f.expect(200, "POST", app, state(1, res{Name: "a"}))

	crowded := res{Name: "a"}
	for key := range 4000 {
		crowded.Keys = append(crowded.Keys, fmt.Sprint(key))
	}

	f.takeBudget()
	f.expect(429, "POST", app, state(2, crowded))
	f.expect(429, "POST", app+"/closure", `{"addresses":[`+strings.Repeat(`"a.b",`, 5000)+`"a.b"]}`)
}

func TestAReadHoldsMemoryForItsOutputsAndItsLargestObject(t *testing.T) {
	f := newFixture(t, func(l *Limits) { l.InFlight, l.Wait = 32<<20, 50*time.Millisecond })

	huge := strings.Repeat("x", 3<<20)
	values := map[string]string{}
	for key := range 300 {
		values[fmt.Sprint("small ", key)] = huge[:10<<10]
	}
	f.expect(200, "POST", app+"-even", keyedState(t, 1, "p", values))

	for _, place := range []string{"output huge", "small huge"} {
		values[place] = huge
		f.expect(200, "POST", app+"-"+strings.Fields(place)[0], keyedState(t, 1, "p", values))
		delete(values, place)
	}

	other := f.gate.NewTicket(admission.Request{})
	must.OK(t, other.Hold(t.Context(), 24<<20))
	defer other.Leave()

	f.expect(200, "GET", app+"-even", "")
	f.expect(429, "GET", app+"-output", "")
	f.expect(429, "GET", app+"-small", "")
}

func TestALargeWriteHoldsNoMemoryWhileItWaitsForItsState(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, res{Name: "a"}))
	release := f.lockRows(`SELECT FROM kld.states FOR NO KEY UPDATE`)

	var write errgroup.Group
	write.Go(func() error {
		if status, reply := f.send(operator, "POST", app, bulky(2, 2)); status != 200 {
			return fmt.Errorf("%d %s", status, reply)
		}
		return nil
	})

	f.awaitLoad(admission.Change, admission.Load{Running: 1})
	must.Equal(t, f.gate.Held(), 0)

	release()
	must.OK(t, write.Wait())
}

func TestATokenWorksWhileItsRowIsLocked(t *testing.T) {
	f := newFixture(t, nil)
	viewer := f.token(`{"kind":"automation","environment":"default","role":"view"}`)
	f.lockRows(`SELECT FROM kld.tokens FOR UPDATE`)

	status, _ := f.send(viewer.Secret, "GET", "/v1/whoami", "")
	must.Equal(t, status, 200)

	// A statement that had waited would have been given up, with its connection.
	watcher := must.Get(pgx.Connect(t.Context(), f.database))(t)
	defer func() { _ = watcher.Close(t.Context()) }()

	var survivors int
	must.OK(t, watcher.QueryRow(t.Context(), `SELECT count(*) FROM pg_stat_activity
		WHERE datname = current_database() AND state = 'idle' AND query LIKE '%UPDATE kld.tokens%'`).Scan(&survivors))
	must.Equal(t, survivors, 1)
}

func TestALongWalkLeavesTheLaneOfShortQueriesAndEndsWithItsClient(t *testing.T) {
	f := newFixture(t, nil)

	var resources []res
	for key := range 2000 {
		resources = append(resources, res{Module: fmt.Sprintf("module.m[%d]", key), Name: "a"})
	}
	f.expect(200, "POST", app, state(1, resources...))
	must.Equal(t, len(decode[api.Closure](f, f.expect(200, "POST", app+"/closure", `{"addresses":["module.m"]}`)).Resources), 2000)

	// Each key that is not there is compared with all that are.
	absent := func(count int) string {
		return `{"addresses":[` + strings.Repeat(`"module.m[5000]",`, count) + `"module.m[0]"]}`
	}

	blocker := f.takeBudget()
	small := f.open("POST", app+"/closure", absent(3000))
	f.awaitLoad(admission.Bulk, admission.Load{Running: 1, Waiting: 1})
	must.OK(t, small.Close())
	f.awaitLoad(admission.Bulk, admission.Load{Running: 1})
	blocker.Leave()

	// This one would take minutes.
	large := f.open("POST", app+"/closure", absent(240_000))
	f.awaitSpooled(func(bytes int64) bool { return bytes == 0 && f.gate.Held() > 0 })
	must.OK(t, large.Close())
	f.awaitIdle()
}

func TestADownloadThatItsClientLeavesIsNoFailure(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, bulky(1, 20))

	download := f.open("GET", app, "")
	must.Get(download.Read(make([]byte, 1)))(t)
	must.OK(t, download.Close())

	labtest.Eventually(t, func() error {
		if metrics := f.expect(200, "GET", "/metrics", ""); !strings.Contains(metrics, `code="499"`) {
			return errors.New("no request has the status 499")
		}
		return nil
	})
}

func TestARefusalForLengthReachesClientsThatSendAllFirstOrNothing(t *testing.T) {
	f := newFixture(t, func(l *Limits) { l.Body = 1 << 20 })
	const length = 32 << 20

	for _, body := range []string{"", strings.Repeat(" ", length)} {
		conn := must.Get(net.Dial("tcp", strings.TrimPrefix(f.url, "http://")))(t)
		must.OK(t, conn.SetDeadline(time.Now().Add(f.limits.ClientTimeout/2)))

		const head = "POST %s HTTP/1.1\r\nHost: kld\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s"
		must.Get(fmt.Fprintf(conn, head, app, operator, length, body))(t)

		reply := must.Get(http.ReadResponse(bufio.NewReader(conn), nil))(t) //nolint:bodyclose // it is closed below
		must.Hold(t, string(must.Get(io.ReadAll(reply.Body))(t)), "larger than the limit")
		must.OK(t, errors.Join(reply.Body.Close(), conn.Close()))
	}
}

func TestListsThatGrowWithAStateDrawOnTheBudget(t *testing.T) {
	f := newFixture(t, func(l *Limits) { l.Wait = 50 * time.Millisecond })

	const count = 5000
	var resources []res
	settlement := model.Settlement{Scheme: 1, Salt: []byte("salt"), Whole: true}
	for number := range count {
		name := fmt.Sprint("a_name_that_is_long_enough_to_weigh_", number)
		resources = append(resources, res{Name: name}, res{Module: fmt.Sprintf(`module.m[%q]`, name), Name: "a", Keys: []string{"0"}})

		unit := model.Unit{Symbol: addr.Module{}.Symbol("terraform_data", name)}
		settlement.Fingerprints = append(settlement.Fingerprints, model.Fingerprint{Unit: unit, Digest: []byte("a digest")})
	}
	head := decode[model.Version](f, f.expect(200, "POST", app, state(1, resources...)))
	f.expect(200, "PUT", app+"/record", string(labtest.JSON(api.ReplaceRecord{Settlement: settlement, Commit: head.Commit})))

	// With room for the graph, only the lists are left to wait for.
	f.graphs = graphcache.New(f.store, 64<<20, nil)

	requests := map[string]string{
		"/record/compare": string(labtest.JSON(api.RecordRequest{Scheme: 1, Buckets: model.BucketSums(nil)})),
		"/survey":         `{}`,
		"/presence":       `{"addresses":["module.m.terraform_data.a[0]"]}`,
	}
	for path, body := range requests {
		f.expect(200, "POST", app+path, body)
	}

	f.takeBudget()
	f.expect(200, "POST", app+"/presence", `{"addresses":["module.m"]}`)
	for path, body := range requests {
		f.expect(429, "POST", app+path, body)
	}
}
