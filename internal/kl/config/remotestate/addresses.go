// Package remotestate tells which other states a configuration reads through terraform_remote_state, and which of their outputs.
package remotestate

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/config/values"
	"kld/pkg/addr"
)

// Is reports whether a block is a terraform_remote_state.
func Is(block addr.Block) bool {
	mode, dataType, _ := block.Parts()
	return mode == addr.Data && dataType == "terraform_remote_state"
}

// nodesOf returns the nodes of a module that declare a remote state: data sources, and checks that hold one.
func nodesOf(module *refgraph.Module) []*refgraph.Node {
	var found []*refgraph.Node
	for _, node := range module.Nodes {
		if slices.ContainsFunc(node.Decl.Blocks, Is) {
			found = append(found, node)
		}
	}
	return found
}

// Request is what one instance of a remote state asks of the HTTP backend.
type Request struct {
	// Address may hold credentials.
	Address string
	// HasPassword and HasHeaders say whether its config has those settings, whatever their values.
	HasPassword bool
	HasHeaders  bool
	// MaySkipVerify is set unless the server's certificate is certain to be checked.
	MaySkipVerify bool
}

// Requests lists the instances that use the HTTP backend. It reports false if kl cannot tell the backend or the address of one.
func Requests(evaluator *values.Evaluator) (requests []Request, known bool) {
	for _, module := range evaluator.Graph.Modules {
		for _, node := range nodesOf(module) {
			// The arguments of a check's data source lie in a nested block, which kl does not evaluate.
			if !node.Is(config.Resource) {
				return nil, false
			}

			for _, instance := range evaluator.InstancesOf(module) {
				ofInstance, known := requestsOf(node, instance)
				if !known {
					return nil, false
				}
				requests = append(requests, ofInstance...)
			}
		}
	}
	return requests, true
}

func requestsOf(node *refgraph.Node, instance *values.Instance) (requests []Request, known bool) {
	backendItem := node.Decl.Item("backend")
	if backendItem == nil {
		return nil, false
	}

	for _, where := range instance.ContextsOf(node, backendItem) {
		backend, known := values.String(where.Evaluate(backendItem))
		if !known {
			return nil, false
		}
		if backend != "http" {
			continue
		}

		settings := where.Evaluate(node.Decl.Item("config"))
		address, known := values.StringIn(settings, "address")
		if !known {
			return nil, false
		}

		has := func(name string) bool {
			_, diagnostics := hcl.GetAttr(settings, name, nil)
			return !diagnostics.HasErrors()
		}
		skipsVerify, _ := values.StringIn(settings, "skip_cert_verification")

		requests = append(requests, Request{
			Address:       address,
			HasPassword:   has("password"),
			HasHeaders:    has("headers"),
			MaySkipVerify: has("skip_cert_verification") && skipsVerify != "false",
		})
	}
	return requests, true
}
