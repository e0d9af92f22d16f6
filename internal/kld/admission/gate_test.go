package admission

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"kld/internal/testkit/must"
	"kld/pkg/model"
)

const (
	megabyte = 1 << 20
	budget   = 100 * megabyte
	patience = 30 * time.Second
)

// With twenty connections, the Bulk lane has four places, and one state may have two.
func newTestGate() *Gate {
	return NewGate(Limits{Connections: 20, Memory: budget, Wait: patience}, func(Lane, time.Duration) {})
}

func on(environment, state, caller string) Request {
	return Request{Party: Party{Environment: environment, State: state, Caller: caller}}
}

// asker is a ticket that has asked for something in the background. Its tests run in a synctest bubble.
type asker struct {
	*Ticket
	answer chan error
}

func ask(t *testing.T, ticket *Ticket, bytes int64) asker {
	a := asker{Ticket: ticket, answer: make(chan error, 1)}
	go func() { a.answer <- ticket.Hold(t.Context(), bytes) }()
	synctest.Wait()
	return a
}

func (a asker) answered() bool {
	synctest.Wait()
	return len(a.answer) > 0
}

func TestOneStateGetsOnlyItsShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newTestGate()
		for range 80 {
			ask(t, g.NewTicket(on("prod", "noisy", "ci")), megabyte)
		}

		must.Equal(t, g.Load(Bulk), Load{Running: 2, Waiting: 78})
		must.Equal(t, ask(t, g.NewTicket(on("prod", "quiet", "ci")), megabyte).answered(), true)
		must.OK(t, g.NewTicket(on("prod", "noisy", "ci")).Enter(t.Context(), Query))
	})
}

func TestPartiesTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newTestGate()
		// Each request takes the whole budget, so one runs at a time.
		running := ask(t, g.NewTicket(on("a", "1", "x")), budget)

		var waiting []asker
		for _, party := range []Party{{"a", "1", "x"}, {"a", "1", "x"}, {"a", "1", "y"}, {"a", "2", "x"}, {"b", "1", "x"}, {"b", "1", "x"}} {
			waiting = append(waiting, ask(t, g.NewTicket(Request{Party: party}), budget))
		}

		var order []string
		for range waiting {
			running.Leave()
			for _, next := range waiting {
				if next.answered() {
					must.OK(t, <-next.answer)
					running = next
					order = append(order, fmt.Sprint(next.Party))
					break
				}
			}
		}
		must.Equal(t, order, []string{"{a 1 x}", "{b 1 x}", "{a 2 x}", "{b 1 x}", "{a 1 y}", "{a 1 x}"})
	})
}

func TestSmallRequestsDoNotPassOneThatWaitsForMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newTestGate()
		first := ask(t, g.NewTicket(on("a", "1", "x")), 10*megabyte)
		larger := ask(t, g.NewTicket(on("a", "2", "x")), 3*budget)
		small := ask(t, g.NewTicket(on("a", "3", "x")), 2*megabyte)
		must.Equal(t, []bool{larger.answered(), small.answered()}, []bool{false, false})

		first.Leave()
		must.Equal(t, []bool{larger.answered(), small.answered()}, []bool{true, false})
		must.Equal(t, g.Held(), budget)
	})
}

func TestAWaitEndsInARefusalButASaveWaitsOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newTestGate()
		holder := ask(t, g.NewTicket(on("a", "1", "x")), budget)
		ordinary := ask(t, g.NewTicket(on("a", "2", "x")), megabyte)
		save := ask(t, g.NewTicket(Request{Save: true}), megabyte)

		time.Sleep(2 * patience)
		must.Equal(t, model.KindOf(<-ordinary.answer), model.Throttled)
		must.Equal(t, save.answered(), false)

		holder.Leave()
		must.OK(t, <-save.answer)
	})
}

