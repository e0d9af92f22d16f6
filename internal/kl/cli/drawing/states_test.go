package drawing

import (
	"strings"
	"testing"

	"kld/internal/testkit/must"
	"kld/pkg/model"
)

var links = []model.Link{
	{Reader: "p/app", Source: "p/db", Outputs: []string{`a"b`}},
	{Reader: "p/app", Source: "p/net"},
	{Reader: "p/db", Source: "p/net", Outputs: []string{"cidr", "id"}},
	{Reader: "q/x", Source: "q/y"},
	{Reader: "q/y", Source: "q/x"},
}

func TestAllStatesWithACycle(t *testing.T) {
	drawn := NearestStates(links, "", false, 100).Drawing()

	must.Equal(t, strings.Join(drawn.Tree(false), "\n"), `p/app
├── p/db (a"b)
│   └── p/net (cidr, id)
└── p/net
q/x
└── q/y
    └── q/x (see above)`)
	must.Hold(t, strings.Join(drawn.DOT(), "\n"), `"p/app" -> "p/db" [label="a\"b"];`, `"p/app" -> "p/net";`)
	must.Hold(t, strings.Join(drawn.Mermaid(), "\n"), `n0 -->|"a#quot;b"| n1`, "n0 --> n2")
}

func TestStatesAroundOne(t *testing.T) {
	must.Equal(t, NearestStates(links, "p/db", false, 100).States, []string{"p/db", "p/net"})
	must.Equal(t, NearestStates(links, "p/db", true, 100).Drawing().Tree(true), []string{"p/db", `└── p/app (a"b)`})
	must.Equal(t, NearestStates(links, "p/alone", true, 100).States, []string{"p/alone"})

	limited := NearestStates(links, "", false, 2)
	must.Equal(t, limited.Omitted, 3)
	must.Equal(t, limited.Drawing().Tree(false), []string{"p/app", `└── p/db (a"b)`})
}

func TestStatePath(t *testing.T) {
	must.Equal(t, StatePath(links, "p/net", "p/app"), []string{"p/app", "p/net"})
	must.Equal(t, StatePath(links, "p/net", "q/x"), []string{})
}
