package statefile_test

import (
	"fmt"
	"strings"
	"testing"

	"kld/internal/testkit/must"
	"kld/pkg/statefile"
)

// checkResult takes its objects in the form address=status.
func checkResult(status string, objects ...string) statefile.Entry {
	var texts []string
	for _, object := range objects {
		address, status, _ := strings.Cut(object, "=")
		texts = append(texts, fmt.Sprintf(`{"object_addr":%q,"status":%q}`, address, status))
	}

	list := "null"
	if len(texts) > 0 {
		list = "[" + strings.Join(texts, ",") + "]"
	}
	return statefile.Entry{Name: "t.x", Body: fmt.Appendf(nil, `{"config_addr":"t.x","status":%q,"objects":%s}`, status, list)}
}

func TestMergeCheck(t *testing.T) {
	var none statefile.Entry

	for name, test := range map[string]struct{ stored, saved, want statefile.Entry }{
		"a failure is mended": {
			checkResult("fail", "own=fail", "sibling=pass"), checkResult("pass", "own=pass"), checkResult("pass", "own=pass", "sibling=pass")},
		"an error outweighs a failure": {
			checkResult("error", "sibling=error"), checkResult("fail", "own=fail"), checkResult("error", "own=fail", "sibling=error")},
		"a failure outweighs what is unknown": {
			checkResult("fail", "sibling=fail"), checkResult("unknown", "own=unknown"), checkResult("fail", "own=unknown", "sibling=fail")},
		"what is unknown outweighs a pass": {
			checkResult("unknown", "sibling=unknown"), checkResult("pass", "own=pass"), checkResult("unknown", "own=pass", "sibling=unknown")},
		"nothing changes, not even the order": {
			checkResult("pass", "sibling=pass", "own=pass"), checkResult("pass", "own=pass"), checkResult("pass", "sibling=pass", "own=pass")},
		"a sibling in the save is dropped": {
			checkResult("pass", "sibling=pass"), checkResult("fail", "sibling=fail"), checkResult("pass", "sibling=pass")},
		"the save has no result": {checkResult("fail", "own=fail", "sibling=pass"), none, checkResult("pass", "sibling=pass")},
		"the last object goes":   {checkResult("fail", "own=fail"), none, none},
		"no object was reached":  {checkResult("pass", "own=pass"), checkResult("unknown"), checkResult("unknown")},
		"the first result":       {none, checkResult("fail", "own=fail"), checkResult("fail", "own=fail")},
	} {
		t.Run(name, func(t *testing.T) {
			merged := statefile.MergeCheck(test.stored, test.saved, func(object string) bool { return object == "own" })
			must.Equal(t, string(merged.Body), string(test.want.Body))
		})
	}
}
