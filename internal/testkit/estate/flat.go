package estate

import (
	"context"
	"fmt"
	"strings"

	"kld/internal/testkit/lab"
)

// Flat is a root module with a hub, a leaf that reads the hub's id, and many other resource blocks.
type Flat struct {
	// Others is the number of blocks beside the hub and the leaf.
	Others int
	// ReadHub makes each of them read the hub's id too.
	ReadHub bool
}

// The addresses of a flat layout's two named resources.
const (
	Hub  = "terraform_data.hub"
	Leaf = "terraform_data.leaf"
)

const blocksPerFile = 100

// FlatOfBytes returns the layout whose other blocks read nothing, and take about so many bytes of HCL.
func FlatOfBytes(size int) Flat {
	return Flat{Others: max(1, size/len(Flat{}.other(0)))}
}

// Instances returns the exact size of the layout.
func (f Flat) Instances() int { return f.Others + 2 }

// EditHub returns the hub's file. Another revision changes a tag in place, and so keeps the id.
func EditHub(revision int) File {
	text := fmt.Sprintf("resource \"terraform_data\" \"hub\" {\n  input = { tags = { revision = %d } }\n}\n", revision)
	return File{Name: "hub.tf", Text: text}
}

// EditLeaf returns the leaf's file. Another revision updates it in place.
func EditLeaf(revision int) File {
	text := fmt.Sprintf("resource \"terraform_data\" \"leaf\" {\n  input = { parent = %s.id, revision = %d }\n}\n", Hub, revision)
	return File{Name: "leaf.tf", Text: text}
}

var otherText = padding(72)

func (f Flat) other(number int) string {
	parent := `"none"`
	if f.ReadHub {
		parent = Hub + ".id"
	}

	return fmt.Sprintf(`resource "terraform_data" %[1]q {
  input = {
    name   = "%[1]s-${path.module}"
    parent = %[2]s
    tags   = { team = "a", ports = ["http", 80, 443] }
    text   = %[3]q
  }
}
`, Service(number), parent, otherText)
}

// Install writes the configuration into a workspace that holds only its backend.
func (f Flat) Install(ctx context.Context, w *lab.Workspace) error {
	files := []File{EditHub(1), EditLeaf(1)}

	for first := 0; first < f.Others; first += blocksPerFile {
		var text strings.Builder
		for number := first; number < min(first+blocksPerFile, f.Others); number++ {
			text.WriteString(f.other(number))
		}
		files = append(files, File{Name: Service(first) + ".tf", Text: text.String()})
	}
	return install(ctx, w, files)
}

// State returns the state that applying the layout would give. It needs at least one other block.
func (f Flat) State(ctx context.Context, l *lab.Lab, binary string) ([]byte, error) {
	sample, err := applySample(ctx, l, binary, Flat{Others: 1, ReadHub: f.ReadHub})
	if err != nil {
		return nil, err
	}
	return multiply(sample, f.Others)
}
