package site

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"kld/internal/attrs"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
)

// Objects holds the JSON of each object of a state, by its address as in Changes.
type Objects map[string]string

// ObjectsIn returns the objects of a state file.
func ObjectsIn(t must.T, state []byte) Objects {
	t.Helper()
	objects := Objects{}

	for _, resource := range labtest.Parse(t, state).Resources {
		for _, object := range resource.Objects {
			address := resource.Addr.String() + object.Key.String()
			objects[strings.TrimSpace(address+" "+object.Deposed)] = string(object.Body)
		}
	}

	return objects
}

// Addresses returns the addresses, sorted.
func (o Objects) Addresses() []string { return slices.Sorted(maps.Keys(o)) }

// WrittenSince returns the objects that are new or different.
func (o Objects) WrittenSince(before Objects) Objects {
	written := maps.Clone(o)
	maps.DeleteFunc(written, func(address, body string) bool { return body == before[address] })

	return written
}

// CheckBookkeeping returns an error if kl wrote an object otherwise than a full apply would have.
//
// tidied is the state after a full apply that followed kl's. That usually shows what kl should have written,
// but the binaries' own bookkeeping can take a second run to settle: an update drops an inherited
// create_before_destroy, and dependencies name what the same run destroyed. So where it differs, reference
// is asked for the result of a full apply in place of kl's.
func CheckBookkeeping(written, tidied Objects, reference func() Objects) error {
	bookkeeping := func(body string) string { return string(attrs.Bookkeeping([]byte(body))) }

	for _, address := range written.Addresses() {
		body := written[address]
		if body == tidied[address] {
			continue
		}

		if bookkeeping(body) == bookkeeping(tidied[address]) {
			return fmt.Errorf("%s is stored as\n  %s\nbut a full apply stores\n  %s", address, body, tidied[address])
		}

		expected := bookkeeping(reference()[address])
		if bookkeeping(body) != expected {
			return fmt.Errorf("the bookkeeping of %s is\n  %s\nbut a full apply stores\n  %s", address, bookkeeping(body), expected)
		}
	}

	return nil
}
