package fingerprint

import (
	"slices"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/config/values"
)

// maxForwards is how many locals and arguments that merely pass a value on are followed to where it is written.
const maxForwards = 16

// reading is a reference, with where it is written and evaluated.
type reading struct {
	ref   config.Ref
	node  *refgraph.Node
	where values.Context
}

// part digests what a reference to a variable, a local or each reads. That is its value if it is known. Otherwise it is
// the entry that it leads to, where that is written out, as in { subnet = aws_subnet.a.id }. Failing that it is all of the value.
func (d *digester) part(read reading, withSecrets bool) sum {
	if value, steps := read.where.Part(read.ref); steps > 0 || read.ref.IsEach() {
		if found, known := sumOfValue(value, withSecrets, anySize); known {
			return found
		}
	}

	var all accumulator
	d.addWritten(&all, read, nil, withSecrets, maxForwards)
	return all.total()
}

// addWritten adds the tokens behind a reference, or behind the part of it that some further keys lead to.
func (d *digester) addWritten(to *accumulator, read reading, further []string, withSecrets bool, forwardsLeft int) {
	keys, isWhole := read.where.KeysIn(read.ref)
	if isWhole {
		keys = append(keys, further...)
	}

	item, source := d.sourceOf(to, read, withSecrets)
	if read.ref.Name == config.EachValue && read.where.Each != nil {
		keys = slices.Concat([]string{read.where.Each.Key}, keys)
	}
	if item == nil || len(keys) == 0 || forwardsLeft == 0 {
		to.add(d.whole(read, withSecrets))
		return
	}

	outermost := item
	for len(keys) > 0 && item.Entry(keys[0]) != nil {
		item = item.Entry(keys[0])
		keys = keys[1:]
	}

	forwarded, isSole := item.SoleRef()
	source.ref = forwarded

	switch {
	case isSole && len(keys) > 0 && source.isOfValue():
		to.addDigest(item.Digest)
		d.addWritten(to, source, keys, withSecrets, forwardsLeft-1)
	case isSole && len(keys) > 0 && len(forwarded.Steps) == 0 && source.call() != nil:
		// As with for_each = module.service, where each key reads one instance.
		to.addDigest(item.Digest)
		forwarded.Steps = []config.Step{{Kind: config.ByName, Text: keys[0]}}
		to.add(d.moduleValue(forwarded, source.call(), source.where, withSecrets))
	case item == outermost:
		// This is remembered, and each key of a large map may ask.
		to.add(d.whole(read, withSecrets))
	default:
		d.addItem(to, item, source.node, source.where, withSecrets)
	}
}

// isOfValue reports whether the reference is to a variable, a local or each.
func (r reading) isOfValue() bool {
	named := r.where.Module.Lookup(r.ref.Symbol())
	return r.ref.IsEach() || named != nil && (named.Is(config.Variable) || named.Is(config.Local))
}

// call returns the call that the reference names, or nil.
func (r reading) call() *refgraph.Node {
	if named := r.where.Module.Lookup(r.ref.Symbol()); named != nil && named.Opens != nil {
		return named
	}
	return nil
}

// sourceOf returns the argument in which the value of a reference is written, with its node and context. It
// returns nil if there is none whose entries are the value's own. A variable on the way adds its declaration.
func (d *digester) sourceOf(to *accumulator, read reading, withSecrets bool) (*config.Item, reading) {
	instance := read.where.Instance
	outsideEach := values.Context{Instance: instance}

	if read.ref.IsEach() {
		if read.where.Each == nil {
			return nil, reading{}
		}
		return read.node.Decl.Item("for_each"), reading{node: read.node, where: outsideEach}
	}

	named := instance.Module.Lookup(read.ref.Symbol())
	if named.Is(config.Local) {
		return named.Decl.Items[0], reading{node: named, where: outsideEach}
	}

	if named.Argument == nil || isHidden(named, withSecrets) || !d.evaluator.KeepsEntriesApart(named.Decl) {
		return nil, reading{}
	}
	to.add(d.ownItems(named, outsideEach, false))
	if fallback := named.Decl.Item("default"); fallback != nil {
		// It may take the place of an argument that turns out to be null.
		to.addDigest(fallback.Digest)
	}
	return named.Argument, reading{node: named.Module.Call, where: instance.Caller}
}

// whole digests all of the value that a reference names.
func (d *digester) whole(read reading, withSecrets bool) sum {
	instance := read.where.Instance
	if !read.ref.IsEach() {
		return d.node(instance.Module.Lookup(read.ref.Symbol()), instance, withSecrets)
	}

	// Any other node than these counts its for_each among its own items.
	forEach := read.node.Decl.Item("for_each")
	if forEach == nil || !read.node.IsStoredResource() && read.node.Opens == nil {
		return sum{}
	}

	// Neither has a value of its own here, so its for_each can take that place.
	key := nodeKey{node: read.node, instance: instance, withSecrets: withSecrets}
	if _, seen := d.nodes[key]; !seen {
		d.nodes[key] = sum{}
		d.nodes[key] = d.item(forEach, read.node, values.Context{Instance: instance}, withSecrets)
	}
	return d.nodes[key]
}
