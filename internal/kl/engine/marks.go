package engine

import "github.com/tidwall/gjson"

// MarksAnything reports whether a part of a plan's after_unknown, before_sensitive or after_sensitive holds a true.
func MarksAnything(marks gjson.Result) bool {
	if marks.Type != gjson.JSON {
		return marks.Type == gjson.True
	}

	for _, inner := range marks.ForEach {
		if MarksAnything(inner) {
			return true
		}
	}
	return false
}
