package access

import (
	"regexp"
	"strings"
	"unicode"

	"kld/pkg/model"
)

// maxEmail is the longest address that mail can be sent to.
const maxEmail = 254

// emailPattern leaves out what would need escaping in a path, and all but ASCII:
// other alphabets have letters that look like these, or that become these in lower case.
var emailPattern = regexp.MustCompile(`^[A-Za-z0-9._+'=&!$*~-]+@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*$`)

// MemberName checks the name of a member, and returns it as it is stored.
// An email address is put in lower case. Any other name keeps its case.
func MemberName(text string) (string, error) {
	if len(text) <= maxEmail && emailPattern.MatchString(text) {
		return strings.ToLower(text), nil
	}

	if model.CheckName("member", text) != nil {
		return "", model.Errorf(model.Invalid, "invalid_name",
			"%.60q is not a valid member name: use an email address in ASCII, or 1 to 200 letters, digits, '.', '_' and '-'", text)
	}
	return text, nil
}

// maxGroup is the most bytes in the name of a group.
const maxGroup = 500

// CheckGroup returns an error unless name can be that of a group. Providers use ids, paths and names with spaces.
func CheckGroup(name string) error {
	if name == "" || len(name) > maxGroup || strings.ContainsFunc(name, unicode.IsControl) {
		return model.Errorf(model.Invalid, "invalid_name", "%.60q is not a valid group name: use 1 to %d bytes without control characters", name, maxGroup)
	}
	return nil
}
