package server

import (
	"context"
	"slices"

	"kld/internal/api"
	"kld/internal/kld/survey"
	"kld/pkg/addr"
	"kld/pkg/store"
)

// presence tells which of some addresses the state holds anything at or below.
func (s *Server) presence(r *request) error {
	query, err := readPresenceRequest(r)
	if err != nil {
		return err
	}

	head, graph, err := s.headGraph(r)
	if err != nil {
		return err
	}
	finder := survey.NewFinder(graph)

	// The graph knows resources. Only the keys of their instances take the database.
	var searches []store.KeySearch
	for _, address := range query.Addresses {
		if key := instanceKey(address); key.Kind() != addr.NoKey {
			searches = append(searches, store.KeySearch{Resources: finder.Resources(address), Key: key})
		}
	}
	keysFound, err := measured(r, func(ctx context.Context) ([]bool, error) { return s.store.FindKeys(ctx, head, searches) })
	if err != nil {
		return err
	}

	body := api.Presence{Addresses: []addr.Target{}, ModuleInstances: []addr.Target{}}
	for _, address := range query.Addresses {
		if err := r.ctx.Err(); err != nil {
			return err
		}

		var held bool
		if instanceKey(address).Kind() == addr.NoKey {
			held = finder.Holds(address)
		} else {
			held = keysFound[0]
			keysFound = keysFound[1:]
		}

		if held {
			body.Addresses = append(body.Addresses, address)
		}
	}

	for _, module := range query.ModuleInstances {
		if err := r.ctx.Err(); err != nil {
			return err
		}

		if finder.HoldsExactly(module) {
			body.ModuleInstances = append(body.ModuleInstances, module)
		}
	}

	return reply(r, body)
}

// instanceKey returns the key at the end of an instance's address, and no key for a module or a resource.
func instanceKey(address addr.Target) addr.Key {
	instance, _ := address.Instance()
	return instance.Key
}

func readPresenceRequest(r *request) (api.PresenceRequest, error) {
	query, err := readJSON[api.PresenceRequest](r)
	if err != nil {
		return query, err
	}

	if slices.Contains(query.Addresses, addr.Target{}) {
		return query, badParam(`"addresses" must be a list of resources, instances or modules`)
	}
	for _, module := range query.ModuleInstances {
		if _, isResource := module.Block(); isResource || module.Module().IsRoot() {
			return query, badParam(`"module_instances" must be a list of modules, and %.200q is not one`, module)
		}
	}

	return query, r.checkAddresses(len(query.Addresses) + len(query.ModuleInstances))
}
