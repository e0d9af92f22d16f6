// Package scopetest runs the golden tests of seeds and scopes, which need no binary and no database.
//
// The configuration of an archive is the one that was last applied: the state holds all its blocks and outputs.
// Each line of a case is a comment after #, or one of these:
//
//	edit FILE OLD => NEW      replaces a text that the file holds once
//	append FILE TEXT          adds a line, and makes the file if need be
//	delete FILE
//
//	select PATH…              as -f
//	changed                   as --changed-since: selects the edited files, and git knows what they held
//	target ADDRESS…           as --target
//	destroy                   as -destroy. With none of these four, the record chooses.
//
//	record                    kld has the fingerprints of the applied configuration
//	void BLOCK WHY            but those of one block are void, by an apply, a write or an upstream write
//	origins                   kld knows which file declared what
//	stored BLOCK              the state also holds this block
//	needs BLOCK BLOCK         the state records that the first depends on the second
//	unfinished BLOCK…         an apply of these blocks ended half-way
//
//	finds INSTANCE KIND [ATTRIBUTE…]    the binary plans a change; see changeKinds
//	finds INSTANCE KIND with MODULE     with which a module instance appears or goes
package scopetest

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/scope"
	"kld/internal/testkit/configtest"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
)

// script is what a case says.
type script struct {
	// files is the configuration with its edits.
	files configtest.Files

	selected []string
	changed  bool
	targets  []addr.Target
	destroy  bool

	hasRecord  bool
	void       map[addr.Symbol]model.Voided
	hasOrigins bool
	stored     []addr.Block
	unfinished []model.Unfinished
	findings   scope.Findings
}

var changeKinds = map[string]scope.ChangeKind{
	"no-instance": scope.NoInstance,
	"refreshed":   scope.Refreshed,
	"renewed":     scope.Renewed,
	"updated":     scope.Updated,
	"created":     scope.Other,
	"deleted":     scope.Other,
	"moved":       scope.Other,
	"replaced":    scope.Replaced,
}

func parseScript(t *testing.T, applied configtest.Files, text string) *script {
	s := &script{files: maps.Clone(applied), void: map[addr.Symbol]model.Voided{}, findings: scope.NewFindings()}

	for line := range strings.Lines(text) {
		verb, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		if verb != "" && verb != "#" {
			s.obey(t, verb, rest)
		}
	}

	s.hasRecord = s.hasRecord || s.isBare()
	return s
}

func (s *script) isBare() bool { return s.selected == nil && s.targets == nil && !s.changed }

func (s *script) obey(t *testing.T, verb, rest string) {
	words := strings.Fields(rest)
	file, text, _ := strings.Cut(rest, " ")

	switch verb {
	case "edit":
		old, replacement, _ := strings.Cut(text, " =>")
		if strings.Count(s.files[file], old) != 1 {
			t.Fatalf("%s does not hold %q just once", file, old)
		}
		s.files[file] = strings.Replace(s.files[file], old, strings.TrimSpace(replacement), 1)
	case "append":
		s.files[file] += text + "\n"
	case "delete":
		delete(s.files, file)

	case "select":
		s.selected = append(s.selected, words...)
	case "changed":
		s.changed = true
	case "target":
		for _, word := range words {
			s.targets = append(s.targets, must.Get(addr.ParseTarget(word))(t))
		}
	case "destroy":
		s.destroy = true

	case "record":
		s.hasRecord = true
	case "void":
		s.void[blocksOf(t, words[:1])[0].Symbol()] = model.Voided(words[1])
	case "origins":
		s.hasOrigins = true
	case "stored":
		s.stored = append(s.stored, blocksOf(t, words)...)
	case "needs":
		ends := blocksOf(t, words)
		s.findings.Dependencies[ends[0]] = append(s.findings.Dependencies[ends[0]], ends[1])
		s.findings.Dependents[ends[1]] = append(s.findings.Dependents[ends[1]], ends[0])
	case "unfinished":
		s.unfinished = append(s.unfinished, model.Unfinished{Writes: slice.Selection{Blocks: blocksOf(t, words)}})
	case "finds":
		s.addChange(t, words[0], words[1], words[2:])

	default:
		t.Fatalf("a case cannot say %q", verb)
	}
}

func (s *script) addChange(t *testing.T, address, kind string, details []string) {
	instance := must.Get(addr.ParseInstance(address))(t)
	change := scope.Change{Keys: refgraph.KeysOf(instance.Target()), Kind: changeKinds[kind]}
	if change.Kind == 0 {
		t.Fatalf("%q is no kind of change", kind)
	}

	if slices.Contains(details, "with") {
		change.WholeModule = must.Get(addr.ParseModuleInstance(details[1]))(t)
	} else {
		change.Attributes = details
	}

	block := instance.Resource.Block()
	s.findings.Changes[block] = append(s.findings.Changes[block], change)
}

func blocksOf(t *testing.T, addresses []string) []addr.Block {
	blocks := make([]addr.Block, len(addresses))
	for i, address := range addresses {
		blocks[i] = must.Get(addr.ParseBlock(address))(t)
	}
	return blocks
}
