package server

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"kld/internal/api"
	"kld/pkg/addr"
	"kld/pkg/closure"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// directions are those that a request may give. None means dependencies.
var directions = []closure.Direction{"", closure.Dependencies, closure.Dependents, closure.Both}

// headGraph reads the head from the database first, so that a lost notification cannot make an answer stale.
func (s *Server) headGraph(r *request) (model.Snapshot, *closure.Graph, error) {
	head, err := r.rowsAt("")
	if err != nil {
		return head, nil, err
	}

	graph, err := s.graphs.Get(r.ctx, head)
	return head, graph, err
}

func readClosureRequest(r *request) (api.ClosureRequest, error) {
	query, err := readJSON[api.ClosureRequest](r)
	if err != nil {
		return query, err
	}

	switch {
	case !slices.Contains(directions, query.Direction):
		return query, badParam(`direction is "dependencies", "dependents" or "both"`)
	case query.Addresses == nil || slices.Contains(query.Addresses, addr.Target{}):
		return query, badParam(`"addresses" must be a list of resources, instances or modules`)
	case query.Depth < 0 || query.Limit < 0:
		return query, badParam("depth and limit cannot be negative")
	}

	return query, r.checkAddresses(len(query.Addresses) + len(query.Exclude) + len(query.Outputs))
}

// computeClosure answers a query on the head, and also returns that head.
func (s *Server) computeClosure(r *request, query api.ClosureRequest) (model.Snapshot, api.Closure, error) {
	head, graph, err := s.headGraph(r)
	if err != nil {
		return head, api.Closure{}, err
	}

	began := time.Now()
	result := graph.Closure(closure.Query{
		From:      query.Addresses,
		Direction: query.Direction,
		Exclude:   query.Exclude,
		Depth:     query.Depth,
	})
	s.metrics.Closures.Observe(time.Since(began).Seconds())

	// A member comes after the one that its Via points to, so cutting the list leaves no Via dangling.
	members := result.Members
	if query.Limit > 0 {
		members = members[:min(len(members), query.Limit)]
	}

	body := api.Closure{
		Version:   head.Number,
		Commit:    head.Commit,
		Resources: make([]addr.Resource, 0, len(members)),
		Missing:   orEmpty(result.Missing),
		Blocks:    make([]api.ClosureBlock, len(members)),
		Omitted:   len(result.Members) - len(members),
	}
	for i, member := range members {
		block := api.ClosureBlock{Address: member.Block, Why: api.Requested}
		if member.Via >= 0 {
			block.Via = members[member.Via].Block
			block.Why = api.Dependency
			if member.Dependent {
				block.Why = api.Dependent
			}
		}

		if !query.Brief {
			stored, _ := graph.Block(member.Block)
			block.Provider = stored.Provider
			block.Dependencies = stored.Dependencies
		}

		body.Blocks[i] = block
		body.Resources = append(body.Resources, member.Resources...)
	}
	slices.SortFunc(body.Resources, addr.Resource.Compare)

	return head, body, nil
}

func (s *Server) closure(r *request) error {
	query, err := readClosureRequest(r)
	if err != nil {
		return err
	}

	_, body, err := s.computeClosure(r, query)
	if err != nil {
		return err
	}
	return reply(r, body)
}

func (s *Server) slice(r *request) error {
	query, err := readClosureRequest(r)
	if err != nil {
		return err
	}

	// A slice that was cut short would make a wrong plan.
	query.Limit = 0

	head, found, err := s.computeClosure(r, query)
	if err != nil {
		return err
	}

	selection := slice.Selection{Outputs: query.Outputs, Blocks: make([]addr.Block, len(found.Blocks))}
	for i, block := range found.Blocks {
		selection.Blocks[i] = block.Address
	}

	file, err := s.readSlice(r, head, selection)
	if err != nil {
		return err
	}
	size := file.Size()

	// With a lineage of its own, a slice cannot be pushed over the whole state by mistake.
	file.Header = file.Header.With(slice.Lineage(head.Commit), head.Serial)

	// A slice that holds every instance is a read of the whole state, and is audited as one.
	if size.Instances == head.Instances && size.Instances > 0 {
		if err := s.auditRead(r, "version "+strconv.FormatInt(head.Number, 10)+", as a slice"); err != nil {
			return err
		}
	}
	s.metrics.Sliced(size, head.Size)

	body, err := marshalSlice(api.Slice{Closure: found, Slice: size, Trunk: head.Size}, file)
	if err != nil {
		return err
	}
	return r.send(body)
}

// readSlice first holds memory for the rows, and for their copy in the reply.
func (s *Server) readSlice(r *request, head model.Snapshot, selection slice.Selection) (*statefile.File, error) {
	// Measuring a slice costs a query, which a small state is not worth.
	if head.Bytes >= 8*smallRequest {
		size, err := s.store.PartBytes(r.ctx, head, selection.Blocks)
		if err != nil {
			return nil, err
		}
		if err := r.holdMemory(2 * size); err != nil {
			return nil, err
		}
	}

	return s.store.ReadPart(r.ctx, head, selection)
}

// marshalSlice returns the JSON of envelope, with file as its "state". The file is spliced
// in, since marshalling would parse the state again and change its escapes.
func marshalSlice(envelope api.Slice, file *statefile.File) ([]byte, error) {
	const roomForHeader = 1024

	fields, err := json.Marshal(envelope)
	if err != nil {
		return nil, err
	}

	body := bytes.NewBuffer(make([]byte, 0, int64(len(fields))+envelope.Slice.Bytes+roomForHeader))
	body.Write(bytes.TrimSuffix(fields, []byte("}")))
	body.WriteString(`,"state":`)
	if err := file.Write(body); err != nil {
		return nil, err
	}
	body.WriteString("}\n")

	return body.Bytes(), nil
}
