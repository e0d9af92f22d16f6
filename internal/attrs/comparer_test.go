package attrs_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"kld/internal/attrs"
	"kld/internal/testkit/must"
)

func unmetered(detail attrs.Detail) *attrs.Comparer {
	return &attrs.Comparer{Detail: detail, Hold: func(int64) error { return nil }}
}

func repeated(item string, count int) string { return strings.Repeat(item+",", count-1) + item }

// awkwardObjects each make an object of about some size, in which the digit stands for what changes.
var awkwardObjects = map[string]func(size int, digit string) string{
	"a long key above a long list": func(size int, digit string) string {
		return fmt.Sprintf(`{"attributes":{"a":{%q:[%s,%s]}}}`, strings.Repeat("k", size), repeated("0", size), digit)
	},
	"the same with marks": func(size int, digit string) string {
		return fmt.Sprintf(`{"attributes":{%q:[%s,%s]},"sensitive_attributes":[[{"value":%[1]q},{"value":0}]]}`,
			strings.Repeat("k", size), repeated(`{"value":0}`, size/10), digit)
	},
	"a secret list": func(size int, digit string) string {
		return fmt.Sprintf(`{"attributes":{"a":{%q:[%s,%s]}},"sensitive_attributes":[[{"value":"a"}]]}`,
			strings.Repeat("k", size), repeated("0", size), digit)
	},
	"a repeated key": func(size int, digit string) string {
		return fmt.Sprintf(`{"attributes":{"a":{%s,"k":{%s,"z":%s}}}}`, repeated(`"k":{"x":null}`, size/10), repeated(`"y":null`, size/10), digit)
	},
	"deep nesting": func(size int, digit string) string {
		return `{"attributes":{"a":` + strings.Repeat("[", size) + digit + strings.Repeat("]", size) + "}}"
	},
	"JSON in a string": func(size int, digit string) string {
		return fmt.Sprintf(`{"attributes":{"a":%q}}`, repeated(`{"k":"://v"}`, size)+digit)
	},
}

func allocatedBy(do func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestWorkOnAnObjectAllocatesLinearly(t *testing.T) {
	for name, makeObject := range awkwardObjects {
		allocatedAt := func(size int) uint64 {
			before := []byte(makeObject(size, "1"))
			after := []byte(makeObject(size, "2"))

			return allocatedBy(func() {
				must.Get(unmetered(attrs.Values).Objects(t.Context(), plain, before, after))(t)
				must.Get(unmetered(attrs.Names).Objects(t.Context(), plain, before, after))(t)
				attrs.Mask(plain, after)
				attrs.Matcher("a.b", "2")(after)
			})
		}

		if small, large := allocatedAt(2000), allocatedAt(20_000); large > 25*small {
			t.Errorf("%s: ten times the size takes %d bytes in place of %d", name, large, small)
		}
	}
}

func TestAComparisonOverItsLimitsNamesAttributesAndSaysSo(t *testing.T) {
	for _, value := range []string{
		fmt.Sprintf(`{%q:[%s]}`, strings.Repeat("k", 4000), repeated("1", 4000)),
		"[" + repeated("1", 100_001) + "]",
	} {
		object := []byte(`{"attributes":{"a":` + value + `,"b":1}}`)

		changes := must.Get(unmetered(attrs.Values).Objects(t.Context(), plain, nil, object))(t)
		must.Equal(t, jsonOf(t, changes), jsonOf(t, []attrs.Change{{Path: "a"}, {Path: "b"}, {Path: attrs.TooMuch}}))

		// What kl decides on is never cut.
		must.Equal(t, attrs.IsCut(attrs.Diff(plain, nil, object)), false)
	}
}

func TestAComparisonDeclaresItsResult(t *testing.T) {
	object := []byte(`{"attributes":{"a":[` + repeated(`"<<<<"`, 5000) + `]}}`)

	var held int64
	comparer := attrs.Comparer{Hold: func(bytes int64) error {
		held = max(held, bytes)
		return nil
	}}
	changes := must.Get(comparer.Objects(t.Context(), plain, nil, object))(t)

	if size := int64(len(jsonOf(t, changes))); held < 2*size {
		t.Errorf("%d bytes were held for a reply of %d", held, size)
	}
}

func TestAComparisonStopsHalfWay(t *testing.T) {
	object := []byte(`{"attributes":{"a":[` + repeated("1", 90_000) + `]}}`)
	refusal := errors.New("busy")

	for _, want := range []error{refusal, context.Canceled} {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()

		var held int64
		comparer := attrs.Comparer{Hold: func(bytes int64) error {
			held = bytes
			switch {
			case bytes < 1<<20:
			case errors.Is(want, refusal):
				return refusal
			default:
				cancel()
			}
			return nil
		}}

		_, err := comparer.Objects(ctx, plain, nil, object)
		if !errors.Is(err, want) || held > 4<<20 {
			t.Errorf("got %v after %d bytes, want %v", err, held, want)
		}
	}
}
