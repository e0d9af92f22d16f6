package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"kld/internal/testkit/lab"
)

const neighboursScene = "neighbours"

// The daemon of this scene has a small budget, so that the abuses can press against it.
const (
	neighbourBudget = 256 << 20
	neighbourCache  = 64 << 20
)

// The names of what the scene measures. Each is followed by the name of an abuse, or by plainLoad.
const (
	quietClosure    = "closure beside "
	quietLock       = "LOCK beside "
	neighbourMemory = "daemon memory beside "
	plainLoad       = "plain CPU load"
)

// quietState is the state of the team that only wants to get on with its work.
const quietState = "quiet"

// measureNeighbours times one team's small requests beside each abuse of the daemon by another.
// The baseline is the same beside processes that keep every core busy and never call kld.
func (s *scene) measureNeighbours() error {
	s.Instances = s.scaled(largestPlanned)

	s.besideNeighbour(plainLoad, s.postgres.URL("postgres"), func(*neighbour) []noise { return []noise{burnCores(s.self())} })
	for _, next := range abuses {
		database := s.postgres.URL("postgres")
		if next.connections > 0 {
			database = s.limitedDatabase(next.connections)
		}
		s.besideNeighbour(next.name, database, next.prepare)
	}
	return nil
}

// limitedDatabase returns the URL of a new database, whose role may open only so many connections.
func (s *scene) limitedDatabase(connections int) string {
	for _, statement := range []string{
		fmt.Sprint("CREATE ROLE limited LOGIN CONNECTION LIMIT ", connections),
		"CREATE DATABASE limited OWNER limited",
	} {
		_, err := s.sql.Exec(s.ctx, statement)
		s.check(err)
	}

	address, err := url.Parse(s.postgres.URL("limited"))
	s.check(err)
	address.User = url.User("limited")
	return address.String()
}

// noise is one client of a neighbour. It goes on until ctx ends.
type noise func(ctx context.Context) error

// besideNeighbour measures beside one neighbour, on a daemon that has done nothing else.
func (s *scene) besideNeighbour(name, database string, prepare func(*neighbour) []noise) {
	daemon, err := s.lab.StartDaemon(database, "--max-in-flight", fmt.Sprint(neighbourBudget), "--cache-size", fmt.Sprint(neighbourCache))
	s.check(err)
	if s.err != nil {
		return
	}
	defer daemon.Stop(syscall.SIGKILL)

	n := &neighbour{scene: *s}
	n.daemon = daemon
	n.check(n.createToken())
	n.post(quietState, keyedState(nextSerial(), 5, 100))

	clients := prepare(n)
	n.settle()
	n.restartDaemon()
	s.check(n.err)
	if s.err != nil {
		return
	}

	noisy, stop := context.WithCancel(s.ctx)
	var group errgroup.Group
	for _, client := range clients {
		group.Go(func() error { return client(noisy) })
	}

	times := s.timeQuietTeam(daemon.URL, n.token)
	stop()
	s.check(group.Wait())

	s.record(quietClosure+name, seconds, times.Closures...)
	s.record(quietLock+name, seconds, times.Locks...)
	s.record(neighbourMemory+name, byteCount, float64(daemon.PeakMemory()))
}

// nextSerial is above that of any earlier write.
func nextSerial() int { return int(time.Now().UnixMicro()) }

// quietTimes are the seconds that the quiet team's requests took.
type quietTimes struct{ Closures, Locks []float64 }

// timeQuietTeam runs the quiet team as a process of its own, which shares no scheduler with the noise.
func (s *scene) timeQuietTeam(server, token string) (times quietTimes) {
	length := time.Duration(2*s.runs) * time.Second
	team := ownRole(s.ctx, s.self(), quietTeamRole, server+lab.StatePath(quietState), length.String())
	team.Env = append(os.Environ(), "KL_TOKEN="+token)

	output, err := team.Output()
	s.check(err)
	s.check(json.Unmarshal(output, &times))
	return times
}

// ownRole returns a command that runs the benchmark's program, which is at self, in one of its roles.
func ownRole(ctx context.Context, self string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Stderr = os.Stderr
	return cmd
}

// actAsQuietTeam asks for a closure, locks and unlocks, over and over, and prints quietTimes.
// Its arguments are the state's URL and a duration.
func actAsQuietTeam(args []string) error {
	const (
		// The noise gets a moment to build up.
		headStart = 300 * time.Millisecond
		pause     = 3 * time.Millisecond
		lock      = `{"ID":"quiet","Who":"bench"}`
	)

	state := args[0]
	length, err := time.ParseDuration(args[1])
	if err != nil {
		return err
	}

	// Each call keeps the first error, and does nothing after it.
	call := func(method, url, body string) float64 {
		time.Sleep(pause)
		began := time.Now()
		if err == nil {
			err = fetch(os.Getenv("KL_TOKEN"), method, url, body)
		}
		return time.Since(began).Seconds()
	}
	round := func() (closure, locking float64) {
		closure = call(http.MethodPost, state+"/closure", keyedBlock)
		locking = call("LOCK", state, lock)
		call("UNLOCK", state, lock)
		return closure, locking
	}

	round() // which loads the graph
	time.Sleep(headStart)

	var times quietTimes
	for end := time.Now().Add(length); err == nil && time.Now().Before(end); {
		closure, locking := round()
		times.Closures = append(times.Closures, closure)
		times.Locks = append(times.Locks, locking)
	}
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(times)
}

// burnCores keeps every core busy from another process.
func burnCores(self string) noise {
	return func(ctx context.Context) error {
		burner := ownRole(ctx, self, burnRole, fmt.Sprint(runtime.NumCPU()))
		if err := burner.Run(); ctx.Err() == nil {
			return fmt.Errorf("the load on the cores has ended early: %w", err)
		}
		return nil
	}
}

// burn spins on as many threads as its argument says, until it is killed or its parent has gone.
func burn(args []string) error {
	threads, err := strconv.Atoi(args[0])
	if err != nil {
		return err
	}

	for range threads {
		go func() {
			for sum := sha256.Sum256(nil); ; {
				sum = sha256.Sum256(sum[:])
			}
		}()
	}

	for parent := os.Getppid(); os.Getppid() == parent; {
		time.Sleep(time.Second)
	}
	return nil
}

func (j *judge) neighbours() {
	c, figure := j.largest(neighboursScene)
	tail := func(name string) float64 {
		m, found := j.results.find(c, name)
		if !found {
			return math.NaN()
		}
		return m.Tail
	}

	var names []string
	for _, next := range abuses {
		names = append(names, next.name)
	}

	for _, request := range []string{quietClosure, quietLock} {
		j.worstRatio("p99 of a "+request+"a noisy neighbour, against "+plainLoad, 5, names,
			func(name string) float64 { return tail(request+name) / tail(request+plainLoad) })
	}
	j.worstRatio("daemon's peak memory beside one, against twice the budget and the cache", 1, names,
		func(name string) float64 { return figure(neighbourMemory+name) / (2*neighbourBudget + neighbourCache) })
}
