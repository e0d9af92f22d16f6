package model

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/fnv"

	"kld/pkg/addr"
)

// Unit is what the record keeps one fingerprint for: a block, a root output ("output.NAME") or another
// declaration, or else the part of one that lies under some for_each keys.
type Unit struct {
	Symbol addr.Symbol `json:"symbol"`
	// Part is zero for a whole declaration. Otherwise it is the address of the block with those keys or, for any
	// other declaration, that of its module. A missing key stands for every key.
	Part addr.Target `json:"part,omitzero"`
}

// Input is something upstream that a unit's value is made from.
type Input struct {
	// From is a block, with the keys that are read. A missing key stands for every key.
	From addr.Target `json:"from"`
	// Attribute is a top-level attribute, or empty for all of them.
	Attribute string `json:"attribute,omitempty"`
}

// Voided says why a fingerprint no longer counts.
type Voided string

// The ways in which a fingerprint becomes void.
const (
	// VoidedByApply marks what an apply set out to change, and has not settled.
	VoidedByApply Voided = "apply"
	// VoidedByWrite marks what was written by anything else.
	VoidedByWrite Voided = "write"
	// VoidedByUpstream marks the readers of an attribute that was written.
	VoidedByUpstream Voided = "upstream"
)

// Fingerprint is an entry of the record: a digest of all that decided a unit when an apply last settled it.
type Fingerprint struct {
	Unit
	// Digest is opaque to kld, and at most 64 bytes long. It is empty if the entry is void.
	Digest []byte  `json:"digest,omitempty"`
	Voided Voided  `json:"voided,omitempty"`
	Reads  []Input `json:"reads,omitempty"`
	// Mark is given in a settlement, and is no part of the record.
	Mark Mark `json:"mark,omitempty,string"`
}

// Settlement is what a plan adds to the record once it has been applied.
type Settlement struct {
	Scheme int `json:"scheme"`
	// Salt is that of the record on which the plan was made, or a new one if Whole is set.
	Salt []byte `json:"salt"`
	// Whole says that the fingerprints cover the whole configuration, and replace any record.
	Whole        bool          `json:"whole,omitempty"`
	Fingerprints []Fingerprint `json:"fingerprints,omitempty"`
	// Forget are entries for which neither the configuration nor the state then has anything.
	Forget []Unit `json:"forget,omitempty"`
}

// Buckets is the number of parts into which a record falls. Comparing their sums
// finds the few entries that differ without sending the rest.
const Buckets = 512

// Bucket returns the part of the record that holds a unit.
func (u Unit) Bucket() int {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(u.Symbol.String() + " " + u.Part.String())) // a hash cannot fail
	return int(hash.Sum32() % Buckets)
}

// Sum is what an entry adds to the sum of its bucket, by exclusive or.
func (f Fingerprint) Sum() uint64 {
	sum := sha256.Sum256(append([]byte(f.Symbol.String()+" "+f.Part.String()+"\x00"), f.Digest...))
	return binary.BigEndian.Uint64(sum[:])
}

// BucketSums returns the sum of each bucket, in the form of a request.
func BucketSums(fingerprints []Fingerprint) []byte {
	sums := make([]byte, 8*Buckets)
	for _, fingerprint := range fingerprints {
		sum := sums[8*fingerprint.Bucket():]
		binary.BigEndian.PutUint64(sum, binary.BigEndian.Uint64(sum)^fingerprint.Sum())
	}
	return sums
}
