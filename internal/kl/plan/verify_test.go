package plan

import (
	"testing"

	tfjson "github.com/hashicorp/terraform-json"

	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/engine"
	"kld/internal/kl/plan/scope"
	"kld/internal/testkit/configtest"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
)

func TestSiblings(t *testing.T) {
	for _, c := range []struct {
		target, instance string
		want             bool
	}{
		{target: `t.a["x"]`, instance: `t.a["x"]`},
		{target: `t.a["x"]`, instance: `t.a["y"]`, want: true},
		{target: `t.a[0]`, instance: `t.a[1]`, want: true},
		{target: `t.a[0]`, instance: `t.a["0"]`, want: true},
		{target: `t.a["x"]`, instance: `t.a`, want: true},
		{target: `t.a["x"]`, instance: `t.b["y"]`},
		{target: `t.a["x"]`, instance: `module.m["y"].t.a["y"]`},

		{target: `module.m["x"]`, instance: `module.m["x"].t.a["y"]`},
		{target: `module.m["x"]`, instance: `module.m["y"].module.n.t.a`, want: true},
		{target: `module.m["x"]`, instance: `module.mm["y"].t.a`},
		{target: `module.m["x"]`, instance: `t.a`},

		{target: `module.m["x"].t.a`, instance: `module.m["y"].t.b`, want: true},
		{target: `module.m["x"].t.a["k"]`, instance: `module.m["x"].t.b["l"]`},
		{target: `module.m.t.a["k"]`, instance: `module.m["y"].t.a["k"]`},
		{target: `module.m.t.a["k"]`, instance: `module.m["y"].t.a["l"]`, want: true},
		{target: `module.m["x"].module.n["k"]`, instance: `module.m["x"].t.a["l"]`},
		{target: `module.m["x"].module.n["k"]`, instance: `module.m["y"].t.a`, want: true},
	} {
		if isSibling(must.Get(addr.ParseTarget(c.target))(t), must.Get(addr.ParseInstance(c.instance))(t)) != c.want {
			t.Errorf("%s is a sibling of %s: %t", c.instance, c.target, !c.want)
		}
	}
}

func TestAChangeThatTheCutMustHaveCausedIsADefect(t *testing.T) {
	loaded := configtest.Files{"main.tf": `resource "t" "needed" {}
resource "t" "apart" {}
resource "t" "a" { for_each = { x = t.needed.id, y = 1 } }`}.Load(t)

	place := refgraph.Place{Node: loaded.Node(t, "t.a"), Keys: refgraph.Keys{}.With(0, "x")}
	seeds := []scope.Seed{{Place: place, Role: scope.Selected, Cause: &scope.Cause{Subject: place}}}
	planned := scope.CloseForDestroy(scope.Basis{Graph: loaded.Graph, KnowsKeys: loaded.Values.KnowsKeys}, seeds, scope.Findings{})

	for _, c := range []struct {
		address, reason string
		destroy         bool
		want            string
	}{
		{address: `t.a["x"]`, destroy: true},
		{address: `t.a["y"]`, want: "is planned although its state was not fetched"},
		{address: `t.apart`, want: "is planned although its state was not fetched"},
		{address: `t.needed`, reason: "delete_because_no_resource_config", want: "lost its configuration"},
		{address: `t.needed`, destroy: true, want: "would be destroyed although it does not depend on the selection"},
	} {
		change := engine.Change{Address: must.Get(addr.ParseInstance(c.address))(t), Reason: c.reason}
		change.Change.Actions = tfjson.Actions{tfjson.ActionDelete}

		work := &job{Options: Options{Destroy: c.destroy}, analysis: &Analysis{Graph: loaded.Graph}}
		must.Equal(t, work.problemWith(change, planned), c.want)
	}
}
