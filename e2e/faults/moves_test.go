package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"kld/internal/api"
	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
)

// moveEnds are the two states between which objects move.
var moveEnds = [2]string{"left", "right"}

// movers each carry a module of their own back and forth, so that opposite moves meet all the time.
type movers struct {
	daemons []*lab.Daemon
	// acknowledged counts the moves that have been answered with success.
	acknowledged atomic.Int64
}

// writeMoveEnds puts the modules of even movers into the first state and the others into the second. It returns all their objects.
func writeMoveEnds(t *testing.T, daemon *lab.Daemon, count int) map[string]string {
	var resources [2][]labtest.Resource
	for mover := range count {
		module := fmt.Sprintf("module.m%d", mover)
		resources[mover%2] = append(resources[mover%2],
			labtest.Resource{Module: module, Name: "a", Value: module, Keys: []string{"0", "1"}},
			labtest.Resource{Module: module, Name: "b", Value: module, Needs: []string{module + ".terraform_data.a"}})
	}

	all := map[string]string{}
	for i, name := range moveEnds {
		text := labtest.State(1, resources[i]...)
		eventuallyCall(t, daemon, http.MethodPost, lab.StatePath(name), text)
		maps.Copy(all, labtest.Values(t, text))
	}
	return all
}

// moveRequest takes a mover's module out of one of moveEnds.
func moveRequest(mover, from int) (path string, body []byte) {
	return lab.StatePath(moveEnds[from]) + "/move", labtest.JSON(api.MoveRequest{
		Addresses: []addr.Target{addr.Module{}.Child(fmt.Sprintf("m%d", mover)).Target()},
		To:        "default/" + moveEnds[1-from],
		Apply:     true,
		ID:        uuid.New(),
	})
}

// move repeats one request, on any daemon, until it succeeds. Nothing else touches the module, so no refusal is right.
func (m *movers) move(mover, from int) error {
	path, body := moveRequest(mover, from)

	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		status, reply, err := m.daemons[rand.IntN(len(m.daemons))].Request(lab.OperatorToken, http.MethodPost, path, body)
		switch {
		case err != nil, status == http.StatusServiceUnavailable, status == http.StatusTooManyRequests:
			continue
		case status != http.StatusOK:
			return fmt.Errorf("%s: %d %s", path, status, reply)
		}

		m.acknowledged.Add(1)
		return nil
	}
	return fmt.Errorf("%s got no answer", path)
}

// awaitProgress returns early if a mover has failed, which ends running.
func (m *movers) awaitProgress(running context.Context, t *testing.T) {
	goal := m.acknowledged.Load() + 10

	labtest.Eventually(t, func() error {
		if running.Err() == nil && m.acknowledged.Load() < goal {
			return fmt.Errorf("moves have stopped at %d", m.acknowledged.Load())
		}
		return nil
	})
}

// requireEachObjectOnce reads all that the two states have ever been. Only moves have written them, so their versions go in pairs.
func requireEachObjectOnce(t *testing.T, daemon *lab.Daemon, all map[string]string, moves int64) {
	t.Helper()

	for _, name := range moveEnds {
		var status api.Status
		must.OK(t, json.Unmarshal(eventuallyCall(t, daemon, http.MethodGet, lab.StatePath(name)+"/status", nil), &status))
		must.Equal(t, status.Head.Number, moves+1)
	}

	for version := range moves + 1 {
		together := map[string]string{}

		for _, name := range moveEnds {
			text := eventuallyCall(t, daemon, http.MethodGet, fmt.Sprintf("%s/versions/%d", lab.StatePath(name), version+1), nil)
			for address, value := range labtest.Values(t, text) {
				if together[address] != "" {
					t.Fatalf("%s is in version %d of both states", address, version+1)
				}
				together[address] = value
			}
		}
		must.Equal(t, together, all)
	}
}

