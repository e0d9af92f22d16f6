package console

import (
	"net/http/httptest"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"unicode"

	"github.com/mattn/go-shellwords"

	"kld/internal/testkit/must"
)

const oddAddress = `a.b["it's $(x) & ` + "`y`" + ` #?%"]`

func TestSigningInLeadsOnlyToTheConsole(t *testing.T) {
	for _, foreign := range []string{"", "https://other.example/ui/", "//other.example/ui/", "/ui/../v1/tokens", `/ui/\..\..\other.example`, "/ui/\n"} {
		must.Equal(t, ownPage(foreign), Root)
	}

	own := link("/ui/states/a/b/resource", "address", oddAddress)
	must.Equal(t, ownPage(own), own)
	must.Equal(t, ownPage("/ui/?only=locked"), "/ui/?only=locked")
}

func TestAnAddressSurvivesALinkAndACommand(t *testing.T) {
	parsed := must.Get(url.Parse(link("/ui/?cursor=1&kept=2", "address", oddAddress, "cursor", "")))(t)
	must.Equal(t, parsed.Query(), url.Values{"address": {oddAddress}, "kept": {"2"}})

	v := &Visit{request: httptest.NewRequest("GET", "https://kld.example.com/ui/", nil)}
	v.request.SetPathValue("environment", "prod")
	v.request.SetPathValue("state", "app")

	words := must.Get(shellwords.Parse(v.command("blame", oddAddress)))(t)
	must.Equal(t, words, []string{"kl", "blame", oddAddress, "--state", "https://kld.example.com/v1/states/prod/app"})
}

func TestAShellReadsEachWordAsItWas(t *testing.T) {
	for _, word := range []string{"", "=ls", "a  b", oddAddress, `\';echo no;'\`, "\x03\x1b[201~\necho no'\\7", "é\u202e1"} {
		quoted := shellWord(word)
		must.Equal(t, strings.ContainsFunc(quoted, func(r rune) bool { return !unicode.IsPrint(r) }), false)

		read := must.Get(exec.Command("bash", "-c", "printf '[%s]' "+quoted).Output())(t)
		must.Equal(t, string(read), "["+word+"]")
	}
}
