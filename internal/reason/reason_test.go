package reason_test

import (
	"os"
	"regexp"
	"testing"

	"kld/internal/reason"
	"kld/internal/testkit/must"
)

func TestTheDocsListEveryCode(t *testing.T) {
	var documented []reason.Code
	for _, match := range regexp.MustCompile("(?m)^\\| `([a-z-]+)`").FindAllSubmatch(must.Get(os.ReadFile("../../docs/reasons.md"))(t), -1) {
		documented = append(documented, reason.Code(match[1]))
	}
	must.Equal(t, documented, reason.All)
}
