package store

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"unicode/utf8"

	"kld/pkg/addr"
	"kld/pkg/statefile"
)

// digest identifies the content of a row. How it is computed is part of the stored format.
type digest [16]byte

func digestOf(label string, body []byte) digest {
	h := sha256.New()
	h.Write(append(append(make([]byte, 0, 128), label...), 0))
	h.Write(body)
	return digest(h.Sum(make([]byte, 0, sha256.Size)))
}

func objectDigest(resource addr.Resource, object statefile.Object) digest {
	return digestOf(resource.String(), object.Body)
}

// resourceDigest is the sum of its parts' digests, so that a repair can update it without reading the other instances.
func resourceDigest(resource statefile.Resource) (sum digest) {
	if resource.Header != nil {
		sum = digestOf("", resource.Header)
	}
	for _, object := range resource.Objects {
		sum = sum.plus(objectDigest(resource.Addr, object))
	}
	return sum
}

// plus is exclusive or, and so undoes itself.
func (d digest) plus(other digest) digest {
	subtle.XORBytes(d[:], d[:], other[:])
	return d
}

func resourceDigests(resources []statefile.Resource) []digest {
	digests := make([]digest, len(resources))
	workers := min(runtime.GOMAXPROCS(0), 1+len(resources)/256)
	var wg sync.WaitGroup
	for worker := range workers {
		wg.Go(func() {
			for i := worker * len(resources) / workers; i < (worker+1)*len(resources)/workers; i++ {
				digests[i] = resourceDigest(resources[i])
			}
		})
	}
	wg.Wait()
	return digests
}

// clip makes text fit an index entry, which holds about 2,700 bytes, and keeps it unique.
func clip(text string) string {
	const keep = 400
	if len(text) <= keep {
		return text
	}
	return fmt.Sprintf("%s~%x", strings.ToValidUTF8(text[:keep], ""), digestOf(text, nil))
}

// storable makes text from a state fit a text column. The row's JSON keeps the original.
func storable(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", string(utf8.RuneError)), string(utf8.RuneError))
}

func moduleKey(resource addr.Resource) string {
	if resource.String() == resource.Block().String() {
		return ""
	}
	return clip(resource.Module().String())
}

// slot sorts count indexes as numbers, and before strings.
func slot(key addr.Key) string {
	text := key.String()
	if key.Kind() == addr.IntKeyKind {
		return "#" + string(rune('a'+len(text))) + text
	}
	return clip(text)
}

// texts returns addresses as an SQL array that is never null.
func texts[T fmt.Stringer](items []T) []string {
	out := make([]string, len(items))
	for i, item := range items {
		out[i] = item.String()
	}
	return out
}

func orEmpty[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// parseAll is the way back from texts.
func parseAll[T any](items []string, parse func(string) (T, error)) ([]T, error) {
	out := make([]T, len(items))
	for i, item := range items {
		var err error
		if out[i], err = parse(item); err != nil {
			return nil, err
		}
	}
	return out, nil
}
