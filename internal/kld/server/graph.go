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
)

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
	switch {
	case err != nil:
		return query, err
	case !slices.Contains([]closure.Direction{"", closure.Dependencies, closure.Dependents, closure.Both}, query.Direction):
		return query, badParam(`direction is "dependencies", "dependents" or "both"`)
	case query.Addresses == nil || slices.Contains(query.Addresses, addr.Target{}):
		return query, badParam(`"addresses" must be a list of resources, instances or modules`)
	case query.Depth < 0 || query.Limit < 0:
		return query, badParam("depth and limit cannot be negative")
	}
	return query, r.checkAddresses(len(query.Addresses) + len(query.Exclude) + len(query.Outputs))
}

func (s *Server) computeClosure(r *request, query api.ClosureRequest) (model.Snapshot, api.Closure, error) {
	head, graph, err := s.headGraph(r)
	if err != nil {
		return head, api.Closure{}, err
	}
	began := time.Now()
	result := graph.Closure(closure.Query{From: query.Addresses, Direction: query.Direction, Exclude: query.Exclude, Depth: query.Depth})
	s.metrics.Closures.Observe(time.Since(began).Seconds())
	members := result.Members
	if query.Limit > 0 {
		members = members[:min(len(members), query.Limit)]
	}
	body := api.Closure{Version: head.Number, Commit: head.Commit, Missing: append([]addr.Target{}, result.Missing...),
		Resources: make([]addr.Resource, 0, len(members)), Blocks: make([]api.ClosureBlock, len(members)), Omitted: len(result.Members) - len(members)}
	for i, member := range members {
		body.Resources = append(body.Resources, member.Resources...)
		block := api.ClosureBlock{Address: member.Block, Why: api.Requested}
		if member.Via >= 0 {
			if block.Why, block.Via = api.Dependency, members[member.Via].Block; member.Dependent {
				block.Why = api.Dependent
			}
		}
		if !query.Brief {
			stored, _ := graph.Block(member.Block)
			block.Provider, block.Dependencies = stored.Provider, stored.Dependencies
		}
		body.Blocks[i] = block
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
	return reply(r, body, err)
}

func (s *Server) slice(r *request) error {
	query, err := readClosureRequest(r)
	if err != nil {
		return err
	}
	query.Limit = 0
	head, found, err := s.computeClosure(r, query)
	if err != nil {
		return err
	}
	selection := slice.Selection{Outputs: query.Outputs, Blocks: make([]addr.Block, len(found.Blocks))}
	for i, block := range found.Blocks {
		selection.Blocks[i] = block.Address
	}
	if err := s.holdMemoryFor(r, head, selection); err != nil {
		return err
	}
	file, err := s.store.ReadPart(r.ctx, head, selection)
	if err != nil {
		return err
	}
	size := file.Size()
	file.Header = file.Header.With(slice.Lineage(head.Commit), head.Serial)
	if size.Instances == head.Instances && size.Instances > 0 {
		if err := s.auditRead(r, "version "+strconv.FormatInt(head.Number, 10)+", as a slice"); err != nil {
			return err
		}
	}
	s.metrics.Sliced(size, head.Size)
	// Spliced in, since marshalling would parse the state again and change its escapes.
	envelope, err := json.Marshal(api.Slice{Closure: found, Slice: size, Trunk: head.Size})
	if err != nil {
		return err
	}
	body := bytes.NewBuffer(make([]byte, 0, int64(len(envelope))+size.Bytes+1024))
	body.Write(envelope[:len(envelope)-1])
	body.WriteString(`,"state":`)
	if err := file.Write(body); err != nil {
		return err
	}
	body.WriteString("}\n")
	return r.send(body.Bytes())
}

// holdMemoryFor pays for the rows of a slice and for their copy in the reply.
func (s *Server) holdMemoryFor(r *request, state model.Snapshot, selection slice.Selection) error {
	if state.Bytes < 8*smallRequest {
		return nil
	}
	size, err := s.store.PartBytes(r.ctx, state, selection.Blocks)
	if err != nil {
		return err
	}
	return r.holdMemory(2 * size)
}
