package trace

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/reason"
	"kld/internal/ui"
	"kld/pkg/addr"
)

// Declarations digests how a configuration declares some blocks and outputs. One that it lacks gets "".
//
// A digest covers the tokens of the declaration and of the locals, variables, calls and outputs that it reads, as far as
// the next resource. Unlike a fingerprint it covers no value, since the job that applies a plan is not given the variables.
func Declarations(graph *refgraph.Graph, symbols []addr.Symbol) map[addr.Symbol]string {
	digests := tokenDigests{}
	declared := make(map[addr.Symbol]string, len(symbols))

	// Where references form a cycle, a digest depends on where the walk began.
	for _, symbol := range slices.SortedFunc(slices.Values(symbols), addr.Symbol.Compare) {
		declared[symbol] = ""
		if node := graph.Find(symbol); node != nil {
			digest := digests.of(node)
			declared[symbol] = hex.EncodeToString(digest[:])
		}
	}
	return declared
}

type tokenDigests map[*refgraph.Node]config.Digest

func (known tokenDigests) of(node *refgraph.Node) config.Digest {
	if digest, isKnown := known[node]; isKnown {
		return digest
	}
	// This ends a cycle.
	known[node] = config.Digest{}

	var parts [][]byte
	for _, item := range node.Items() {
		isComment := item.Name == "description" && (node.Is(config.Variable) || node.Is(config.Output))
		if !isComment {
			parts = append(parts, append([]byte(item.Name), item.Digest[:]...))
		}
	}
	if node.Argument != nil {
		parts = append(parts, node.Argument.Digest[:])
	}

	// Jobs that plan and jobs that apply often configure their providers differently.
	for _, edge := range node.Reads {
		if edge.CarriesValue() && !edge.Node.IsStoredResource() && !edge.Node.IsProvider() {
			digest := known.of(edge.Node)
			parts = append(parts, digest[:])
		}
	}

	// Arguments may be reordered, but nested blocks of one name may not.
	known[node] = config.DigestOf(bytes.Join(sortedByName(parts), []byte{0}))
	return known[node]
}

// sortedByName orders parts by what comes before their digest. Those without a name are ordered by their digest.
func sortedByName(parts [][]byte) [][]byte {
	key := func(part []byte) []byte {
		name := part[:len(part)-len(config.Digest{})]
		if len(name) == 0 {
			return part
		}
		return name
	}

	slices.SortStableFunc(parts, func(a, b []byte) int { return bytes.Compare(key(a), key(b)) })
	return parts
}

// CheckDeclarations warns if a configuration no longer has the Declarations that a saved plan was made with.
func CheckDeclarations(graph *refgraph.Graph, planned map[addr.Symbol]string) []reason.Reason {
	symbols := slices.SortedFunc(maps.Keys(planned), addr.Symbol.Compare)
	present := Declarations(graph, symbols)

	differing := slices.DeleteFunc(symbols, func(symbol addr.Symbol) bool { return present[symbol] == planned[symbol] })
	if len(differing) == 0 {
		return nil
	}

	warning := CheckoutDiffers(fmt.Sprintf("this checkout configures %s otherwise than the plan does", ui.Some(differing, 3)))
	if node := graph.Find(differing[0]); node != nil {
		warning.File, warning.Line = node.Position()
	}
	return []reason.Reason{warning}
}

// CheckoutDiffers is the warning that a saved plan may not match the checkout in which it is applied.
func CheckoutDiffers(how string) reason.Reason {
	return reason.Reason{
		Code:    reason.CheckoutDiffers,
		Message: "warning: " + how + "; a saved plan applies the configuration that it was made from",
		Remedy:  "plan again, or check out the commit that `kl show` names",
	}
}
