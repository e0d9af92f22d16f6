// Package values evaluates as much of a configuration as needs neither a state nor a provider:
// variables, locals, files, and what is made of those alone. Everything else is unknown.
//
// That is enough to tell the keys of most for_each, the value behind each key, and which files are read.
// The binary still makes every plan. A value here only decides what is planned, so when in doubt it is unknown.
//
// An Evaluator remembers what it has worked out, and is not safe for concurrent use.
package values

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty/function"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
)

// Inputs is what a configuration gets from outside.
type Inputs struct {
	config.Dirs
	// Working is where abspath starts. It differs from Root if that was entered through a symbolic link.
	Working string
	// Given holds the value that wins for each variable of the root module that has one.
	Given map[string]Given
}

// Evaluator evaluates one configuration.
type Evaluator struct {
	Inputs
	Graph *refgraph.Graph
	// Root is the one instance of the root module.
	Root *Instance

	functions map[string]function.Function
	// prepared holds the items whose functions are all in that table.
	prepared map[*config.Item]hcl.Expression
	disk     disk
}

// New returns an Evaluator. It evaluates nothing until it is asked.
func New(graph *refgraph.Graph, inputs Inputs) *Evaluator {
	e := &Evaluator{Inputs: inputs, Graph: graph, prepared: map[*config.Item]hcl.Expression{}, disk: newDisk()}
	e.Root = &Instance{Module: graph.Root, evaluator: e}
	e.functions = e.builtIns()
	return e
}
