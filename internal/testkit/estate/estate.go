// Package estate generates large, converged configurations with their states.
//
// An estate is a shared network and many services, each one file that calls one
// module. One service is applied for real, and its state is copied with fresh ids.
package estate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"kld/internal/kl/config"
	"kld/internal/testkit/lab"
	"kld/pkg/statefile"
)

// Shape describes the services of an estate.
type Shape struct {
	Name string
	// Each service has Regions module instances (none means no for_each) of Layers chained resources with Width instances.
	Regions, Layers, Width int
	// Shared is the length of the chain that every service depends on.
	Shared int
	// Padding is the size of the text that each instance holds, twice.
	Padding int
}

// Shapes are the kinds of estate that the benchmark knows.
var Shapes = []Shape{
	{Name: "light", Layers: 10, Width: 5, Shared: 2, Padding: 120},
	{Name: "dense", Layers: 20, Width: 1, Shared: 40, Padding: 2400},
	{Name: "wide", Regions: 3, Layers: 2, Width: 80, Shared: 1, Padding: 120},
}

// Estate is a number of services of one shape.
type Estate struct {
	Shape
	Services int
}

// Of returns the estate with about so many instances.
func (s Shape) Of(instances int) Estate {
	return Estate{s, max(1, instances/(max(s.Regions, 1)*s.Layers*s.Width))}
}

// Service returns the name of a service, which is also that of its file and its module call.
func Service(number int) string { return fmt.Sprintf("svc%05d", number) }

// ServiceFile returns the text of a service. Another revision updates its last layer in place.
func (e Estate) ServiceFile(number, revision int) string {
	var forEach string
	if e.Regions > 0 {
		forEach = fmt.Sprintf("  for_each = toset([for i in range(%d) : \"region-${i}\"])\n", e.Regions)
	}
	return fmt.Sprintf("module %q {\n  source   = \"./modules/service\"\n%s  name     = %[1]q\n  network  = terraform_data.net%[3]d.id\n  revision = %d\n}\n",
		Service(number), forEach, e.Shared-1, revision)
}

// padding is a policy as real ones are: a small vocabulary, in a seeded order.
func (e Estate) padding() string {
	random, words := rand.New(rand.NewPCG(1, 1)), strings.Fields("allow deny read write list bucket queue role key arn account region log stream table index")
	var text strings.Builder
	for text.Len() < e.Padding {
		text.WriteString(words[random.IntN(len(words))] + " ")
	}
	return text.String()[:e.Padding]
}

func (e Estate) files() map[string]string {
	network := `resource "terraform_data" "net0" { input = "10.0.0.0/8" }` + "\n"
	for i := 1; i < e.Shared; i++ {
		network += fmt.Sprintf("resource \"terraform_data\" \"net%d\" { input = terraform_data.net%d.id }\n", i, i-1)
	}
	module := "variable \"name\" {}\nvariable \"network\" {}\nvariable \"revision\" {}\n"
	for i := range e.Layers {
		parent, revision := fmt.Sprintf("terraform_data.r%d[count.index].id", i-1), "1"
		if i == 0 {
			parent = "var.network"
		}
		if i == e.Layers-1 {
			revision = "var.revision"
		}
		module += fmt.Sprintf(`
resource "terraform_data" "r%d" {
  count = %d
  input = {
    name     = "${var.name}-r%[1]d-${count.index}"
    parent   = %[3]s
    revision = %s
    policy   = %q
  }
}
`, i, e.Width, parent, revision, e.padding())
	}
	files := map[string]string{"network.tf": network, "modules/service/main.tf": module}
	for number := range e.Services {
		files[Service(number)+".tf"] = e.ServiceFile(number, 1)
	}
	return files
}

// Install writes the configuration into a workspace that holds only its backend.
// It writes the list of modules itself, since `init` takes minutes for thousands of calls.
func (e Estate) Install(ctx context.Context, w *lab.Workspace) error {
	if _, err := w.IaC(ctx, "init"); err != nil {
		return err
	}
	manifest := config.Manifest{Modules: []config.Installed{{Dir: "."}}}
	for number := range e.Services {
		manifest.Modules = append(manifest.Modules, config.Installed{Key: Service(number), Source: "./modules/service", Dir: "modules/service"})
	}
	text, err := json.Marshal(manifest)
	files := e.files()
	files[".terraform/modules/modules.json"] = string(text)
	for name, content := range files {
		err = cmp.Or(err, w.Write(name, content))
	}
	return err
}

var uuidText = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// State returns the state that applying the estate would give.
func (e Estate) State(ctx context.Context, l *lab.Lab, binary string) ([]byte, error) {
	sample, err := Estate{e.Shape, 1}.apply(ctx, l, binary)
	if err != nil {
		return nil, err
	}
	var (
		out    bytes.Buffer
		random = rand.New(rand.NewPCG(2, 2))
		inRoot = func(r statefile.Resource) bool { return r.Addr.Block().Module().IsRoot() }
		copies = map[string]int{} // each id of the sample service, numbered
	)
	for _, resource := range slices.DeleteFunc(slices.Clone(sample.Resources), inRoot) {
		for _, object := range resource.Objects {
			copies[object.Facts().ID] = len(copies)
		}
	}
	out.Grow(int(sample.Size().Bytes) * min(e.Services, 1+(1<<30)/int(sample.Size().Bytes)))
	w, ids := statefile.NewWriter(&out, sample.Header, nil, nil), make([]string, len(copies))
	places := map[*byte][][]int{}
	for number := range e.Services {
		for i := range ids {
			ids[i] = fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", random.Uint32(), random.IntN(1<<16), random.IntN(1<<16), random.IntN(1<<16), random.Int64N(1<<48))
		}
		// Names and ids keep their lengths, so each copy has them where the sample does.
		rename := func(text []byte) []byte {
			if places[&text[0]] == nil {
				places[&text[0]] = append([][]int{}, uuidText.FindAllIndex(text, -1)...)
			}
			renamed := bytes.ReplaceAll(text, []byte(Service(0)), []byte(Service(number)))
			for _, at := range places[&text[0]] {
				if i, own := copies[string(text[at[0]:at[1]])]; own {
					copy(renamed[at[0]:], ids[i])
				}
			}
			return renamed
		}
		for _, resource := range sample.Resources {
			if number > 0 && inRoot(resource) {
				continue
			}
			w.StartResource(rename(resource.Header))
			for _, object := range resource.Objects {
				err = cmp.Or(err, w.WriteObject(rename(object.Body)))
			}
		}
	}
	err = cmp.Or(err, w.Close())
	return out.Bytes(), err
}

func (e Estate) apply(ctx context.Context, l *lab.Lab, binary string) (*statefile.File, error) {
	w, err := l.NewWorkspace("", binary)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(os.Remove(filepath.Join(w.Dir, "backend.tf")), e.Install(ctx, w)); err != nil {
		return nil, err
	}
	if _, err := w.IaC(ctx, "apply", "-auto-approve"); err != nil {
		return nil, err
	}
	return statefile.ReadFile(filepath.Join(w.Dir, "terraform.tfstate"))
}
