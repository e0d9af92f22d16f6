package store

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"

	"kld/pkg/addr"
	"kld/pkg/statefile"
)

// digest identifies the content of a row. How each is computed is part of the stored format,
// and the queries of Check compute some of them again in SQL.
type digest [16]byte

// digestOf returns the first half of the SHA-256 of the label, a NUL and the body.
func digestOf(label string, body []byte) digest {
	// Buffers of a constant size stay on the stack. This runs for every object of a write.
	prefix := make([]byte, 0, 128)
	prefix = append(prefix, label...)
	prefix = append(prefix, 0)

	hash := sha256.New()
	hash.Write(prefix)
	hash.Write(body)
	return digest(hash.Sum(make([]byte, 0, sha256.Size)))
}

// xor adds a part to a combined digest, or takes it out again.
func (d digest) xor(other digest) digest {
	subtle.XORBytes(d[:], d[:], other[:])
	return d
}

func headerDigest(header statefile.Header, checkOrder []int32) digest {
	return digestOf(fmt.Sprint(checkOrder), header.JSON)
}

func entryDigest(kind string, entry statefile.Entry) digest {
	return digestOf(kind+" "+entry.Name, entry.Body)
}

// objectDigest needs no instance key, since the object's body holds it.
func objectDigest(resource addr.Resource, object statefile.Object) digest {
	return digestOf(resource.String(), object.Body)
}

// resourceDigest combines the digests of a resource's header and objects in a way that can be
// undone, so that a repair can update it without reading the other instances.
func resourceDigest(resource statefile.Resource) digest {
	var combined digest
	if resource.Header != nil {
		combined = digestOf("", resource.Header)
	}
	for _, object := range resource.Objects {
		combined = combined.xor(objectDigest(resource.Addr, object))
	}
	return combined
}

// resourceDigests returns the digest of each resource. It uses all cores for a large state.
func resourceDigests(resources []statefile.Resource) []digest {
	const leastPerTask = 256
	perTask := max(leastPerTask, len(resources)/runtime.GOMAXPROCS(0)+1)

	digests := make([]digest, len(resources))
	var tasks errgroup.Group
	for start := 0; start < len(resources); start += perTask {
		end := min(start+perTask, len(resources))
		tasks.Go(func() error {
			for i := start; i < end; i++ {
				digests[i] = resourceDigest(resources[i])
			}
			return nil
		})
	}

	_ = tasks.Wait() // no task fails
	return digests
}
