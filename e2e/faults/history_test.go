package faults

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"kld/internal/api"
	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/internal/token"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
)

// clients lock, write, reserve, save and read one state through several daemons, and record all of it.
type clients struct {
	t       *testing.T
	daemons []*lab.Daemon
	path    string
	began   time.Time
	commits atomic.Int64

	mu      sync.Mutex
	history []porcupine.Operation
}

// pair is a state of two resources whose values also show in the graph, as dangling edges.
func pair(values [2]string) []labtest.Resource {
	return []labtest.Resource{{Name: "r0", Value: values[0], Needs: []string{"v" + values[0]}, Keys: []string{"0", "1", "2"}},
		{Name: "r1", Value: values[1], Needs: []string{"v" + values[1]}, Keys: []string{"0", "1", "2"}}}
}

// perform makes a request of the state, and adds it to the history.
func (c *clients) perform(r request, method, path string, body []byte, values func([]byte) [2]string) (response, error) {
	began := time.Since(c.began)
	status, reply, err := c.call(method, c.path+path, body)

	var got response
	switch {
	case err != nil:
		return got, err
	case status == http.StatusLocked:
		got.answer = busy
	case strings.Contains(string(reply), model.CodeStalePlan):
		got.answer = stale
	case status != http.StatusOK:
		return got, fmt.Errorf("%s %s: %d %s", method, path, status, reply)
	case values != nil:
		got.values = values(reply)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.history = append(c.history, porcupine.Operation{Input: r, Output: got, Call: int64(began), Return: int64(time.Since(c.began))})
	return got, nil
}

func (c *clients) readWhole() error {
	_, err := c.perform(request{}, http.MethodGet, "", nil, func(reply []byte) (values [2]string) {
		stored := labtest.Values(reporter{c.t}, reply)
		for i := range values {
			if values[i] = stored[fmt.Sprintf("r%d[0]", i)]; len(stored) != 6 || stored[fmt.Sprintf("r%d[2]", i)] != values[i] {
				values[i] = "torn"
			}
		}
		return values
	})
	return err
}

// reporter lets goroutines fail a test.
type reporter struct{ *testing.T }

func (r reporter) Fatalf(format string, args ...any) { r.Errorf(format, args...) }

func (c *clients) writeUnderLock(value string) error {
	id := uuid.NewString()
	document := []byte(`{"ID":"` + id + `","Who":"test"}`)
	if got, err := c.perform(request{verb: lock, id: id}, "LOCK", "", document, nil); err != nil || got.answer != done {
		return err
	}
	values := [2]string{value, value}
	if _, err := c.perform(request{verb: write, id: id, values: values}, http.MethodPost, "?ID="+id, labtest.State(1, pair(values)...), nil); err != nil {
		return err
	}
	c.commits.Add(1)
	_, err := c.perform(request{verb: unlock, id: id}, "UNLOCK", "", document, nil)
	return err
}

func (c *clients) applyScoped(block int, value string) error {
	var seen api.Closure
	plan, err := c.perform(request{}, http.MethodPost, "/closure", []byte(`{"addresses":["terraform_data.r0","terraform_data.r1"]}`), func(reply []byte) (values [2]string) {
		must.OK(reporter{c.t}, json.Unmarshal(reply, &seen))
		for i, found := range seen.Blocks {
			values[i] = strings.TrimPrefix(found.Dependencies[0].String(), "terraform_data.v")
		}
		return values
	})
	if err != nil {
		return err
	}
	claim := model.Claim{ID: uuid.New(), Mode: model.Reduced, Version: seen.Version, Commit: seen.Commit, Writes: slice.Selection{Blocks: []addr.Block{seen.Blocks[block].Address}}}
	r, route := request{verb: reserve, id: claim.ID.String(), block: block, values: plan.values}, "/applies/"+claim.ID.String()
	if got, err := c.perform(r, http.MethodPost, "/applies", labtest.JSON(api.BeginApply{Claim: claim, TokenHash: token.Hash(r.id)}), nil); err != nil || got.answer != done {
		return err
	}
	r.verb, r.values[block] = save, value
	saved := strings.Replace(string(labtest.State(1, pair(r.values)[block])), `"test"`, `"`+slice.Lineage(claim.ID)+`"`, 1)
	if _, err := c.perform(r, http.MethodPost, route+"/state", []byte(saved), nil); err != nil {
		return err
	}
	c.commits.Add(1)
	r.verb = release
	_, err = c.perform(r, http.MethodPost, route+"/finish", []byte(`{"outcome":"succeeded"}`), nil)
	return err
}

func (c *clients) awaitProgress() {
	goal := c.commits.Load() + 15
	labtest.Eventually(c.t, func() error {
		if c.commits.Load() < goal {
			return fmt.Errorf("commits have stopped at %d", c.commits.Load())
		}
		return nil
	})
}

// step does one piece of a client's work on the state whose history is recorded.
func (c *clients) step(_ int, random *rand.Rand, value string) error {
	switch random.IntN(4) {
	case 0:
		return c.readWhole()
	case 1:
		return c.writeUnderLock(value)
	default:
		return c.applyScoped(random.IntN(2), value)
	}
}

// checkHistory runs clients while disturb does its worst. The history must be linearizable, each
// acknowledged commit must be exactly one version, and each of the other workloads must keep its invariants.
func checkHistory(t *testing.T, daemons []*lab.Daemon, url string, disturb func(*clients)) {
	c := &clients{t: t, daemons: daemons, path: lab.StatePath("raced-" + uuid.NewString()), began: time.Now()}
	eventuallyCall(t, daemons[0], http.MethodPost, c.path, labtest.State(1, pair([2]string{"0", "0"})...))

	running, stop := context.WithCancel(t.Context())
	defer stop()

	var group errgroup.Group
	start := func(count int, step func(client int, random *rand.Rand, value string) error) {
		for client := range count {
			group.Go(func() (err error) {
				random := rand.New(rand.NewPCG(uint64(client), 0))
				for n := 0; err == nil && running.Err() == nil; n++ {
					err = step(client, random, fmt.Sprintf("%d_%d", client, n))
				}

				// The others may now wait for this client's lock, and hide its error behind their own.
				if err != nil {
					t.Error(err)
				}
				return err
			})
		}
	}

	others := make([]workload, len(workloads))
	for i, setUp := range workloads {
		others[i] = setUp(c)
		start(others[i].clients(), others[i].step)
	}
	start(6, c.step)

	disturb(c)
	c.awaitProgress()
	for _, work := range others {
		awaitEveryKindOfWrite(t, work)
	}
	stop()
	must.OK(t, group.Wait())

	must.OK(t, c.readWhole())
	must.Equal(t, porcupine.CheckOperationsTimeout(worldModel, c.history, 10*time.Minute), porcupine.Ok)
	must.Hold(t, string(eventuallyCall(t, daemons[0], http.MethodGet, c.path+"/versions?limit=1", nil)), fmt.Sprintf(`"version":%d,`, c.commits.Load()+1))
	t.Logf("%d operations, %d of them commits", len(c.history), c.commits.Load())

	for _, work := range others {
		must.OK(t, work.verify())
	}
	requireSound(t, url)
}

func TestCrashesUnderLoad(t *testing.T) {
	t.Parallel()

	// The memory that the check of a history takes grows with the square of its length.
	const faultsPerHistory = 50

	postgres := ownPostgres(t)
	url := postgres.URL("postgres")
	network := newLink(t, postgres)
	daemons := []*lab.Daemon{
		labtest.Daemon(t, network.url, "--lease", "1h"),
		labtest.Daemon(t, network.url, "--lease", "1h"),
		labtest.Daemon(t, url, "--lease", "1h"),
	}

	// The numbers of faults and of daemons have no common factor, so each daemon has its turn to be killed.
	inflict := func(number int) {
		switch number % 4 {
		case 0:
			victim := daemons[number%len(daemons)]
			victim.Kill()
			must.OK(t, victim.Start())
		case 1:
			postgres.Kill()
			must.OK(t, postgres.Start())
		case 2:
			network.Stop()
			must.OK(t, network.Start())
		case 3:
			mend := network.stall()
			time.Sleep(200 * time.Millisecond)
			mend()
		}
	}

	for first := 0; first < *faultCount; first += faultsPerHistory {
		end := min(first+faultsPerHistory, *faultCount)

		checkHistory(t, daemons, url, func(c *clients) {
			for number := first; number < end; number++ {
				c.awaitProgress()
				inflict(number)
			}
		})
		t.Logf("%d faults so far", end)
	}
}

func TestTheModelRejectsALostWrite(t *testing.T) {
	history := []porcupine.Operation{
		{Input: request{verb: lock, id: "a"}, Output: response{}, Call: 0, Return: 1},
		{Input: request{verb: write, id: "a", values: [2]string{"1", "1"}}, Output: response{}, Call: 2, Return: 3},
		{Input: request{verb: read}, Output: response{values: [2]string{"0", "0"}}, Call: 4, Return: 5},
	}
	must.Equal(t, porcupine.CheckOperations(worldModel, history), false)
}

// TestSoak compares the end of a long run with its beginning, once both have warmed up.
func TestSoak(t *testing.T) {
	t.Parallel()
	url, length := ownPostgres(t).URL("postgres"), 6*time.Second
	if *long {
		length = 10 * time.Minute
	}
	daemon := labtest.Daemon(t, url, "--log-level", "warn")
	slack := map[string]float64{"go_goroutines": 15, "go_memstats_heap_alloc_bytes": 8 << 20, "process_open_fds": 25}
	checkHistory(t, []*lab.Daemon{daemon}, url, func(*clients) {
		// The least of many readings is what the daemon really holds on to.
		lowest := func() map[string]float64 {
			least := map[string]float64{}
			for end := time.Now().Add(length / 3); time.Now().Before(end); time.Sleep(length / 300) {
				for name := range slack {
					value := must.Get(daemon.Metric(name))(t)
					least[name] = min(cmp.Or(least[name], value), value)
				}
			}
			return least
		}
		lowest()
		early, late := lowest(), lowest()
		for name, allowed := range slack {
			if t.Logf("%s: %.0f, then %.0f", name, early[name], late[name]); late[name] > early[name]+allowed || early[name] == 0 {
				t.Errorf("%s has grown", name)
			}
		}
	})
	if connections := queryInt(t, url, `SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE 'kld%'`); connections > 21 {
		t.Errorf("kld holds %d connections", connections)
	}
}
