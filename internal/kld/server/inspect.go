package server

import (
	"strconv"

	"kld/internal/api"
	"kld/internal/attrs"
	"kld/internal/kld/access"
	"kld/pkg/addr"
	"kld/pkg/closure"
	"kld/pkg/statefile"
)

// maxDependents is the most dependents that the description of an instance lists. It counts the rest.
const maxDependents = 200

func (r *request) seesValues() bool { return access.SeesValues(r.caller, r.state.Environment) }

// visible returns what the caller may see of some changes.
func (r *request) visible(changes []attrs.Change) []attrs.Change {
	if r.seesValues() {
		return changes
	}
	return attrs.NamesOnly(changes)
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

	objects, provider, err := s.store.ReadInstance(r.ctx, snapshot, address)
	if err != nil {
		return err
	}
	if len(objects) == 0 {
		return s.repairs.NotFound(r.ctx, address, snapshot)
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
	origins, err := s.store.Origins(r.ctx, snapshot.StateID, []addr.Symbol{block.Symbol()}, nil)
	if err != nil {
		return err
	}
	for _, origin := range origins {
		body.Files = append(body.Files, origin.File)
	}

	// Only the head has a graph.
	if at == "" {
		graph, err := s.graphs.Get(r.ctx, snapshot)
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
	// Block is the last block of the page before.
	Block string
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

	body, err := s.repairs.Diff(r.ctx, from, to, page.after.Block, page.limit)
	if err != nil {
		return err
	}

	if body.Next != "" {
		body.Next = cursorFor(diffCursor{To: strconv.FormatInt(to.Number, 10), Block: body.Next})
	}
	for i := range body.Changes {
		body.Changes[i].Attributes = r.visible(body.Changes[i].Attributes)
	}

	return reply(r, body)
}
