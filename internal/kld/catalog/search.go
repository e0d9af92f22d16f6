package catalog

import (
	"slices"
	"strings"

	"kld/internal/api"
	"kld/pkg/addr"
)

// Query narrows a search. Empty fields match everything.
type Query struct {
	// Text holds words that must all occur in an address, in any order and any case.
	Text string
	// Module matches what lies at or below one module instance.
	Module addr.ModuleInstance
	// Type is as in an api.Group. It matches only what Module itself declares.
	Type string
	// Block matches the instances of one block, in all instances of its module.
	Block addr.Block
}

// Position is the place of an instance in a catalog. The zero Position lies before the first.
type Position struct {
	Resource string
	// Nth counts the resource's instances from 1.
	Nth int
}

// Hit is a match and its place.
type Hit struct {
	api.Match
	Position Position
}

// wordBreaks also break before a key, so that no word can span both a resource's address and an instance's key.
var wordBreaks = strings.NewReplacer("*", " ", "[", " [")

// Search returns up to limit matches that follow a position, in the order of their addresses.
func (c *Catalog) Search(query Query, after Position, limit int) ([]Hit, error) {
	words := strings.Fields(wordBreaks.Replace(strings.ToLower(query.Text)))

	entries := c.within(query.Module)
	start, _ := position(entries, after.Resource)

	var hits []Hit
	for _, e := range entries[start:] {
		if !e.mayHold(words) || !query.admits(e.Resource) {
			continue
		}

		resumes := e.Resource.String() == after.Resource
		for i, key := range e.Keys {
			if resumes && i < after.Nth || !e.holds(words, key) {
				continue
			}

			address, err := addr.ParseInstance(e.Resource.String() + key)
			if err != nil {
				return nil, err
			}

			hits = append(hits, Hit{
				Match:    api.Match{State: c.head.StateName, Address: address, Since: e.Since[i], Tainted: e.Tainted[i]},
				Position: Position{Resource: e.Resource.String(), Nth: i + 1},
			})
			if len(hits) == limit {
				return hits, nil
			}
		}
	}
	return hits, nil
}

func (q Query) admits(resource addr.Resource) bool {
	if q.Block != (addr.Block{}) && resource.Block() != q.Block {
		return false
	}
	return q.Type == "" || resource.Module() == q.Module && typeOf(resource) == q.Type
}

// mayHold rules out most resources without a look at each of their keys.
func (e *entry) mayHold(words []string) bool { return e.holdsFolded(words, e.foldedKeys) }

func (e *entry) holds(words []string, key string) bool {
	return e.holdsFolded(words, strings.ToLower(key))
}

func (e *entry) holdsFolded(words []string, keys string) bool {
	return !slices.ContainsFunc(words, func(word string) bool {
		return !strings.Contains(e.foldedAddress, word) && !strings.Contains(keys, word)
	})
}
