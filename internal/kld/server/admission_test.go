package server

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"kld/internal/kld/admission"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
)

// bulky returns a state of about so many megabytes, in values of 10 KB.
func bulky(serial, megabytes int) string {
	resource := res{Name: "bulky", Value: strings.Repeat("x", 5_000)}
	for key := range 100 * megabytes {
		resource.Keys = append(resource.Keys, fmt.Sprint(key))
	}
	return state(serial, resource)
}

// open sends a request and leaves its reply unread.
func (f fixture) open(method, path, body string) net.Conn {
	conn := must.Get(net.Dial("tcp", strings.TrimPrefix(f.url, "http://")))(f.t)
	f.t.Cleanup(func() { _ = conn.Close() })

	const head = "%s %s HTTP/1.1\r\nHost: kld\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s"
	must.Get(fmt.Fprintf(conn, head, method, path, operator, len(body), body))(f.t)
	return conn
}

// awaitIdle waits until no request holds a place, a connection or a part of the budget.
func (f fixture) awaitIdle() {
	f.t.Helper()
	labtest.Eventually(f.t, func() error {
		busy := slices.IndexFunc(admission.Lanes, func(lane admission.Lane) bool { return f.gate.Load(lane) != admission.Load{} })
		if busy >= 0 || f.gate.Held() > 0 || f.store.Stats().InUse > 0 {
			return fmt.Errorf("lane %d is busy, %d bytes and %d connections are held", busy, f.gate.Held(), f.store.Stats().InUse)
		}
		return nil
	})
}

func (f fixture) awaitSpooled(holds func(bytes int64) bool) {
	f.t.Helper()
	labtest.Eventually(f.t, func() error {
		if memory, disk := f.spooler.Used(); !holds(memory + disk) {
			return fmt.Errorf("%d bytes are spooled", memory+disk)
		}
		return nil
	})
}

// takeBudget keeps all large requests waiting until the ticket leaves.
func (f fixture) takeBudget() *admission.Ticket {
	ticket := f.gate.NewTicket(admission.Request{})
	must.OK(f.t, ticket.Hold(f.t.Context(), f.limits.InFlight))
	f.t.Cleanup(ticket.Leave)
	return ticket
}

func TestEveryRouteDeclaresItsCost(t *testing.T) {
	for _, route := range new(Server).routes() {
		if route.cost == (cost{}) {
			t.Errorf("%s %s declares no cost", route.method, route.path)
		}
		if route.rule.IsPublic() && route.cost.body != smallBody {
			t.Errorf("%s %s takes a large body from anyone", route.method, route.path)
		}
	}
}

func TestAClientThatReadsNothingHoldsNothingButItsReply(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, bulky(1, 20))
	whole := f.expect(200, "GET", app, "")

	download := f.open("GET", app, "")
	slice := f.open("POST", app+"/slice", `{"addresses":["terraform_data.bulky"]}`)
	f.awaitSpooled(func(bytes int64) bool { return bytes > 20<<20 })
	f.awaitIdle()

	reply := must.Get(http.ReadResponse(bufio.NewReader(download), nil))(t) //nolint:bodyclose // it is closed below
	must.Equal(t, string(must.Get(io.ReadAll(reply.Body))(t)) == whole, true)
	must.OK(t, reply.Body.Close())

	must.OK(t, slice.Close())
	f.awaitSpooled(func(bytes int64) bool { return bytes == 0 })
}

func TestAStalledUploadHoldsNothingAndIsThrownOut(t *testing.T) {
	f := newFixture(t, func(l *Limits) { l.InFlight, l.ClientTimeout, l.Wait = 8<<20, 2*time.Second, time.Millisecond })
	stalled := f.startUpload(operator, 8<<20)

	f.expect(200, "POST", app, bulky(1, 2))
	f.expect(413, "POST", app, state(2, res{Name: "a", Value: strings.Repeat("x", 2<<20)}), "a single value")
	must.Hold(t, stalled(), "408")
	f.awaitIdle()
}

