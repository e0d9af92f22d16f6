package addr_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"pgregory.net/rapid"

	"kld/internal/testkit/must"
	"kld/pkg/addr"
)

func TestParseInstance(t *testing.T) {
	for _, c := range []struct{ text, block, module string }{
		{`a.b`, `a.b`, ``},
		{`data.a.b[0]`, `data.a.b`, ``},
		{`a.b["0"]`, `a.b`, ``},
		{`a.zażółć[""]`, `a.zażółć`, ``},
		{`module.m["\"].module.x"].module.n[2].a.b["$${raw}\u0000\n"]`, `module.m.module.n.a.b`, `module.m["\"].module.x"].module.n[2]`},
		{`module.module.ephemeral.a.b`, `module.module.ephemeral.a.b`, `module.module`},
	} {
		got, err := addr.ParseInstance(c.text)
		if err != nil {
			t.Fatal(err)
		}
		if got.String() != c.text || got.Resource.Block().String() != c.block || got.Resource.Module().String() != c.module {
			t.Errorf("%s: got %s, block %s, module %s", c.text, got, got.Resource.Block(), got.Resource.Module())
		}
	}
}

func TestBadTargets(t *testing.T) {
	for _, text := range []string{``, `a`, `a.*`, `a.b.c`, `a.b[x]`, `a.b[-1]`, `a.b["x]`, `a[0].b`, `a.b[0][1]`, `module`, `module.a.`, `a.b["\x41"]`, "a.b[\"\xff\"]"} {
		if got, err := addr.ParseTarget(text); err == nil {
			t.Errorf("%q parsed as %s", text, got)
		}
	}
}

func TestTheDeepestAddressOfAStateParsesButNoneMuchDeeper(t *testing.T) {
	deepest := strings.Repeat("module.a[0].", 111) + "a.b"
	must.Equal(t, must.Get(addr.ParseTarget(deepest))(t).String(), deepest)

	_, err := addr.ParseTarget(strings.Repeat("module.a.", 300_000) + "a.b")
	must.Hold(t, fmt.Sprint(err), "more than 500 parts")
}

func TestMatches(t *testing.T) {
	resource, err := addr.ParseResource(`module.a["x"].module.b[1].t.n`)
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{
		`module.a`: true, `module.a["x"]`: true, `module.a["y"]`: false, `module.ab`: false, `t.n`: false,
		`module.a.module.b[1]`: true, `module.a.module.b[0]`: false, `module.a.module.b.t.n[3]`: true, `module.a.t.n`: false,
	} {
		if target, err := addr.ParseTarget(text); err != nil || target.Matches(resource) != want {
			t.Errorf("%s: want %v (error %v)", text, want, err)
		}
	}
}

func TestMoved(t *testing.T) {
	var root addr.Module
	got := root.Child("a").Child("b").Block(addr.Data, "t", "n").Moved(root.Child("a"), root.Child("x").Child("y"))
	if want := root.Child("x").Child("y").Child("b").Block(addr.Data, "t", "n"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestParseProvider(t *testing.T) {
	for text, want := range map[string]addr.Provider{
		`provider.null.east`:                 {Source: "null", Alias: "east"},
		`module.m.provider["h/n/t"].by["x"]`: {Module: addr.Module{}.Child("m"), Source: "h/n/t", Alias: "by"},
	} {
		if got, err := addr.ParseProvider(text); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
}

func TestKeysAreQuotedAsHCLReadsThem(t *testing.T) {
	must.Always(t, func(t *rapid.T) {
		key := addr.StringKey(rapid.OneOf(rapid.String(), rapid.StringMatching(`(\$\{|%\{|["\\\]. a\n])*`)).Draw(t, "key"))
		text := "a.b" + key.String()
		if got, err := addr.ParseInstance(text); err != nil || got.Key != key {
			t.Fatalf("%s came back as %s, %v", text, got, err)
		}
		traversal, diags := hclsyntax.ParseTraversalAbs([]byte(text), "", hcl.InitialPos)
		if diags.HasErrors() || addr.StringKey(traversal[2].(hcl.TraverseIndex).Key.AsString()) != key {
			t.Fatalf("HCL reads %s differently: %v", text, diags)
		}
	})
}

func FuzzParseTarget(f *testing.F) {
	f.Add(`module.a["$${x}\u00a0"].data.b.c[10]`)
	f.Add(`provider["a/b"].c`)
	f.Fuzz(func(t *testing.T, text string) {
		if provider, err := addr.ParseProvider(text); err == nil {
			if again, err := addr.ParseProvider(provider.String()); err != nil || again != provider {
				t.Fatalf("%s came back as %s, %v", provider, again, err)
			}
		}
		target, err := addr.ParseTarget(text)
		if err != nil {
			return
		}
		if again, err := addr.ParseTarget(target.String()); err != nil || again != target {
			t.Fatalf("%s came back as %s, %v", target, again, err)
		}
		if instance, ok := target.Instance(); ok && !target.Matches(instance.Resource) {
			t.Fatalf("%s does not match itself", target)
		}
	})
}
