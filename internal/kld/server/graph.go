package server

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"time"

	"kld/internal/api"
	"kld/internal/kld/admission"
	"kld/pkg/addr"
	"kld/pkg/closure"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

// directions are those that a request may give. None means dependencies.
var directions = []closure.Direction{"", closure.Dependencies, closure.Dependents, closure.Both}

// headGraph reads the head from the database first, so that a lost notification cannot make an answer stale.
func (s *Server) headGraph(r *request) (model.Snapshot, *closure.Graph, error) {
	head, err := r.rowsAt("")
	if err != nil {
		return head, nil, err
	}

	graph, err := s.graphOf(r, head)
	return head, graph, err
}

// graphOf returns the graph of a head. Loading a large one is long work.
func (s *Server) graphOf(r *request, head model.Snapshot) (*closure.Graph, error) {
	if head.Bytes > admission.Small && !s.graphs.Has(r.state) {
		if err := r.holdBulk(keptOfEachRow * head.Instances); err != nil {
			return nil, err
		}
	}

	// A load fills the cache for all, and so goes on if the client leaves. The request keeps its place
	// meanwhile, or clients that come and go could start any number of loads.
	return s.graphs.Get(context.WithoutCancel(r.ctx), head)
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

	if err := checkKeys(query.Keys); err != nil {
		return query, err
	}

	return query, r.checkAddresses(len(query.Addresses) + len(query.Exclude) + len(query.Outputs))
}

// foundClosure is the answer to a query, with the head that it is about and the rows that it holds there.
type foundClosure struct {
	body api.Closure
	head model.Snapshot
	held store.Held
	// memory is what body takes.
	memory int64
}

func (s *Server) computeClosure(r *request, query api.ClosureRequest) (foundClosure, error) {
	head, graph, err := s.headGraph(r)
	if err != nil {
		return foundClosure{}, err
	}

	walk := closure.Query{
		From:      query.Addresses,
		Direction: query.Direction,
		Exclude:   query.Exclude,
		Depth:     query.Depth,
	}
	result, err := s.walk(r, graph, walk)
	if err != nil {
		return foundClosure{}, err
	}

	memory := closureMemory(graph, firstMembers(result, query.Limit), query.Brief)
	if memory > admission.Small {
		if err := r.holdMemory(memory); err != nil {
			return foundClosure{}, err
		}
		// Walking again is cheap, and lets the first result be collected during the wait.
		result, err = walkToEnd(r.ctx, graph, walk)
		if err != nil {
			return foundClosure{}, err
		}
	}
	members := firstMembers(result, query.Limit)

	body := api.Closure{
		Version:   head.Number,
		Commit:    head.Commit,
		Resources: make([]addr.Resource, 0, len(members)),
		Missing:   orEmpty(result.Missing),
		Blocks:    make([]api.ClosureBlock, len(members)),
		Omitted:   len(result.Members) - len(members),
		Narrowed:  len(query.Keys) > 0,
	}

	index := query.Keys.Index()
	blocks := make([]addr.Block, len(members))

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
		blocks[i] = member.Block
		if !index.Filter(member.Block).Narrows() {
			body.Resources = append(body.Resources, member.Resources...)
		}
	}

	// The graph knows no instances, and could only find a module's key by trying them all.
	held, err := s.store.FindHeld(r.ctx, head, blocks, query.Keys)
	if err != nil {
		return foundClosure{}, err
	}

	body.Resources = append(body.Resources, held.Resources()...)
	slices.SortFunc(body.Resources, addr.Resource.Compare)

	return foundClosure{body: body, head: head, held: held, memory: memory}, nil
}

// longestShortWalk is far above what the closure of a plan takes. A query needs more if it names
// thousands of large modules, or of keys that are not there.
const longestShortWalk = 50 * time.Millisecond

// walk computes a closure. If that turns out to be long work, it begins again in the lane for such.
func (s *Server) walk(r *request, graph *closure.Graph, query closure.Query) (closure.Result, error) {
	began := time.Now()
	query.Stop = func() bool { return time.Since(began) > longestShortWalk }

	result := graph.Closure(query)
	s.metrics.Closures.Observe(time.Since(began).Seconds())
	if !result.Stopped {
		return result, nil
	}

	if err := r.holdBulk(0); err != nil {
		return closure.Result{}, err
	}
	return walkToEnd(r.ctx, graph, query)
}

// walkToEnd computes a closure however long it takes, unless ctx ends.
func walkToEnd(ctx context.Context, graph *closure.Graph, query closure.Query) (closure.Result, error) {
	query.Stop = func() bool { return ctx.Err() != nil }
	return graph.Closure(query), ctx.Err()
}

// firstMembers cuts a closure to a limit, unless that is zero. A member comes after the one
// that its Via points to, so no Via is left dangling.
func firstMembers(result closure.Result, limit int) []closure.Member {
	if limit == 0 {
		return result.Members
	}
	return result.Members[:min(len(result.Members), limit)]
}

// closureMemory estimates the bytes that a closure's reply takes, as values and as JSON.
func closureMemory(graph *closure.Graph, members []closure.Member, brief bool) int64 {
	const forBlock, forResource, forDependency = 700, 250, 150

	memory := 0
	for _, member := range members {
		memory += forBlock + forResource*len(member.Resources)
		if !brief {
			stored, _ := graph.Block(member.Block)
			memory += forDependency * len(stored.Dependencies)
		}
	}
	return int64(memory)
}

func (s *Server) closure(r *request) error {
	query, err := readClosureRequest(r)
	if err != nil {
		return err
	}

	found, err := s.computeClosure(r, query)
	if err != nil {
		return err
	}
	return reply(r, found.body)
}

func (s *Server) slice(r *request) error {
	query, err := readClosureRequest(r)
	if err != nil {
		return err
	}

	// A slice that was cut short would make a wrong plan.
	query.Limit = 0

	found, err := s.computeClosure(r, query)
	if err != nil {
		return err
	}
	head := found.head

	file, err := s.readSlice(r, found, query.Outputs)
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

	envelope := api.Slice{Closure: found.body, Slice: size, Trunk: head.Size}
	compress := size.Bytes >= compressFrom && r.acceptsGzip()
	return r.stream(compress, func(out io.Writer) error { return writeSlice(out, envelope, file) })
}

// Rows take about twice the room of their JSON once they are in memory.
const rowExpansion = 2

// readSlice first holds memory for the rows.
func (s *Server) readSlice(r *request, found foundClosure, outputs []string) (*statefile.File, error) {
	bytes, err := s.store.HeldBytes(r.ctx, found.held, outputs)
	if err != nil {
		return nil, err
	}
	if err := r.holdMemory(found.memory + rowExpansion*bytes); err != nil {
		return nil, err
	}

	return s.store.ReadHeld(r.ctx, found.held, outputs)
}

// writeSlice writes the JSON of envelope, with file as its "state". The file is spliced
// in, since marshalling would parse the state again and change its escapes.
func writeSlice(out io.Writer, envelope api.Slice, file *statefile.File) error {
	fields, err := json.Marshal(envelope)
	if err != nil {
		return err
	}

	opening := append(bytes.TrimSuffix(fields, []byte("}")), `,"state":`...)
	if _, err := out.Write(opening); err != nil {
		return err
	}
	if err := file.Write(out); err != nil {
		return err
	}

	_, err = io.WriteString(out, "}\n")
	return err
}
