package drift

import (
	"fmt"
	"testing"

	"kld/internal/kl/engine"
	"kld/internal/kl/plan/seeds"
	"kld/internal/testkit/must"
	"kld/pkg/statefile"
)

func TestWhichDifferencesAreFindings(t *testing.T) {
	evaluator := evaluatorOf(t, `
resource "cloud_net" "a" {}
locals { unused = cloud_net.a.routes }
locals { used = cloud_net.a.address }
resource "cloud_host" "b" { address = local.used }`)

	change := func(address, action, before, after, more string) string {
		return fmt.Sprintf(`{"address":%q,"change":{"actions":[%s],"before":%s,"after":%s%s}}`, address, action, before, after, more)
	}
	update := func(before, after string) string { return change("cloud_net.a", `"update"`, before, after, "") }

	for _, c := range []struct {
		name, drift, planned string
		// vouched says that the record shows no edit. Otherwise there is no record.
		vouched bool
		want    string
	}{
		{name: "gone", drift: change("cloud_net.a", `"delete"`, `{}`, `null`, ""), want: "[{cloud_net.a delete []}]"},
		{name: "filled in by another resource", drift: update(`{"routes":[]}`, `{"routes":["r"]}`), want: "[]"},
		{name: "read", drift: update(`{"address":"1"}`, `{"address":"2"}`), want: "[{cloud_net.a update [address]}]"},
		{name: "null against empty", drift: update(`{"address":null}`, `{"address":""}`), want: "[]"},
		{
			name:    "undone, beside noise",
			drift:   update(`{"tags":{"a":"1"},"routes":[]}`, `{"tags":{"a":"2"},"routes":["r"]}`),
			planned: update(`{"tags":{"a":"2"}}`, `{"tags":{"a":"1"}}`),
			want:    "[{cloud_net.a update [tags.a]}]",
		},
		{
			name:    "undone in a sensitive map",
			drift:   change("cloud_net.a", `"update"`, `{"data":{}}`, `{"data":{"k":"2"}}`, `,"after_sensitive":{"data":true}`),
			planned: update(`{"data":{"k":"2"}}`, `{"data":{}}`),
			want:    "[{cloud_net.a update [data]}]",
		},
		{
			name:    "noise under an edit that replaces",
			drift:   update(`{"routes":[]}`, `{"routes":["r"]}`),
			planned: change("cloud_net.a", `"delete","create"`, `{"routes":["r"],"name":"1"}`, `{"name":"2"}`, `,"after_unknown":{"routes":true}`),
			want:    "[]",
		},
		{
			name:    "noise in what is being removed",
			drift:   update(`{"routes":[]}`, `{"routes":["r"]}`),
			planned: change("cloud_net.a", `"delete"`, `{"routes":["r"]}`, `null`, ""),
			want:    "[]",
		},
		{name: "perhaps an edit", planned: update(`{"size":1}`, `{"size":2}`), want: "[]"},
		{name: "no edit", planned: update(`{"size":1}`, `{"size":2}`), vouched: true, want: "[{cloud_net.a update [size]}]"},
		{
			name:    "only the cause, and not its reader",
			drift:   update(`{"address":"1"}`, `{"address":"2"}`),
			planned: change("cloud_host.b", `"update"`, `{"address":"1"}`, `{"address":"2"}`, ""),
			vouched: true,
			want:    "[{cloud_net.a update [address]}]",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			plan := must.Get(engine.ParsePlan(fmt.Appendf(nil, `{"resource_drift":[%s],"resource_changes":[%s]}`, c.drift, c.planned)))(t)
			given := evidence{values: evaluator, plan: plan, stored: &statefile.File{}, refreshed: &statefile.File{}}
			if c.vouched {
				given.record = &seeds.Record{}
			}

			must.Equal(t, fmt.Sprint(judge(given)), c.want)
		})
	}
}

func TestAnErrorSpoilsItsSubjectAndAllBelow(t *testing.T) {
	graph := evaluatorOf(t, `
provider "cloud" { alias = "far" }
resource "cloud_net" "far" { provider = cloud.far }
resource "cloud_host" "below" { net = cloud_net.far.id }
resource "cloud_net" "near" {}`).Graph

	spoilt := spoiltBy(graph, errorsIn(`
Error: Something without a subject

Warning: Deprecated

  with cloud_net.near,

Error: No valid credential sources found

  with provider["registry.opentofu.org/hashicorp/cloud"].far,
  on main.tf line 2, in provider "cloud":
`))

	resources := map[string]bool{}
	for node := range spoilt {
		if node.IsStoredResource() {
			resources[node.String()] = true
		}
	}
	must.Equal(t, resources, map[string]bool{"cloud_net.far": true, "cloud_host.below": true})
}
