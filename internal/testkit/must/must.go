// Package must holds the few assertions that the tests share.
package must

import (
	"errors"
	"flag"
	"reflect"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"kld/internal/testkit/short"
)

// T is the part of testing.T that rapid.T has too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// OK fails the test on an error. It skips a test that has asked the lab for a program under -short.
func OK(t T, err error) {
	t.Helper()
	skipIfLeftOut(t, err)
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func skipIfLeftOut(t T, err error) {
	t.Helper()
	if errors.Is(err, short.ErrLeftOut) {
		t.Skipf("%v", err)
	}
}

// Get unwraps a result: must.Get(f())(t).
func Get[V any](value V, err error) func(T) V {
	return func(t T) V {
		t.Helper()
		OK(t, err)
		return value
	}
}

// Fail fails the test unless err holds all the given texts.
func Fail(t T, err error, texts ...string) {
	t.Helper()
	skipIfLeftOut(t, err)
	if err == nil {
		t.Fatalf("no error; want one with %q", texts)
		return
	}
	Hold(t, err.Error(), texts...)
}

// Hold fails the test unless text holds all the given parts.
func Hold(t T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

// Equal fails the test unless two values are equal.
func Equal[V any](t T, got, want V) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmp.Exporter(func(reflect.Type) bool { return true })); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

// Always checks a property, with the same cases on every run unless -rapid.seed gives others.
func Always(t rapid.TB, property func(*rapid.T)) {
	t.Helper()
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		OK(t, flag.Set("rapid.seed", "1"))
	}
	rapid.Check(t, property)
}
