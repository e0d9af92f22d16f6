package attrs

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"kld/pkg/addr"
)

// Masked stands in for a sensitive value.
const Masked = `"(sensitive)"`

// Mask returns an instance object with its sensitive values and its private data masked.
func Mask(resource addr.Resource, object []byte) []byte {
	leaves := leavesOf(resource, object, false, "attributes", "attributes_flat", "identity")
	hidden := slices.DeleteFunc(leaves, func(leaf Leaf) bool { return !leaf.Sensitive })

	private := gjson.GetBytes(object, "private")
	if private.Type == gjson.String {
		hidden = append(hidden, Leaf{Raw: private.Raw, offset: private.Index})
	}
	slices.SortFunc(hidden, func(a, b Leaf) int { return a.offset - b.offset })

	// All that lies between the hidden values is copied byte for byte.
	var masked []byte
	copied := 0
	for _, leaf := range hidden {
		masked = append(masked, object[copied:leaf.offset]...)
		masked = append(masked, Masked...)
		copied = leaf.offset + len(leaf.Raw)
	}
	return append(masked, object[copied:]...)
}

// MaskChanges masks the sensitive values of changes in place.
func MaskChanges(changes []Change) {
	for i := range changes {
		change := &changes[i]
		if change.Sensitive && change.Before != nil {
			change.Before = json.RawMessage(Masked)
		}
		if change.Sensitive && change.After != nil {
			change.After = json.RawMessage(Masked)
		}
	}
}

// Bookkeeping returns an instance object without any of its values. Fields that kld does not know are left out too.
func Bookkeeping(object []byte) []byte {
	var kept []string
	gjson.ParseBytes(object).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "index_key", "status", "deposed", "provider", "schema_version", "dependencies", "depends_on", "create_before_destroy":
			kept = append(kept, key.Raw+":"+value.Raw)
		}
		return true
	})

	return []byte("{" + strings.Join(kept, ",") + "}")
}
