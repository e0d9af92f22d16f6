package fingerprint

import (
	"cmp"
	"encoding/binary"

	"kld/internal/kl/config"
)

// sum is the digest of some part of a configuration, with all that it reads.
type sum struct {
	// values covers tokens and values. files and tools stay zero until there are any.
	values, files, tools config.Digest
	restless             Restless
}

// accumulator builds a sum. Its zero value is empty.
type accumulator struct {
	// pending is what values will be the digest of.
	pending      []byte
	files, tools config.Digest
	restless     Restless
}

func (a *accumulator) add(part sum) {
	a.addDigest(part.values)
	a.files = combine(a.files, part.files)
	a.tools = combine(a.tools, part.tools)
	a.unsettle(part.restless)
}

func (a *accumulator) addDigest(digest config.Digest) {
	if a.pending == nil {
		// Room for most, so that they grow only once.
		a.pending = make([]byte, 0, 8*len(digest))
	}
	a.pending = append(a.pending, digest[:]...)
}

// addText leads with the length, so that no two lists of texts run together alike.
func (a *accumulator) addText(text string) {
	a.pending = binary.AppendUvarint(a.pending, uint64(len(text)))
	a.pending = append(a.pending, text...)
}

func (a *accumulator) unsettle(why Restless) { a.restless = cmp.Or(a.restless, why) }

func (a *accumulator) total() sum {
	total := sum{files: a.files, tools: a.tools, restless: a.restless}
	if len(a.pending) > 0 {
		total.values = config.DigestOf(a.pending)
	}
	return total
}

func sumOfText(text string) sum { return sum{values: config.DigestOf([]byte(text))} }

// combine digests two digests in their order. A zero one counts for nothing.
func combine(first, second config.Digest) config.Digest {
	if first == (config.Digest{}) || second == (config.Digest{}) {
		return cmp.Or(first, second)
	}

	var both [2 * len(config.Digest{})]byte
	copy(both[:], first[:])
	copy(both[len(first):], second[:])
	return config.DigestOf(both[:])
}
