package server

import (
	"fmt"
	"slices"
	"strings"

	"kld/internal/api"
	"kld/internal/attrs"
	"kld/internal/kld/history"
	"kld/pkg/model"
)

// reveal sends one value, masked or not, and audits that.
func (s *Server) reveal(r *request) error {
	query, err := readExactJSON[api.RevealRequest](r)
	if err != nil {
		return err
	}
	if query.Address.String() == "" || query.Path == "" {
		return badParam(`a value is named by an "address" and a "path"`)
	}

	snapshot, err := r.rowsAt(query.At)
	if err != nil {
		return err
	}
	body, err := s.currentJSON(r, snapshot, query.Address, r.holdObject)
	if err != nil {
		return err
	}

	comparer := r.comparerFor(int64(len(body)))

	var values []attrs.Change
	if name, isOutput := history.OutputName(query.Address); isOutput {
		values, err = comparer.Outputs(r.ctx, name, nil, body)
	} else {
		values, err = comparer.Objects(r.ctx, query.Address.Resource, nil, body)
	}
	if err != nil {
		return err
	}
	if attrs.IsCut(values) {
		return model.Errorf(model.TooLarge, "too_large", "%s has too many values to pick one; `kl state show` prints it whole", query.Address)
	}

	// A diff shows as one value what either of its sides marks, so the path may hold several here.
	values = slices.DeleteFunc(values, func(value attrs.Change) bool {
		rest, isBelow := strings.CutPrefix(value.Path, query.Path)
		return !isBelow || rest != "" && rest[0] != '.' && rest[0] != '['
	})
	if len(values) == 0 {
		return model.Errorf(model.NotFound, "value_not_found", "%s has no value at %.200q in version %d", query.Address, query.Path, snapshot.Number)
	}

	detail := fmt.Sprintf("%.200s of %s, version %d", query.Path, query.Address, snapshot.Number)
	if err := s.store.AuditReveal(r.ctx, r.caller.Actor, r.state, detail); err != nil {
		return err
	}
	return reply(r, api.Revealed{Version: snapshot.Number, Values: values})
}
