package fingerprint

import (
	"encoding/binary"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/config/values"
	"kld/pkg/model"
)

// A mark is a fingerprint that is salted with the state's name, and so can be compared from one record to the next.
// It leaves out the versions of the binary, of providers and of other states, which do not go back with a checkout.
var markTools = Tools{StateVersion: func(string) (string, bool) { return "", false }}

func markOf(entry Entry) model.Mark {
	digest := config.DigestOf(entry.Digest[:3*partSize])

	// The last bit keeps it from being model.Absent.
	return model.Mark(binary.BigEndian.Uint64(digest[:]) | 1)
}

// AllMarks returns the mark of every unit.
func AllMarks(evaluator *values.Evaluator, state model.StateName) []model.MarkedUnit {
	var marked []model.MarkedUnit
	for _, entry := range Of(evaluator, markTools, []byte(state.String())) {
		marked = append(marked, model.MarkedUnit{Unit: UnitOf(entry.Place), Mark: markOf(entry)})
	}
	return marked
}

// Marks returns the marks of some units of a configuration, and digests no others.
func Marks(evaluator *values.Evaluator, state model.StateName, units []model.Unit) map[model.Unit]model.Mark {
	wanted := map[refgraph.Place]bool{}
	nodes := map[*refgraph.Node]bool{}
	for _, unit := range units {
		if node := evaluator.Graph.Find(unit.Symbol); node != nil {
			wanted[refgraph.Place{Node: node, Keys: refgraph.KeysOf(unit.Part)}] = true
			nodes[node] = true
		}
	}

	d := newDigester(evaluator, markTools, []byte(state.String()))
	marks := make(map[model.Unit]model.Mark, len(units))

	for node := range nodes {
		for _, instance := range evaluator.InstancesOf(node.Module) {
			contexts := []values.Context{{Instance: instance}}
			if node.Decl.HasForEach() {
				contexts = instance.ContextsOf(node, nil)
			}

			for _, where := range contexts {
				place := refgraph.Place{Node: node, Keys: where.KeysOf(node)}
				if wanted[place] {
					marks[UnitOf(place)] = markOf(d.entry(node, where))
				}
			}
		}
	}
	return marks
}
