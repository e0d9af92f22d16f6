package capacity

import (
	"cmp"
	"strings"
	"testing"

	"kld/internal/kl/engine"
	"kld/internal/testkit/must"
	"kld/pkg/statefile"
)

func TestWhenAUsageWarnsAndRefuses(t *testing.T) {
	for _, c := range []struct {
		bytes, growth, limit int64
		warns, refuses       bool
	}{
		{bytes: 700, growth: 99, limit: 1000},
		{bytes: 700, growth: 100, limit: 1000, warns: true},
		{bytes: 700, growth: 300, limit: 1000, warns: true},
		{bytes: 700, growth: 301, limit: 1000, warns: true, refuses: true},
		{bytes: 2000, growth: 1, limit: 1000, warns: true, refuses: true},
		{bytes: 2000, growth: 0, limit: 1000, warns: true},
		{bytes: 2000, growth: -1, limit: 1000, warns: true},
		{bytes: 2000, growth: -1500, limit: 1000},
		{bytes: 2000, growth: 1},
	} {
		usage := Usage{bytes: c.bytes, limit: c.limit}
		if warns, refuses := len(usage.Warnings(c.growth)) > 0, usage.Admit(c.growth) != nil; warns != c.warns || refuses != c.refuses {
			t.Errorf("%+v: warns is %t, and refuses %t", c, warns, refuses)
		}
	}
}

func TestWhichChangesGrowAState(t *testing.T) {
	long := `"` + strings.Repeat("x", 500) + `"`

	for change, sign := range map[string]int{
		`"actions":["create"],"after":{}`:                                                         1,
		`"actions":["delete"],"before":{},"after":null`:                                           -1,
		`"actions":["forget"],"before":{}`:                                                        -1,
		`"actions":["no-op"],"before":{},"after":{},"importing":{}`:                               1,
		`"actions":["update"],"before":{"a":"1"},"after":{"a":"2"}`:                               0,
		`"actions":["update"],"before":{"a":"1"},"after":{"a":LONG}`:                              1,
		`"actions":["update"],"before":{"a":LONG},"after":{"a":"1"}`:                              -1,
		`"actions":["update"],"before":{"a":null},"after":{},"after_unknown":{"a":true}`:          1,
		`"actions":["delete","create"],"before":{"a":LONG},"after":{},"after_unknown":{"a":true}`: 0,
	} {
		text := `{"resource_changes":[{"address":"a.b","change":{` + strings.ReplaceAll(change, "LONG", long) + `}}]}`
		plan := must.Get(engine.ParsePlan([]byte(text)))(t)

		for _, product := range []engine.Product{engine.OpenTofu, engine.Terraform} {
			if growth := Growth(plan, product); cmp.Compare(growth, 0) != sign {
				t.Errorf("%s grows the state of %s by %d", change, product, growth)
			}
		}
	}
}

func TestANewResultOfADataSourceCounts(t *testing.T) {
	holding := func(mode, value string) *statefile.File {
		text := `{"version":4,"resources":[{"mode":"` + mode + `","type":"a","name":"b","instances":[{"attributes":{"v":"` + value + `"}}]}]}`
		return must.Get(statefile.Read(strings.NewReader(text), statefile.Limits{}))(t)
	}

	must.Equal(t, GrowthOfData(holding("data", "1"), holding("data", "1234"), engine.OpenTofu), 3)
	must.Equal(t, GrowthOfData(holding("managed", "1"), holding("managed", "1234"), engine.OpenTofu), 0)
}
