package addr_test

import (
	"testing"

	"kld/internal/testkit/must"
	"kld/pkg/addr"
)

func TestKeysComeOffAndGoBackOn(t *testing.T) {
	for text, keyless := range map[string]string{
		`a.b`:                                  `a.b`,
		`data.a.b[3]`:                          `data.a.b`,
		`module.m["x.y"]`:                      `module.m`,
		`module.m["x"].module.n.a.b["module"]`: `module.m.module.n.a.b`,
		`module.m.module.n[0].a.b`:             `module.m.module.n.a.b`,
	} {
		target := must.Get(addr.ParseTarget(text))(t)

		must.Equal(t, target.Keyless().String(), keyless)
		if back := target.Keyless().WithKeys(target.Keys()); back != target {
			t.Errorf("%s came back as %s", target, back)
		}
	}
}
