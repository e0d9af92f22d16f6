package server

import (
	"context"
	"strconv"

	"kld/internal/api"
	"kld/internal/attrs"
	"kld/internal/kld/access"
	"kld/internal/kld/repair"
	"kld/pkg/addr"
	"kld/pkg/closure"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

// maxDependents is the most dependents that the description of an instance lists. It counts the rest.
const maxDependents = 200

func (r *request) seesValues() bool { return access.SeesValues(r.caller, r.state.Environment) }

// detail says how much the caller may see of a change.
func (r *request) detail() attrs.Detail {
	if r.seesValues() {
		return attrs.Values
	}
	return attrs.Names
}

// repairer returns the service for repairs, which takes its memory from this request's share.
func (r *request) repairer() repair.Service { return r.server.repairs.Within(r.holdMemory) }

// holdObject holds memory for an object, its parts and its copies in a reply.
func (r *request) holdObject(bytes int64) error {
	const copies = 6
	return r.holdMemory(copies * bytes)
}

// readInstance returns the objects of an instance, of which there is at least one. hold is told their size first.
func (s *Server) readInstance(r *request, version model.Snapshot, address addr.Instance, hold func(bytes int64) error) (objects []statefile.Object, provider string, err error) {
	bytes, err := s.store.InstanceBytes(r.ctx, version, []addr.Instance{address})
	if err != nil {
		return nil, "", err
	}
	if err := hold(bytes); err != nil {
		return nil, "", err
	}

	objects, provider, err = s.store.ReadInstance(r.ctx, version, address)
	if err == nil && len(objects) == 0 {
		err = r.repairer().NotFound(r.ctx, address, version)
	}
	return objects, provider, err
}

func (s *Server) getResource(r *request) error {
	address, err := r.address()
	if err != nil {
		return err
	}

	at := r.gin.Query("at")
	snapshot, err := r.rowsAt(at)
	if err != nil {
		return err
	}

	objects, provider, err := s.readInstance(r, snapshot, address, r.holdObject)
	if err != nil {
		return err
	}

	resource := statefile.Resource{Addr: address.Resource, Objects: objects}
	body := api.Resource{
		Version:      snapshot.Number,
		Address:      address,
		Provider:     provider,
		Dependencies: orEmpty(resource.Dependencies()),
		Dependents:   []addr.Block{},
	}

	for _, object := range objects {
		if !r.seesValues() {
			object.Body = attrs.Bookkeeping(object.Body)
		}
		if object.Deposed == "" {
			body.Instance = object.Body
		} else {
			body.Deposed = append(body.Deposed, object.Body)
		}
	}

	block := address.Resource.Block()
	origins, err := measured(r, func(ctx context.Context) ([]model.Origin, error) {
		return s.store.Origins(ctx, snapshot.StateID, []addr.Symbol{block.Symbol()}, nil)
	})
	if err != nil {
		return err
	}
	for _, origin := range origins {
		body.Files = append(body.Files, origin.File)
	}

	// Only the head has a graph.
	if at == "" {
		graph, err := s.graphOf(r, snapshot)
		if err != nil {
			return err
		}
		body.Dependents, body.MoreDependents = directDependents(graph, block)
	}

	return reply(r, body)
}

// directDependents lists up to maxDependents blocks that depend on a block of the graph, and counts the others.
func directDependents(graph *closure.Graph, block addr.Block) (listed []addr.Block, more int) {
	result := graph.Closure(closure.Query{From: []addr.Target{block.Target()}, Direction: closure.Dependents, Depth: 1})

	// The first member is the block itself.
	dependents := result.Members[1:]

	listed = make([]addr.Block, min(len(dependents), maxDependents))
	for i := range listed {
		listed[i] = dependents[i].Block
	}
	return listed, len(dependents) - len(listed)
}

// diffCursor pins the later version, so that the pages of a diff against the head fit together while others write.
type diffCursor struct {
	To string
	repair.DiffPosition
}

func (s *Server) diff(r *request) error {
	if r.gin.Query("from") == "" {
		return badParam("from must be a version or a time")
	}
	from, err := r.rowsAt(r.gin.Query("from"))
	if err != nil {
		return err
	}

	page, err := readPage(r, diffCursor{To: r.gin.Query("to")})
	if err != nil {
		return err
	}
	to, err := r.rowsAt(page.after.To)
	if err != nil {
		return err
	}

	query := repair.DiffQuery{From: from, To: to, After: page.after.DiffPosition, Blocks: page.limit, Detail: r.detail()}
	body, next, err := r.repairer().Diff(r.ctx, query)
	if err != nil {
		return err
	}

	if next != nil {
		body.Next = cursorFor(diffCursor{To: strconv.FormatInt(to.Number, 10), DiffPosition: *next})
	}
	return reply(r, body)
}
