package server

import (
	"slices"
	"strings"

	"kld/internal/api"
	"kld/internal/attrs"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// listOutputValues lists the root outputs value by value, so that a client can mask the secret ones.
// A caller who may not see values gets the names alone.
func (s *Server) listOutputValues(r *request) error {
	page, err := readPage(r, "")
	if err != nil {
		return err
	}
	head, err := r.rowsAt("")
	if err != nil {
		return err
	}

	all, err := s.store.OutputNames(r.ctx, head)
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(name string) bool { return name <= page.after })
	slices.Sort(all)
	names := all[:min(len(all), page.limit)]

	size, err := s.store.NamedOutputBytes(r.ctx, head, names)
	if err != nil {
		return err
	}
	if err := r.holdMemory(r.detail().Footprint(size)); err != nil {
		return err
	}
	part, err := s.store.ReadPart(r.ctx, head, slice.Selection{Outputs: names})
	if err != nil {
		return err
	}
	slices.SortFunc(part.Outputs, func(a, b statefile.Entry) int { return strings.Compare(a.Name, b.Name) })

	body := api.OutputValues{Version: head.Number, Outputs: []api.OutputValue{}}
	comparer := r.comparerFor(size)

	for _, output := range part.Outputs {
		values, err := comparer.Outputs(r.ctx, output.Name, nil, output.Body)
		if err != nil {
			return err
		}

		values = slices.DeleteFunc(values, func(value attrs.Change) bool { return value.Path == "(sensitive)" })
		body.Outputs = append(body.Outputs, api.OutputValue{Name: output.Name, Values: orEmpty(values)})
		if comparer.Full() {
			break
		}
	}

	if listed := len(body.Outputs); listed > 0 && listed < len(all) {
		body.Next = cursorFor(body.Outputs[listed-1].Name)
	}
	return reply(r, body)
}

// comparerFor returns a Comparer for a request that holds so many bytes of JSON.
func (r *request) comparerFor(size int64) *attrs.Comparer {
	return &attrs.Comparer{Detail: r.detail(), Hold: func(bytes int64) error { return r.holdMemory(size + bytes) }}
}
