package faults

import "github.com/anishathalye/porcupine"

// world is the whole behaviour of one state with two resources, as one sequential machine.
type world struct {
	lock    string
	values  [2]string
	holders [2]string
}

type verb int

const (
	read verb = iota
	lock
	write
	unlock
	reserve
	save
	release
)

type request struct {
	verb  verb
	id    string
	block int
	// values are what is written or, for reserve, what the plan saw.
	values [2]string
}

type answer int

const (
	done answer = iota
	busy
	stale
)

type response struct {
	answer answer
	values [2]string
}

func (w world) step(r request) (world, response) {
	switch r.verb {
	case read:
		return w, response{values: w.values}
	case lock:
		if w.lock != "" || w.holders != [2]string{} {
			return w, response{answer: busy}
		}
		w.lock = r.id
	case write:
		if w.lock != r.id {
			return w, response{answer: busy}
		}
		w.values = r.values
	case unlock:
		w.lock = ""
	case reserve:
		if w.lock != "" || w.holders[r.block] != "" {
			return w, response{answer: busy}
		}
		if w.values[r.block] != r.values[r.block] {
			return w, response{answer: stale}
		}
		w.holders[r.block] = r.id
	case save:
		if w.holders[r.block] != r.id {
			return w, response{answer: busy}
		}
		w.values[r.block] = r.values[r.block]
	case release:
		w.holders[r.block] = ""
	}
	return w, response{}
}

var worldModel = porcupine.Model{
	Init: func() any { return world{values: [2]string{"0", "0"}} },
	Step: func(state, input, output any) (bool, any) {
		next, want := state.(world).step(input.(request))
		return want == output.(response), next
	},
}