func TestASaveHasAPlaceInReserve(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newTestGate()
		for number := range 10 {
			ask(t, g.NewTicket(on("a", fmt.Sprint(number%2), "x")), megabyte)
		}

		save := on("a", "0", "x")
		save.Save = true
		must.Equal(t, ask(t, g.NewTicket(save), megabyte).answered(), true)
	})
}

func TestASaveDoesNotWaitForAllTheReadsOfItsCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newTestGate()
		running := ask(t, g.NewTicket(on("a", "1", "x")), budget)
		next := ask(t, g.NewTicket(on("a", "1", "x")), budget)
		for range 10 {
			ask(t, g.NewTicket(on("a", "1", "x")), budget)
		}

		request := on("a", "1", "x")
		request.Save = true
		save := ask(t, g.NewTicket(request), budget)

		running.Leave()
		must.OK(t, <-next.answer)
		next.Leave()
		must.Equal(t, save.answered(), true)
	})
}

func TestOneLargeChangeToAStateRunsAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newTestGate()
		write := on("a", "1", "x")
		write.Changes = true

		ask(t, g.NewTicket(write), megabyte)
		must.Equal(t, ask(t, g.NewTicket(write), megabyte).answered(), false)
		must.Equal(t, ask(t, g.NewTicket(on("a", "1", "x")), megabyte).answered(), true)
	})
}

func TestACrowdIsRefusedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newTestGate()
		for range 2 + maxWaitingForOneState {
			ask(t, g.NewTicket(on("a", "1", "x")), megabyte)
		}

		must.Fail(t, g.NewTicket(on("a", "1", "x")).Hold(t.Context(), megabyte), "waiting already")
		must.OK(t, g.NewTicket(on("a", "2", "x")).Hold(t.Context(), megabyte))
	})
}

func TestRequestsThatAllGrowDoNotWaitForEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newTestGate()
		older := ask(t, g.NewTicket(on("a", "1", "x")), budget/2)
		younger := ask(t, g.NewTicket(on("a", "2", "x")), budget/2)

		younger = ask(t, younger.Ticket, budget)
		must.Equal(t, younger.answered(), false)

		older = ask(t, older.Ticket, budget)
		must.Equal(t, []bool{older.answered(), younger.answered()}, []bool{true, false})

		older.Leave()
		must.OK(t, <-younger.answer)
	})
}

// Clients enter, grow, give up and leave at random. Nobody may be refused, since all work is short,
// and the gate must end as it began.
func TestRandomClientsKeepToTheLimitsAndLeaveNothingBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newTestGate()

		var clients sync.WaitGroup
		for seed := range uint64(40) {
			clients.Go(func() {
				random := rand.New(rand.NewPCG(seed, 1))
				for range 50 {
					randomRequest(t, g, random)
				}
			})
		}
		clients.Wait()

		must.Equal(t, g.Held(), 0)
		for _, lane := range Lanes {
			must.Equal(t, g.Load(lane), Load{})
			must.Equal(t, len(g.lanes[lane].groups), 0)
		}
	})
}

func randomRequest(t *testing.T, g *Gate, random *rand.Rand) {
	name := func(among int) string { return fmt.Sprint(random.IntN(among)) }
	request := on(name(2), name(4), name(2))
	request.Changes = random.IntN(3) == 0

	ticket := g.NewTicket(request)
	defer ticket.Leave()

	ctx := t.Context()
	if random.IntN(5) == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(random.IntN(20))*time.Millisecond)
		defer cancel()
	}

	err := ticket.Enter(ctx, Lanes[random.IntN(len(Lanes))])
	for range random.IntN(4) {
		if err != nil {
			break
		}
		time.Sleep(time.Duration(random.IntN(5)) * time.Millisecond)
		err = ticket.Hold(ctx, random.Int64N(budget))

		if held, running := g.Held(), g.Load(Bulk).Running; held > 2*budget || running > 4 {
			t.Errorf("%d requests run, and hold %d bytes", running, held)
		}
	}

	if err != nil && ctx.Err() == nil {
		t.Errorf("a request was refused: %v", err)
	}
}
