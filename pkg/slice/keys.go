package slice

import (
	"slices"

	"kld/pkg/addr"
)

// Narrowing limits one module call or resource that has for_each to some of its keys.
type Narrowing struct {
	// Of names the call or the resource, without any key.
	Of addr.Target `json:"of"`
	// Keys are those that stay, in every module instance that holds Of. With none, nothing stays.
	Keys []string `json:"keys"`
}

// Keys narrows a Selection from whole blocks to some of their instances. An instance stays if,
// for each narrowing of its resource or of a call around it, it has one of the keys there.
// The zero Keys narrows nothing.
type Keys []Narrowing

// Holds reports whether an instance stays.
func (k Keys) Holds(instance addr.Instance) bool {
	if len(k) == 0 {
		return true
	}

	keys := instance.Target().Keys()
	for _, narrowing := range k {
		if !narrowing.Of.Covers(instance.Resource.Block()) {
			continue
		}
		key := keys[len(narrowing.Of.Keys())-1]
		if key.Kind() != addr.StringKeyKind || !slices.Contains(narrowing.Keys, key.Text()) {
			return false
		}
	}
	return true
}
