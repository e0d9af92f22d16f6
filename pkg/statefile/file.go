// Package statefile splits a Terraform state file into its parts and joins them again.
//
// Parts keep their JSON text, so numbers, key order and unknown fields survive.
// Only white space and the order of outputs, resources and instances change.
//
// A [File] has a [Header], which is its top level with the parts taken out; an [Entry] for each root
// output and check result; and its [Resource]s. A resource has an [Object] for each instance, and
// one more for each deposed object that a replacement has left behind.
package statefile

import (
	"cmp"
	"slices"
	"strings"

	"kld/pkg/addr"
)

// Format says how much of a file can be understood.
type Format string

// Files in any format but V4 are kept whole in their header.
const (
	V4        Format = "v4"
	V3        Format = "v3"
	Encrypted Format = "encrypted"
)

// File is a state file in parts. Its byte slices must not be modified.
type File struct {
	Header Header
	// Outputs are sorted by name.
	Outputs []Entry
	// Checks are in the order of the file, named by their config_addr.
	Checks []Entry
	// Resources are sorted by address.
	Resources []Resource
}

// Entry is a root output or a check result.
type Entry struct {
	Name string
	Body []byte
}

// Resource is one element of a file's resources.
type Resource struct {
	Addr addr.Resource
	// Header is the element's JSON with its instances emptied.
	Header []byte
	// Objects are sorted by key, then by deposed key.
	Objects []Object
}

// Object is the current object of an instance, or one of its deposed objects.
type Object struct {
	Key     addr.Key
	Deposed string
	Body    []byte
}

// Compare orders the objects of one resource.
func (o Object) Compare(other Object) int {
	return cmp.Or(o.Key.Compare(other.Key), strings.Compare(o.Deposed, other.Deposed))
}

// Size measures a state or a part of one. Deposed objects count as instances.
type Size struct {
	Instances int64 `json:"instances"`
	Bytes     int64 `json:"bytes"`
}

// Plus returns the sum of two sizes.
func (s Size) Plus(other Size) Size {
	return Size{Instances: s.Instances + other.Instances, Bytes: s.Bytes + other.Bytes}
}

// Minus returns the difference of two sizes.
func (s Size) Minus(other Size) Size {
	return Size{Instances: s.Instances - other.Instances, Bytes: s.Bytes - other.Bytes}
}

// Size returns what r adds to a file.
func (r Resource) Size() Size {
	// Each object brings one comma.
	size := Size{Instances: int64(len(r.Objects)), Bytes: int64(len(r.Header) + len(r.Objects))}
	for _, object := range r.Objects {
		size.Bytes += int64(len(object.Body))
	}
	return size
}

// Size returns about what e adds to a file.
func (e Entry) Size() Size { return Size{Bytes: int64(len(e.Name) + len(e.Body))} }

// Size returns the size of f as compact JSON, give or take its punctuation.
func (f *File) Size() Size {
	size := Size{Bytes: int64(len(f.Header.JSON))}
	for _, entry := range slices.Concat(f.Outputs, f.Checks) {
		size = size.Plus(entry.Size())
	}
	for _, resource := range f.Resources {
		size = size.Plus(resource.Size())
	}
	return size
}

// Find returns the resource at an address, if f holds it.
func (f *File) Find(address addr.Resource) (Resource, bool) {
	i, found := slices.BinarySearchFunc(f.Resources, address, func(r Resource, a addr.Resource) int { return r.Addr.Compare(a) })
	if !found {
		return Resource{}, false
	}
	return f.Resources[i], true
}

// Sort restores the order of f's outputs and resources after they were changed.
func (f *File) Sort() {
	slices.SortFunc(f.Outputs, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(f.Resources, func(a, b Resource) int { return a.Addr.Compare(b.Addr) })
}
