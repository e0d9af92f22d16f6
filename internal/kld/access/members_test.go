package access

import (
	"strings"
	"testing"

	"kld/internal/testkit/must"
)

func TestMemberNames(t *testing.T) {
	for text, stored := range map[string]string{
		"OnCall-1":                   "OnCall-1",
		"First.Last+ops@Example.COM": "first.last+ops@example.com",
		"o'clock@corp":               "o'clock@corp",
	} {
		must.Equal(t, must.Get(MemberName(text))(t), stored)
	}

	const kelvinSign = "\u212a"
	for _, text := range []string{"", "..", "a@", "@b", "a@b@c", "a/b@c", "a b@c", "a@b\n", "a@b.", kelvinSign + "im@example.com", strings.Repeat("a", 253) + "@b"} {
		_, err := MemberName(text)
		must.Fail(t, err, "not a valid member name")
	}
}
