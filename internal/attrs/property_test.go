package attrs_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"kld/internal/attrs"
	"kld/internal/testkit/must"
)

func jsonOf(t *testing.T, changes []attrs.Change) string {
	return string(must.Get(json.Marshal(changes))(t))
}

func pick[T any](random *rand.Rand, items ...T) T { return items[random.IntN(len(items))] }

// objectMaker makes the same object for the same shape, except where its noise strikes.
type objectMaker struct {
	shape *rand.Rand
	noise *rand.Rand
	marks []string
}

func makeObject(shape, noise uint64) []byte {
	maker := objectMaker{shape: rand.New(rand.NewPCG(shape, 0)), noise: rand.New(rand.NewPCG(shape, noise))}
	attributes := maker.members(nil)
	return fmt.Appendf(nil, `{"attributes":%s,"sensitive_attributes":[%s]}`, attributes, strings.Join(maker.marks, ","))
}

func (m *objectMaker) members(path []string) string {
	keys := []string{"a", "value", "name", "type", "db_password", "a b", "0", "é"}
	m.shape.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })

	var members []string
	for _, key := range keys[:m.shape.IntN(5)] {
		member := fmt.Sprintf("%q:%s", key, m.value(append(slices.Clip(path), key)))
		if m.noise.IntN(12) > 0 {
			members = append(members, member)
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (m *objectMaker) value(path []string) string {
	if m.noise.IntN(25) == 0 {
		m.marks = append(m.marks, `[{"value":"`+strings.Join(path, `"},{"value":"`)+`"}]`)
	}

	value := scalar(m.shape)
	switch kind := m.shape.IntN(3 + 2*len(path)); kind {
	case 0:
		value = m.members(path)
	case 1:
		var items []string
		for i := range m.shape.IntN(4) {
			items = append(items, m.value(append(slices.Clip(path), fmt.Sprint(i))))
		}
		if len(items) > 0 && m.noise.IntN(6) == 0 {
			items = items[1:]
		}
		value = "[" + strings.Join(items, ", ") + "]"
	case 2:
		value = `{"value":` + m.members(path) + `,"type":["map","string"]}`
	}

	if m.noise.IntN(10) == 0 {
		return scalar(m.noise)
	}
	return value
}

func scalar(random *rand.Rand) string {
	return pick(random, "null", "true", "1", `""`, `"1"`, `"<"`, `"\u003c"`, `"string"`, `"TOKEN"`, `"hunter22"`, `"a hunter22 b"`,
		`"{\"secret\": 1}"`, "[]", "{}", "[ ]", "[null]", `{"a":1}`, strings.Repeat("[", 34)+"1"+strings.Repeat("]", 34))
}

func TestComparisonsAgreeWithTheModel(t *testing.T) {
	// The model knows only attributes.
	withoutFields := func(changes []attrs.Change) []attrs.Change {
		changes = slices.DeleteFunc(changes, func(change attrs.Change) bool { return strings.HasPrefix(change.Path, "(") })
		return append([]attrs.Change(nil), changes...)
	}

	for seed := range uint64(3000) {
		before := makeObject(seed, 1)
		after := makeObject(seed, 2)
		wantChanges, wantNames := modelDiff(before, after)

		for detail, want := range map[attrs.Detail][]attrs.Change{attrs.Values: wantChanges, attrs.Names: wantNames} {
			got := must.Get(unmetered(detail).Objects(t.Context(), plain, before, after))(t)
			if got := jsonOf(t, withoutFields(got)); got != jsonOf(t, want) {
				t.Fatalf("from %s\nto %s\ngot  %s\nwant %s", before, after, got, jsonOf(t, want))
			}
		}
	}
}

func TestLeavesAndMatchesAgreeWithTheModel(t *testing.T) {
	for seed := range uint64(1000) {
		object := makeObject(seed, 1)

		var got, want []string
		for _, one := range attrs.Attributes(plain, object) {
			got = append(got, fmt.Sprint(one.Path, one.Raw, one.Sensitive))
		}
		for _, one := range modelLeaves(object, modelMarks(object)) {
			want = append(want, fmt.Sprint(one.Path, one.Raw, one.Sensitive))
		}
		must.Equal(t, got, want)

		leaves := modelLeaves(object, nil)
		for _, wanted := range modelLeaves(makeObject(seed, 2), nil) {
			for _, path := range []string{wanted.Path, strings.Join(wanted.steps, ".")} {
				isThere := slices.ContainsFunc(leaves, func(one leaf) bool {
					return (one.Path == path || strings.Join(one.steps, ".") == path) && textOf(one.Raw) == textOf(wanted.Raw)
				})
				must.Equal(t, attrs.Matcher(path, textOf(wanted.Raw))(object), isThere)
			}
		}
	}
}

func requirePatternsAgree(t *testing.T, text string) {
	if attrs.LooksLikeSecret(text) != secretValue.MatchString(text) || attrs.IsSecretName(text) != secretName.MatchString(text) {
		t.Fatalf("%q: as a value %v, as a name %v", text, attrs.LooksLikeSecret(text), attrs.IsSecretName(text))
	}
}

func TestPatternsAgreeWithTheModel(t *testing.T) {
	families := [][]string{
		{"://", ":", "@", "/", "u", " "},
		{"Password", "secret", "TOKEN", `\`, `"`, " ", "=", ":", "x"},
		{"AKIA", "ASIA", "01234567", "ABCDEFGH", "a", " "},
		{"ghp_", "ghx_", "kld_", "aut_", "0123456789", "xoxb", "-", " "},
		{"eyJ", ".eyJ", "01234", "-", ".", " "},
		{"PRIVATE KEY", "-----", "-", "api", "Key", "kube", "config", "connection", "string", "pwd", "psk", "_", "é"},
	}

	random := rand.New(rand.NewPCG(1, 1))
	for range 40_000 {
		pieces := pick(random, families...)

		var text string
		for range random.IntN(8) {
			text += pick(random, pieces...)
		}
		requirePatternsAgree(t, text)
	}
}

func FuzzPatterns(f *testing.F) {
	f.Add(`postgres://u:p@h {\"token\": 1} api-key eyJ0123456789.eyJ`)
	f.Fuzz(func(t *testing.T, text string) {
		// The model folds a few letters beyond ASCII, and lets no line end stand between two words.
		if !strings.ContainsFunc(text, func(r rune) bool { return r > '~' || r == '\n' }) {
			requirePatternsAgree(t, text)
		}
	})
}
