package refgraph

import (
	"strings"

	"kld/pkg/addr"
)

// Edge is a dependency, seen from one of its ends.
type Edge struct {
	// Node is the other end.
	Node *Node
	// Part is nil if the reader takes every key and every attribute.
	Part *Part
	Kind EdgeKind
	// Counts is set if the reader's count or for_each is made from what it reads.
	Counts bool

	// depth is the number of levels that both ends share: that of the module in which the reference is written.
	depth uint16
}

// EdgeKind says what an edge carries.
type EdgeKind uint8

const (
	// Value carries a value into the reader's own.
	Value EdgeKind = iota
	// Condition carries a value that is only tested, by the validation of a variable or the precondition of an output.
	Condition
	// Order carries no value, as with depends_on.
	Order
	// Implied is an ordering that nobody wrote. The binaries record it, so a cut must declare both ends, but it needs no instance.
	Implied
)

// Part narrows an edge from a resource, or from the output of a call.
type Part struct {
	// Key is the one for_each key that is read, if HasKey is set.
	Key    string
	HasKey bool
	// SameKey says that each key of the reader reads that key alone.
	SameKey bool
	// Attribute is the one top-level attribute of a resource that is read, or "".
	Attribute string
}

// Level returns the position, among the Levels of either end, of the key that Part speaks of.
// The ends share all levels before it.
func (e Edge) Level() int { return int(e.depth) }

// CarriesValue reports whether the reader looks at the value, and does not just wait.
func (e Edge) CarriesValue() bool { return e.Kind == Value || e.Kind == Condition }

// Attribute returns the one attribute that the edge reads, or "".
func (e Edge) Attribute() string {
	if e.Part == nil {
		return ""
	}
	return e.Part.Attribute
}

// Place is a node under some keys.
type Place struct {
	Node *Node
	Keys Keys
}

// Target returns the address of the place's node with its keys.
func (p Place) Target() addr.Target {
	if p.Keys == (Keys{}) {
		return p.Node.Target()
	}
	return p.Node.Target().WithKeys(p.Keys.list())
}

func (p Place) String() string {
	if p.Keys == (Keys{}) {
		return p.Node.String()
	}

	target := p.Target()
	if _, isResource := target.Block(); isResource || p.Node.Opens != nil {
		return target.String()
	}
	return target.String() + strings.TrimPrefix(p.Node.String(), p.Node.Module.Path.String())
}

// Reader follows one of the node's Readers. It reports false if that reads another key.
func (p Place) Reader(edge Edge) (reader Place, reads bool) {
	reader = Place{Node: edge.Node, Keys: p.Keys.Above(edge.Level())}

	key, hasKey := p.Keys.At(edge.Level())
	switch {
	case edge.Part == nil || !hasKey:
	case edge.Part.HasKey:
		return reader, key == edge.Part.Key
	case edge.Part.SameKey:
		reader.Keys = reader.Keys.With(edge.Level(), key)
	}
	return reader, true
}

// Read follows one of the node's Reads.
func (p Place) Read(edge Edge) Place {
	read := Place{Node: edge.Node, Keys: p.Keys.Above(edge.Level())}

	ownKey, hasOwnKey := p.Keys.At(edge.Level())
	switch {
	case edge.Part == nil:
	case edge.Part.HasKey:
		read.Keys = read.Keys.With(edge.Level(), edge.Part.Key)
	case edge.Part.SameKey && hasOwnKey:
		read.Keys = read.Keys.With(edge.Level(), ownKey)
	}
	return read
}

// Keys holds a for_each key for some of a node's Levels. A level without one stands for all its instances.
// Keys can be compared, and the zero Keys has none.
type Keys struct {
	// text has a field for each level up to the last that has a key. A key is marked, since it may be empty.
	text string
}

const (
	// No key holds this byte, since keys are UTF-8.
	levelSeparator = "\xff"
	keyMark        = "="
)

// KeysOf returns the for_each keys of an address. The indexes of count are dropped.
func KeysOf(target addr.Target) Keys {
	var keys Keys
	if !target.Keyed() {
		return keys
	}

	for level, key := range target.Keys() {
		if key.Kind() == addr.StringKeyKind {
			keys = keys.With(level, key.Text())
		}
	}
	return keys
}

func (k Keys) fields() []string {
	if k.text == "" {
		return nil
	}
	return strings.Split(k.text, levelSeparator)
}

// At returns the key of a level.
func (k Keys) At(level int) (key string, hasKey bool) {
	fields := k.fields()
	if level >= len(fields) {
		return "", false
	}
	return strings.CutPrefix(fields[level], keyMark)
}

// Above returns the keys of the levels before one.
func (k Keys) Above(level int) Keys {
	fields := k.fields()
	if level >= len(fields) {
		return k
	}

	fields = fields[:level]
	for len(fields) > 0 && fields[len(fields)-1] == "" {
		fields = fields[:len(fields)-1]
	}
	return Keys{text: strings.Join(fields, levelSeparator)}
}

// With returns the keys above a level, and a key for that level.
func (k Keys) With(level int, key string) Keys {
	fields := make([]string, level+1)
	copy(fields, k.fields())
	fields[level] = keyMark + key
	return Keys{text: strings.Join(fields, levelSeparator)}
}

// Covers reports whether all that lies under other lies under k too.
func (k Keys) Covers(other Keys) bool {
	theirs := other.fields()
	for level, field := range k.fields() {
		if field != "" && (level >= len(theirs) || field != theirs[level]) {
			return false
		}
	}
	return true
}

// Overlaps reports whether an instance could lie under both k and other.
func (k Keys) Overlaps(other Keys) bool {
	mine, theirs := k.fields(), other.fields()
	for level := range min(len(mine), len(theirs)) {
		if mine[level] != "" && theirs[level] != "" && mine[level] != theirs[level] {
			return false
		}
	}
	return true
}

func (k Keys) list() []addr.Key {
	fields := k.fields()
	keys := make([]addr.Key, len(fields))
	for level, field := range fields {
		if key, hasKey := strings.CutPrefix(field, keyMark); hasKey {
			keys[level] = addr.StringKey(key)
		}
	}
	return keys
}

// Walk visits the nodes that can be reached from start, not start itself, and skips those in seen.
func Walk(start *Node, edges func(*Node) []Edge, seen map[*Node]bool, visit func(*Node)) {
	for queue := []*Node{start}; len(queue) > 0; queue = queue[1:] {
		for _, edge := range edges(queue[0]) {
			if !seen[edge.Node] {
				seen[edge.Node] = true
				visit(edge.Node)
				queue = append(queue, edge.Node)
			}
		}
	}
}

// Upstream returns what a node reads.
func Upstream(n *Node) []Edge { return n.Reads }

// Downstream returns the readers of a node.
func Downstream(n *Node) []Edge { return n.Readers }
