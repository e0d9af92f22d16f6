package closure

import (
	"slices"
	"unique"
	"unsafe"

	"kld/pkg/addr"
)

// Builder collects blocks into a Graph. The zero value is ready to use.
type Builder struct {
	ids      map[string]id
	vertices []vertex
	// Edge i leads from from[i] to to[i].
	from, to []id
}

// Add records a block. Each block may be added once.
func (b *Builder) Add(block Block) {
	if len(block.Resources) == 0 {
		return
	}
	v := b.intern(block.Addr.Target())

	// The key of the map, the block and its resource are often equal strings, and sharing one saves
	// a third of the graph. The key is deleted first, so that the map lets go of its old string.
	name := block.Resources[0].Block()
	delete(b.ids, name.String())
	b.ids[name.String()] = v
	b.vertices[v] = vertex{block: name, resources: block.Resources, provider: unique.Make(block.Provider).Value()}

	if module := name.Module(); !module.IsRoot() {
		b.link(b.intern(module.Target()), v)
	}
	for _, dependency := range block.Dependencies {
		b.link(v, b.intern(dependency))
	}
}

func (b *Builder) link(from, to id) {
	b.from = append(b.from, from)
	b.to = append(b.to, to)
}

// intern returns the vertex of a target. If need be it adds it, and for a module the modules around it.
func (b *Builder) intern(target addr.Target) id {
	name, fresh := vertexFor(target)
	if v, ok := b.ids[name]; ok {
		return v
	}

	if b.ids == nil {
		b.ids = map[string]id{}
	}
	v := id(len(b.vertices))
	b.ids[name] = v
	b.vertices = append(b.vertices, fresh)

	if parent, _ := fresh.module.Parent(); !parent.IsRoot() {
		b.link(b.intern(parent.Target()), v)
	}
	return v
}

// vertexFor returns the name under which a target is found, and a vertex for it without resources.
func vertexFor(target addr.Target) (name string, empty vertex) {
	if block, ok := target.Block(); ok {
		return block.String(), vertex{block: block}
	}
	return target.Module().String(), vertex{module: target.Module()}
}

// Graph returns the finished graph. The builder must not be used afterwards.
func (b *Builder) Graph() *Graph {
	built := &base{
		ids:      b.ids,
		vertices: slices.Clone(b.vertices), // without the spare capacity
		forward:  compress(len(b.vertices), b.from, b.to),
		reverse:  compress(len(b.vertices), b.to, b.from),
		bytes:    256 + 8*int64(len(b.from)), // each edge is an id in both directions
	}
	for i := range built.vertices {
		built.bytes += built.vertices[i].bytes()
	}
	return &Graph{base: built}
}

// compress groups edges by the vertex that they leave, with a counting sort.
func compress(vertices int, from, to []id) edges {
	e := edges{starts: make([]int32, vertices+1), ids: make([]id, len(from))}
	for _, v := range from {
		e.starts[v+1]++
	}
	for v := range vertices {
		e.starts[v+1] += e.starts[v]
	}

	next := slices.Clone(e.starts)
	for i, v := range from {
		e.ids[next[v]] = to[i]
		next[v]++
	}
	return e
}

// bytes estimates the memory of a vertex, with its entry in the map of ids and the allocator's rounding.
func (v *vertex) bytes() int64 {
	const indexEntry, rounding = 48, 8
	total := int(unsafe.Sizeof(*v)) + indexEntry + len(v.block.String()) + len(v.module.String()) + rounding

	for _, resource := range v.resources {
		total += int(unsafe.Sizeof(resource))
		if resource.String() != v.block.String() {
			total += len(resource.String()) + len(v.block.String()) + 2*rounding
		}
	}
	return int64(total)
}
