// Package generate makes small random configurations, and edits them as a person might.
//
// An Estate is a model of a root module, two child modules and their inputs. Edits change the model,
// and Checkout renders it. The same seed and the same calls always give the same files.
//
// Nearly every value is a digest of a block's own number and of all that it reads, so that a change
// upstream shows downstream. The package does not know what a plan should hold: the real binary says that.
package generate

import (
	"math/rand/v2"
	"slices"
	"strconv"
)

// Some blocks have the same address in every estate, so that a test can say what must happen to them.
const (
	// Anchor is in every child module and is never renamed, repeated or deleted.
	// It is therefore created, moved or destroyed just when its module instance is.
	Anchor = "terraform_data.anchor"
	// Bystander is tied to the rest only by a move that finished long ago.
	Bystander = "terraform_data.bystander"
	// ProviderInput is read only by the aliased configuration of the tls provider.
	ProviderInput = "terraform_data.provider_input"
)

// FailureVariable names the environment variable that makes the creation of some resources fail.
const FailureVariable = "GENERATED_FAILURE"

// Provider is a real provider that an estate uses beside the built-in one.
type Provider string

// An estate uses at most one, since each costs every run of the binary a start.
const (
	BuiltIn Provider = ""
	Random  Provider = "random"
	Local   Provider = "local"
	TLS     Provider = "tls"
)

// Estate is a generated configuration with its variable files and data files.
type Estate struct {
	random   *rand.Rand
	provider Provider

	root, outer, inner *module
	dataFiles          []*dataFile

	// fragile is the root resource that fails while FailureVariable is set. Like an anchor, it stays.
	fragile *block
	// bystanderValue and providerInputValue are the numbers in Bystander and ProviderInput.
	bystanderValue, providerInputValue int

	lastName int
}

type module struct {
	dir string
	// blocks refer only to blocks before them, so the configuration has no cycle.
	blocks []*block
}

type kind int

const (
	variableKind kind = iota
	tableKind
	localKind
	resourceKind
	dataKind
	callKind
	outputKind
)

// block is one declaration. Each kind uses only some of the fields.
type block struct {
	kind       kind
	name, file string
	// typeName is the type of a resource or a data source.
	typeName string
	// value is the block's own number. Every step changes a resource, and every second one replaces it.
	value int

	// reads feed the block's value, and triggers replace a resource or feed a call's second argument.
	reads, triggers []reference
	// waits is depends_on, and replacedBy is replace_triggered_by.
	waits, replacedBy []reference
	// fileRead is a data file that feeds the value. It is the whole result of a data source.
	fileRead *fileRead

	repetition          repetition
	createBeforeDestroy bool
	hasPrecondition     bool

	// assigned holds the values that a root variable is given beside its default.
	assigned map[variableSource]int
	table    *table
	call     *call

	// permanent blocks keep their name and repetition, and are never deleted.
	permanent bool
	// deleted blocks stay in the model, since their moved and removed blocks outlive them.
	deleted, forgotten bool
	moves              []move
}

// call is what only a module call has.
type call struct {
	source *module
	// entries is the caller's table that the module gets. Without one it gets a small literal.
	entries *block
	// dataFile is the file that the module's var.path leads to.
	dataFile    *dataFile
	passesAlias bool
}

type move struct {
	from, to string
	// keyed moves are valid only while the block keeps its name and its repetition.
	keyed bool
}

type repetitionKind int

const (
	single repetitionKind = iota
	byCount
	bySet
	byTable
)

// repetition is a block's count or for_each.
type repetition struct {
	kind repetitionKind
	// size is the count, or the size of the set. It may be 0.
	size  int
	table *block
	// use chooses what the instances of a table read of their entry.
	use int
}

// reference is one block's use of another.
type reference struct {
	to *block
	// way and field choose among the expressions that fit the two blocks when they are rendered,
	// so that a reference stays valid when either changes its repetition.
	way, field int
}

func (b *block) address() string {
	switch b.kind {
	case variableKind:
		return "var." + b.name
	case tableKind:
		if b.table.isVariable() {
			return "var." + b.name
		}
		return "local." + b.name
	case localKind:
		return "local." + b.name
	case dataKind:
		return "data." + b.typeName + "." + b.name
	case callKind:
		return "module." + b.name
	case outputKind:
		return "output." + b.name
	default:
		return b.typeName + "." + b.name
	}
}

func (b *block) is(kinds ...kind) bool { return slices.Contains(kinds, b.kind) }

func (b *block) isEmpty() bool {
	return b.repetition.size == 0 && (b.repetition.kind == byCount || b.repetition.kind == bySet)
}

// live returns the module's blocks of some kinds that are not deleted.
func (m *module) live(kinds ...kind) []*block {
	return filter(m.blocks, func(b *block) bool { return !b.deleted && b.is(kinds...) })
}

// calledModules returns the root module and those that it reaches.
func (e *Estate) calledModules() []*module {
	called := []*module{e.root}

	for i := 0; i < len(called); i++ {
		for _, b := range called[i].live(callKind) {
			if !slices.Contains(called, b.call.source) {
				called = append(called, b.call.source)
			}
		}
	}

	return called
}

// newName returns a name that was never used, so that no moved block has a source that exists.
func (e *Estate) newName(prefix string) string {
	e.lastName++
	return prefix + strconv.Itoa(e.lastName)
}

func (e *Estate) oneIn(n int) bool { return e.random.IntN(n) == 0 }

func pick[T any](e *Estate, options ...T) T { return options[e.random.IntN(len(options))] }

// choose returns the option that a stored random number stands for.
func choose(number int, options ...string) string { return options[number%len(options)] }

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
