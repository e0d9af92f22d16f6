// Package estate generates large, converged configurations with their states.
//
// An [Estate] is a shared network and many services, which all call one module. A [Flat]
// is many resources in the root module. For either, a sample with one service or resource
// is applied for real, and its state is copied with fresh ids, which takes seconds at any size.
package estate

import (
	"context"
	"encoding/json"
	"fmt"

	"kld/internal/kl/config"
	"kld/internal/testkit/lab"
)

// Shape describes the services of an estate.
type Shape struct {
	Name string

	// Regions is the number of module instances of each service. With none, the call has no for_each.
	Regions int
	// Each module instance is a chain of Layers resources, of Width instances each.
	Layers, Width int
	// Shared is the length of the network's chain, which every service depends on.
	Shared int
	// Padding is the size of the text that each instance holds, twice.
	Padding int

	// Keyed makes all services by one call, with for_each over a map in a variable file. It takes no Regions.
	Keyed bool
	// Cascading has each resource replaced along with the one that it reads, so that an edit of the network reaches everything.
	Cascading bool
}

// The shapes of estate.
var (
	Light = Shape{Name: "light", Layers: 10, Width: 5, Shared: 2, Padding: 120}
	Dense = Shape{Name: "dense", Layers: 20, Width: 1, Shared: 40, Padding: 2400}
	Wide  = Shape{Name: "wide", Regions: 3, Layers: 2, Width: 80, Shared: 1, Padding: 120}

	Keyed     = Shape{Name: "keyed", Layers: 10, Width: 5, Shared: 2, Padding: 120, Keyed: true}
	Cascading = Shape{Name: "cascading", Layers: 10, Width: 5, Shared: 2, Padding: 120, Cascading: true}
)

// Shapes are those that differ in what they ask of the server.
var Shapes = []Shape{Light, Dense, Wide}

// Of returns the estate with about so many instances.
func (s Shape) Of(instances int) Estate {
	return Estate{Shape: s, Services: max(1, instances/s.instancesPerService())}
}

func (s Shape) instancesPerService() int { return max(s.Regions, 1) * s.Layers * s.Width }

// Estate is a number of services of one shape.
type Estate struct {
	Shape
	Services int
}

// Instances returns the exact size of the estate.
func (e Estate) Instances() int { return e.Shared + e.Services*e.instancesPerService() }

// Service returns the name of a service. It is also that of its file and its module call, or its key.
func Service(number int) string { return fmt.Sprintf("svc%05d", number) }

// Install writes the configuration into a workspace that holds only its backend.
// It writes the list of modules itself, since `init` takes minutes for thousands of calls.
func (e Estate) Install(ctx context.Context, w *lab.Workspace) error {
	manifest := config.Manifest{Modules: []config.Installed{{Dir: "."}}}
	for _, call := range e.calls() {
		manifest.Modules = append(manifest.Modules, config.Installed{Key: call, Source: "./" + moduleDir, Dir: moduleDir})
	}
	text, err := json.Marshal(manifest)
	if err != nil {
		return err
	}

	return install(ctx, w, append(e.files(), File{Name: ".terraform/modules/modules.json", Text: string(text)}))
}

// State returns the state that applying the estate would give.
func (e Estate) State(ctx context.Context, l *lab.Lab, binary string) ([]byte, error) {
	sample, err := applySample(ctx, l, binary, Estate{Shape: e.Shape, Services: 1})
	if err != nil {
		return nil, err
	}
	return multiply(sample, e.Services)
}

// Layout is a configuration of any size, and the state that goes with it.
type Layout interface {
	// Install writes the configuration into a workspace that holds only its backend.
	Install(ctx context.Context, w *lab.Workspace) error
	// State returns the state that applying the configuration would give.
	State(ctx context.Context, l *lab.Lab, binary string) ([]byte, error)
}

// File is one file of a configuration, named relative to the root module. Layouts are
// installed with every revision at 1, so a file of a higher revision is an edit.
type File struct {
	Name, Text string
}

// Write puts the file into a workspace.
func (f File) Write(w *lab.Workspace) error { return w.Write(f.Name, f.Text) }

// install runs `init` first, while there is nothing but the backend for it to read.
func install(ctx context.Context, w *lab.Workspace, files []File) error {
	if _, err := w.IaC(ctx, "init"); err != nil {
		return err
	}

	for _, file := range files {
		if err := file.Write(w); err != nil {
			return err
		}
	}
	return nil
}