func TestOppositeMovesUnderCrashes(t *testing.T) {
	t.Parallel()
	const moverCount = 6
	rounds := 1
	if *long {
		rounds = 50
	}

	postgres := ownPostgres(t)
	url := postgres.URL("postgres")
	network := newLink(t, postgres)
	m := &movers{daemons: []*lab.Daemon{labtest.Daemon(t, network.url), labtest.Daemon(t, network.url), labtest.Daemon(t, url)}}
	all := writeMoveEnds(t, m.daemons[0], moverCount)

	disturbing, stop := context.WithCancel(t.Context())
	defer stop()
	group, running := errgroup.WithContext(disturbing)
	for mover := range moverCount {
		group.Go(func() error {
			for from := mover % 2; running.Err() == nil; from = 1 - from {
				if err := m.move(mover, from); err != nil {
					return err
				}
			}
			return nil
		})
	}

	for round := range rounds {
		victim := m.daemons[round%len(m.daemons)]
		for _, fault := range []func(){
			func() { victim.Kill(); must.OK(t, victim.Start()) },
			func() { postgres.Kill(); must.OK(t, postgres.Start()) },
			func() { network.Stop(); must.OK(t, network.Start()) },
			func() { mend := network.stall(); time.Sleep(200 * time.Millisecond); mend() },
		} {
			m.awaitProgress(running, t)
			fault()
		}
	}
	m.awaitProgress(running, t)
	stop()
	must.OK(t, group.Wait())

	requireEachObjectOnce(t, m.daemons[2], all, m.acknowledged.Load())
	must.Equal(t, queryInt(t, url, `SELECT sum(deadlocks)::int FROM pg_stat_database`), 0)
	requireSound(t, url)
	t.Logf("%d moves", m.acknowledged.Load())
}

// A trigger makes the move wait for a lock that the test holds, which is its chance to cut the line.
func TestAMoveThatIsCutOffHappensOnce(t *testing.T) {
	t.Parallel()

	cases := map[string]struct {
		trigger string
		// made is how many moves there are once the line is cut.
		made int64
	}{
		"between its two versions": {made: 0, trigger: `
			CREATE TRIGGER wait BEFORE INSERT ON kld.versions FOR EACH ROW EXECUTE FUNCTION wait()`},
		"while it commits": {made: 1, trigger: `
			CREATE CONSTRAINT TRIGGER wait AFTER INSERT ON kld.versions INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION wait()`},
	}

	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			postgres := ownPostgres(t)
			url := postgres.URL("postgres")
			network := newLink(t, postgres)
			daemon := labtest.Daemon(t, network.url)
			all := writeMoveEnds(t, daemon, 2)

			gate := must.Get(pgx.Connect(t.Context(), url))(t)
			must.Get(gate.Exec(t.Context(), `
				CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
					IF EXISTS (SELECT FROM kld.versions WHERE version = 2) THEN PERFORM pg_advisory_xact_lock(7); END IF;
					RETURN NEW;
				END $$;
				SELECT pg_advisory_lock(7);`+c.trigger))(t)

			path, body := moveRequest(0, 0)
			answer := make(chan int)
			go func() {
				status, _, _ := daemon.Request(lab.OperatorToken, http.MethodPost, path, body)
				answer <- status
			}()
			awaitRows(t, url, `pg_stat_activity WHERE wait_event = 'advisory'`)
			network.Stop()
			must.Equal(t, <-answer, http.StatusServiceUnavailable)

			// This waits for the transaction of the move to end, one way or the other.
			must.OK(t, gate.Close(t.Context()))
			must.OK(t, lab.Exec(url, `SELECT FROM kld.states FOR UPDATE`))
			must.OK(t, network.Start())
			requireEachObjectOnce(t, daemon, all, c.made)

			must.Hold(t, string(eventuallyCall(t, daemon, http.MethodPost, path, body)), `"applied":true`)
			requireEachObjectOnce(t, daemon, all, 1)
		})
	}
}
