package statefile

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// MergeCheck merges two check results of one declaration. The objects whose addresses replaced
// picks come from saved, and the others from stored. The zero Entry stands for no result.
func MergeCheck(stored, saved Entry, replaced func(object string) bool) Entry {
	before := checkObjects(stored)

	objects := maps.Clone(before)
	maps.DeleteFunc(objects, func(address, _ string) bool { return replaced(address) })
	onlySaved := len(objects) == 0

	savedObjects := checkObjects(saved)
	for address, object := range savedObjects {
		if replaced(address) {
			objects[address] = object
		}
	}

	switch {
	case len(objects) > 0 && maps.Equal(objects, before):
		// The binaries shuffle the objects on every write, which is no change.
		return stored
	case onlySaved && len(objects) == len(savedObjects):
		return saved
	case saved.Body == nil:
		return withCheckObjects(stored, objects)
	}
	return withCheckObjects(saved, objects)
}

// checkObjects returns the JSON of each object of a check result, by its address.
func checkObjects(result Entry) map[string]string {
	objects := map[string]string{}
	for _, object := range view(result.Body).Get("objects").Array() {
		objects[object.Get("object_addr").Str] = object.Raw
	}
	return objects
}

// withCheckObjects returns a check result with other objects, and the status that follows from them.
func withCheckObjects(result Entry, objects map[string]string) Entry {
	var texts []string
	for _, address := range slices.Sorted(maps.Keys(objects)) {
		texts = append(texts, objects[address])
	}

	list := "null"
	if len(texts) > 0 {
		list = "[" + strings.Join(texts, ",") + "]"
	}

	body := setMember(result.Body, "status", appendQuoted(nil, aggregateStatus(texts)))
	return Entry{Name: result.Name, Body: setMember(body, "objects", []byte(list))}
}

// aggregateStatus sums up objects as the binaries do: an error outweighs a failure, and that an unknown result.
func aggregateStatus(objects []string) string {
	seen := map[string]bool{}
	for _, object := range objects {
		seen[gjson.Get(object, "status").Str] = true
	}
	delete(seen, "pass")

	switch {
	case seen["error"]:
		return "error"
	case seen["fail"]:
		return "fail"
	case len(seen) > 0:
		return "unknown"
	}
	return "pass"
}
