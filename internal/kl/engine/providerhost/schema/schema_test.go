package schema

import (
	"bytes"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"kld/internal/kl/cachedir"
	"kld/internal/testkit/must"
)

func message(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

func integer(number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), value)
}

func entry(number protowire.Number, key string) []byte {
	return message(number, message(1, []byte(key)), message(2, []byte("the schema of "+key)))
}

func TestCutKeepsTheNamedTypesAndAllThatIsNoType(t *testing.T) {
	kept := slices.Concat(message(1, []byte("provider")), entry(2, "a"), entry(3, "a"), entry(7, "function"), entry(8, "a"), entry(11, "a"), entry(99, "b"))
	dropped := slices.Concat(entry(2, "b"), entry(3, "c"), entry(8, "d"), entry(9, "e"), entry(11, "f"))
	whole := Schema{Provider: slices.Concat(dropped, kept), Identities: slices.Concat(entry(1, "a"), entry(1, "b"))}

	cut := whole.Cut(map[string]bool{"a": true})
	must.Equal(t, cut, Schema{Provider: kept, Identities: entry(1, "a")})
	must.Equal(t, len(whole.Types()), 6)
}

func TestCheck(t *testing.T) {
	diagnostic := func(severity uint64) []byte { return message(4, integer(1, severity), message(2, []byte("broken"))) }

	must.OK(t, Schema{Provider: diagnostic(2)}.Check())
	must.Fail(t, Schema{Provider: diagnostic(1)}.Check(), "broken")
	must.Fail(t, Schema{Identities: entry(1, "a")[:5]}.Check(), "malformed")
}

func TestAProviderMustBeAskedUnlessItSaysOtherwise(t *testing.T) {
	must.Equal(t, Schema{}.MustBeAsked(), true)
	must.Equal(t, Schema{Provider: message(6, integer(1, 1))}.MustBeAsked(), true)
	must.Equal(t, Schema{Provider: message(6, integer(2, 1))}.MustBeAsked(), false)
}

func TestASchemaComesBackFromTheCache(t *testing.T) {
	cache := cachedir.Dir{Path: t.TempDir()}
	for _, stored := range []Schema{
		{Protocol: 5, Provider: entry(2, "a")},
		{Protocol: 6, Provider: entry(2, "a"), HasIdentities: true},
		{Protocol: 6, Provider: entry(2, "a"), HasIdentities: true, Identities: entry(1, "a")},
	} {
		must.OK(t, stored.Store(cache, "key"))
		loaded, _ := Load(cache, "key")
		must.Equal(t, loaded, stored)
	}
}

func TestTheKeyFollowsWhatMayDecideASchema(t *testing.T) {
	base := []string{"HOME=/home/a", "AWS_SESSION_TOKEN=1", "GITHUB_RUN_ID=1", "PWD=/a"}
	for name, c := range map[string]struct {
		environment []string
		same        bool
	}{
		"another job":         {environment: []string{"GITHUB_RUN_ID=2", "AWS_SESSION_TOKEN=2", "HOME=/home/a", "TF_VAR_a=1"}, same: true},
		"a switch":            {environment: append([]string{"ARM_FIVEPOINTZERO_BETA=true"}, base...)},
		"another value":       {environment: append([]string{"HOME=/home/b"}, base[1:]...)},
		"an empty credential": {environment: []string{"HOME=/home/a", "AWS_SESSION_TOKEN=", "GITHUB_RUN_ID=1"}},
	} {
		if same := Key("h1:a", c.environment) == Key("h1:a", base); same != c.same {
			t.Errorf("%s: the same key: %v", name, same)
		}
	}

	must.Equal(t, Key("h1:a", base) == Key("h1:b", base), false)
}

func FuzzCut(f *testing.F) {
	f.Add(slices.Concat(entry(2, "a"), entry(3, "b"), integer(12, 1)))
	f.Fuzz(func(t *testing.T, answer []byte) {
		whole := Schema{Provider: answer}
		if whole.Check() != nil {
			return
		}

		if !bytes.Equal(whole.Cut(whole.Types()).Provider, answer) {
			t.Fatal("a cut to all types has changed the schema")
		}
		must.Equal(t, len(whole.Cut(nil).Types()), 0)
	})
}
