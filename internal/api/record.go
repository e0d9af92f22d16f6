package api

import (
	"github.com/google/uuid"

	"kld/pkg/addr"
	"kld/pkg/model"
)

// RecordRequest asks where a state's record differs from a configuration.
// Without Buckets, it asks only whether there is a record, and for its salt.
type RecordRequest struct {
	// Scheme is the version of the way in which the client makes fingerprints.
	Scheme int `json:"scheme"`
	// Buckets holds model.BucketSums of the configuration's fingerprints, 8 bytes each, big-endian.
	Buckets []byte `json:"buckets,omitempty"`
}

// Record answers a RecordRequest.
type Record struct {
	// Exists is false if the state has no record, or one that is damaged or of another scheme.
	Exists bool `json:"exists"`
	// Salt is empty unless the record exists.
	Salt []byte `json:"salt,omitempty"`
	// Head is the version of which the answer is true.
	Head model.Version `json:"head"`
	// Differing lists the buckets whose sums differ, and Entries all that those hold, without their Reads.
	Differing []int               `json:"differing,omitempty"`
	Entries   []model.Fingerprint `json:"entries,omitempty"`
}

// ReplaceRecord makes a settlement the whole record, on the sender's word that it is true.
type ReplaceRecord struct {
	Settlement model.Settlement `json:"settlement"`
	// Commit is the version of which it is true, and must still be the head.
	Commit uuid.UUID `json:"commit"`
}

// PresenceRequest asks which of some addresses the state holds anything at or below.
type PresenceRequest struct {
	// Addresses name modules, resources or instances. A missing key stands for every key.
	Addresses []addr.Target `json:"addresses"`
	// ModuleInstances are taken exactly: here a missing key means that the call has none.
	ModuleInstances []addr.Target `json:"module_instances,omitempty"`
}

// Presence answers a PresenceRequest with those of its addresses that hold something.
type Presence struct {
	Addresses       []addr.Target `json:"addresses"`
	ModuleInstances []addr.Target `json:"module_instances"`
}
