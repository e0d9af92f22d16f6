package server

import (
	"cmp"
	"strconv"

	"kld/internal/api"
	"kld/internal/kld/neighbours"
	"kld/pkg/addr"
	"kld/pkg/model"
)

func (s *Server) neighbours(r *request) error {
	query, err := r.neighboursQuery()
	if err != nil {
		return err
	}

	head, graph, err := s.headGraph(r)
	if err != nil {
		return err
	}

	body, found := neighbours.Of(graph, query)
	if !found {
		return model.Errorf(model.NotFound, "address_not_found", "version %d of %s holds nothing at %.300s", head.Number, head.StateName, query.Address)
	}

	body.Version = head.Number
	return reply(r, body)
}

func (r *request) neighboursQuery() (query neighbours.Query, err error) {
	query.Address, err = addr.ParseTarget(r.gin.Query("address"))
	if err != nil {
		return query, model.Errorf(model.Invalid, "invalid_address", "%v", err)
	}

	query.Side = api.Why(r.gin.Query("side"))
	if query.Side != "" && query.Side != api.Dependency && query.Side != api.Dependent {
		return query, badParam("side is dependency or dependent")
	}

	within, err := addr.ParseModuleInstance(r.gin.Query("within"))
	if err != nil {
		return query, badParam("%v", err)
	}
	query.Within = within.Module()

	query.Skip, err = strconv.Atoi(cmp.Or(r.gin.Query("skip"), "0"))
	if err != nil || query.Skip < 0 {
		return query, badParam("skip is a number that a node of the graph gave")
	}
	return query, nil
}
