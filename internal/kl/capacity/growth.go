package capacity

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"kld/internal/indent"
	"kld/internal/kl/engine"
	"kld/pkg/addr"
	"kld/pkg/statefile"
)

// These say how deep some values lie in a state file.
const (
	outputDepth   = 2
	instanceDepth = 4
)

// resourceHeader is about how many bytes a resource takes without its instances.
const resourceHeader = 150

// unknownValue stands for a value that only the apply will tell. Most of those are ids.
var unknownValue = gjson.Parse(`"00000000-0000-0000-0000-000000000000"`)

// Growth estimates how many bytes the apply of a plan adds to the state. It is negative if the state shrinks.
// A plan shows neither the dependencies that are recorded nor a provider's private data, so those are left out.
func Growth(plan *engine.Plan, product engine.Product) int64 {
	var growth int64

	for _, change := range slices.Concat(plan.Drift, plan.Changes) {
		if !change.Matters() {
			continue
		}

		before := membersOf(change.Change.Before)
		growth += instanceSize(change.Address, attributesAfter(change, before), product)

		// An import has a value before, but not in the state.
		if change.Change.Importing == nil {
			growth -= instanceSize(change.Address, before, product)
		}
	}

	for name, change := range plan.Outputs {
		before := gjson.ParseBytes(change.Before)
		after := gjson.ParseBytes(change.After)
		if gjson.ParseBytes(change.AfterUnknown).Type == gjson.True {
			after = guess(before)
		}
		growth += outputSize(name, after, product) - outputSize(name, before, product)
	}

	return growth
}

// GrowthOfData returns what the data sources that a plan has read add to its slice. The plan lists no change for those.
func GrowthOfData(stored, refreshed *statefile.File, product engine.Product) int64 {
	sizeOfData := func(file *statefile.File) (size int64) {
		for _, resource := range file.Resources {
			if resource.Addr.Block().Mode() != addr.Data {
				continue
			}

			// The rest of an object differs with the binary that wrote it.
			for _, object := range resource.Objects {
				size += sizeAt(instanceDepth+1, gjson.GetBytes(object.Body, "attributes").Raw, product)
			}
		}
		return size
	}

	return sizeOfData(refreshed) - sizeOfData(stored)
}

// attributes are those of one object. They are nil if there is no object.
type attributes map[string]gjson.Result

func membersOf(object json.RawMessage) attributes {
	value := gjson.ParseBytes(object)
	if !value.IsObject() {
		return nil
	}
	return value.Map()
}

// attributesAfter returns what a change leaves, with a guess for each attribute that is not known yet.
func attributesAfter(change engine.Change, before attributes) attributes {
	after := membersOf(change.Change.After)
	if after == nil {
		return nil
	}

	unknown := membersOf(change.Change.AfterUnknown)
	for name, mark := range unknown {
		if mark.Type == gjson.True {
			after[name] = guess(before[name])
		}
	}

	if isTerraformData(change.Address) && unknown["output"].Type == gjson.True {
		after["output"] = after["input"]
	}
	return after
}

// guess takes an unknown value to be as large as it was.
func guess(before gjson.Result) gjson.Result {
	if before.Type == gjson.Null {
		return unknownValue
	}
	return before
}

// isTerraformData is true of the binaries' own resource. It stores its input twice, and each value with its type.
func isTerraformData(instance addr.Instance) bool {
	_, resourceType, _ := instance.Resource.Block().Parts()
	return resourceType == "terraform_data"
}

func instanceSize(instance addr.Instance, values attributes, product engine.Product) int64 {
	if values == nil {
		return 0
	}

	var members []string
	for name, value := range values {
		text := value.Raw
		if isTerraformData(instance) && name != "id" && value.Type != gjson.Null {
			text = withType(value)
		}
		members = append(members, `"`+name+`":`+text)
	}

	object := `{"schema_version":0,"attributes":{` + strings.Join(members, ",") + `},"sensitive_attributes":[]}`
	size := sizeAt(instanceDepth, object, product)

	if instance.Key.Kind() == addr.NoKey {
		return size + resourceHeader + int64(len(instance.String()))
	}
	return size + int64(len(`"index_key":`)+len(instance.Key.String()))
}

func outputSize(name string, value gjson.Result, product engine.Product) int64 {
	if value.Type == gjson.Null {
		return 0
	}
	return sizeAt(outputDepth, `"`+name+`":`+withType(value), product)
}

// withType returns a value as a state holds it where no schema gives its type.
func withType(value gjson.Result) string {
	return `{"value":` + value.Raw + `,"type":` + typeOf(value) + `}`
}

// typeOf returns the type that a literal of the value has. That of a list or a map is shorter, but a plan does not tell them apart.
func typeOf(value gjson.Result) string {
	var parts []string

	switch {
	case value.IsArray():
		for _, element := range value.Array() {
			parts = append(parts, typeOf(element))
		}
		return `["tuple",[` + strings.Join(parts, ",") + `]]`

	case value.IsObject():
		value.ForEach(func(name, member gjson.Result) bool {
			parts = append(parts, name.Raw+":"+typeOf(member))
			return true
		})
		return `["object",{` + strings.Join(parts, ",") + `}]`

	default:
		return `"string"` // which is about as long as any other
	}
}

// sizeAt returns how large a binary writes compact JSON that lies at some depth.
func sizeAt(depth int, text string, product engine.Product) int64 {
	if product != engine.Terraform {
		return int64(len(text))
	}

	counter := indent.Counter{Depth: depth}
	_, _ = counter.Write([]byte(text)) // it cannot fail
	return counter.Bytes
}
