package fingerprint

import (
	"math"

	"github.com/zclconf/go-cty/cty"
)

// anySize is no limit on the elements of a value.
const anySize = math.MaxInt

// sumOfValue digests a value with its type and its sensitivity. It reports false if any part of it
// is unknown, or is a secret that must stay out, or if it has more elements than a limit.
func sumOfValue(value cty.Value, withSecrets bool, maxElements int) (found sum, known bool) {
	writer := valueWriter{withSecrets: withSecrets, elementsLeft: maxElements}
	if !writer.write(value) {
		return sum{}, false
	}
	return writer.total(), true
}

type valueWriter struct {
	accumulator
	withSecrets  bool
	elementsLeft int
}

func (w *valueWriter) write(value cty.Value) bool {
	w.elementsLeft--
	if w.elementsLeft < 0 || !value.IsKnown() || value.IsMarked() && !w.withSecrets {
		return false
	}

	if value.IsMarked() {
		w.addText("sensitive")
		value, _ = value.Unmark()
	}

	switch kind := value.Type(); {
	case value.IsNull():
		w.addText("null " + kind.GoString())
	case kind == cty.String:
		w.addText("string " + value.AsString())
	case kind == cty.Number:
		w.addText("number " + value.AsBigFloat().Text('g', -1))
	case kind == cty.Bool:
		w.addText(value.GoString())
	default:
		return w.writeCollection(value)
	}
	return true
}

func (w *valueWriter) writeCollection(value cty.Value) bool {
	kind := value.Type()
	hasNames := kind.IsObjectType() || kind.IsMapType()

	switch {
	case value.LengthInt() == 0:
		// Without elements, only this tells what they would be.
		w.addText(kind.GoString())
	case kind.IsObjectType():
		w.addText("object")
	case kind.IsMapType():
		w.addText("map")
	case kind.IsTupleType():
		w.addText("tuple")
	case kind.IsListType():
		w.addText("list")
	default:
		w.addText("set")
	}

	for key, element := range value.Elements() {
		if hasNames {
			w.addText("key " + key.AsString())
		}
		if !w.write(element) {
			return false
		}
	}

	w.addText("end")
	return true
}