func TestLargeWritesWaitAlikeHoweverTheyAreEncoded(t *testing.T) {
	f := newFixture(t, func(l *Limits) { l.InFlight = 8 << 20 })
	text := bulky(1, 3)
	// Of several gzip members, the last one's size is all that the trailer tells.
	understated := gzipped(t, text[:len(text)-1]) + gzipped(t, text[len(text)-1:])

	blocker := f.takeBudget()
	var writes errgroup.Group
	for name, encoded := range map[string][2]string{"plain": {text, ""}, "gzip": {gzipped(t, text), "gzip"}, "understated": {understated, "gzip"}} {
		writes.Go(func() error {
			if status, reply := f.send(operator, "POST", app+name, encoded[0], "Content-Encoding", encoded[1]); status != 200 {
				return fmt.Errorf("%s: %d %s", name, status, reply)
			}
			return nil
		})
	}

	labtest.Eventually(t, func() error {
		if load := f.gate.Load(admission.Bulk); load.Waiting != 3 {
			return fmt.Errorf("the load is %v", load)
		}
		return nil
	})
	f.expect(200, "POST", app, state(1, res{Name: "small"}))

	blocker.Leave()
	must.OK(t, writes.Wait())
	f.awaitIdle()
}

func TestEveryLargeReadWaitsForTheBudgetAndIsThenRefused(t *testing.T) {
	f := newFixture(t, func(l *Limits) { l.Wait = 50 * time.Millisecond })
	f.expect(200, "POST", app, state(1, res{Name: "small"}))
	kept := decode[struct{ ID string }](f, f.expect(200, "POST", app+"/recoveries", bulky(2, 2))).ID
	f.expect(200, "POST", app+"-large", bulky(1, 2))

	blocker := f.takeBudget()
	reads := [][3]string{
		{"GET", app + "-large", ""},
		{"GET", app + "-large/versions/1", ""},
		{"POST", app + "-large/slice", `{"addresses":["terraform_data.bulky"]}`},
		{"GET", app + "/recoveries/" + kept, ""},
		{"POST", app + "/recoveries/" + kept + "/merge", "{}"},
	}
	for _, read := range reads {
		reply := must.Get(http.ReadResponse(bufio.NewReader(f.open(read[0], read[1], read[2])), nil))(t) //nolint:bodyclose // it is closed below
		must.Equal(t, fmt.Sprint(read[1], " ", reply.StatusCode, " ", reply.Header.Get("Retry-After")), read[1]+" 429 2")
		must.OK(t, reply.Body.Close())
	}
	f.expect(200, "GET", app, "")
	f.expect(200, "GET", "/metrics", "", `kld_admission_refusals_total{route="/v1/states/:environment/:state/slice"} 1`,
		fmt.Sprint(`kld_admission_wait_seconds_count{lane="bulk"} `, len(reads)))

	blocker.Leave()
	for _, read := range reads {
		f.expect(200, read[0], read[1], read[2])
	}
}

func TestASaveInMidApplyIsTakenPastTheLimitsAndTheNextApplyIsRefused(t *testing.T) {
	f := newFixture(t, func(l *Limits) { l.Body, l.Objects = 1<<20, 150 })
	lock := func(id, operation string) string {
		return fmt.Sprintf(`{"ID":%q,"Operation":%q,"Who":"test"}`, id, operation)
	}

	f.expect(413, "POST", app, bulky(1, 2))
	f.expect(413, "POST", app+"?ID=never-held", bulky(1, 2))

	f.expect(200, "LOCK", app, lock("push", "state-push"))
	f.expect(413, "POST", app+"?ID=push", bulky(1, 2))
	f.expect(200, "UNLOCK", app, lock("push", "state-push"))

	f.expect(200, "LOCK", app, lock("apply", applyOperation))
	f.expect(200, "PUT", app+"?ID=apply", bulky(1, 2))
	f.expect(200, "UNLOCK", app, "")
	f.expect(409, "POST", app+"?ID=apply", bulky(2, 3), "kept")

	f.expect(423, "LOCK", app, lock("next", applyOperation), "--max-body", "kl state move")
	f.expect(200, "LOCK", app, lock("plan", "OperationTypePlan"))
}
