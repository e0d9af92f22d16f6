package invocation

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"kld/internal/testkit/lab"
	"kld/internal/testkit/must"
)

func backend(settings string) string {
	return "terraform {\n  backend \"http\" {\n" + settings + "\n  }\n}\n"
}

func TestAChangedBackendIsRefused(t *testing.T) {
	withBoth(t, func(t *testing.T, s *site) {
		const credentials = "\nusername = \"u\"\npassword = \"" + lab.OperatorToken + "\""
		s.write("backend.tf", backend(fmt.Sprintf("address = %q", s.url)+credentials))
		s.write("a.tf", block("app", "1"))
		s.iac("init")
		s.kl("plan", "-f", "a.tf")

		for _, changed := range []string{
			backend(fmt.Sprintf("address = %q", s.url+"-prod") + credentials),
			backend(""),
			"",
		} {
			s.write("backend.tf", changed)
			must.Hold(t, s.exits(1, "apply", "-f", "a.tf", "-auto-approve"), "Backend")
			must.Hold(t, s.exits(1, "plan", "--full"), "Backend")
		}
	})
}

func TestABackendThatReadsLocals(t *testing.T) {
	t.Parallel()
	s := newSite(t, "tofu")
	s.write("backend.tf", backend("address = local.address"))
	s.write("locals.tf", fmt.Sprintf("variable \"suffix\" { default = \"\" }\nlocals {\n  address = \"${local.base}${var.suffix}\"\n  base = %q\n}\n", s.url))
	s.write("a.tf", block("app", "1"))
	s.iac("init")

	must.Hold(t, s.exits(1, "apply", "-f", "a.tf", "-var=suffix=-prod", "-auto-approve"), "Backend")
	must.Hold(t, s.kl("apply", "-f", "a.tf", "-auto-approve"), "reduced")
}

func TestABlockThatStillMeansWhatInitRecorded(t *testing.T) {
	withBoth(t, func(t *testing.T, s *site) {
		s.write("backend.tf", backend(""))
		s.write("a.tf", block("app", "1"))
		s.iac("init", "-backend-config=address="+s.url)

		s.write("backend.tf", backend(fmt.Sprintf("address = %q", s.url)))
		must.Hold(t, s.kl("apply", "-f", "a.tf", "-auto-approve"), "reduced")
	})
}

func TestACloudBlockUnderAnOverride(t *testing.T) {
	withBoth(t, func(t *testing.T, s *site) {
		s.write("backend.tf", "terraform {\n  cloud {\n    hostname = \"localhost\"\n    organization = \"o\"\n  }\n}\n")
		s.write("backend_override.tf.json", fmt.Sprintf(`{"terraform": {"backend": {"http": {"address": %q, "username": "u", "password": %q}}}}`, s.url, lab.OperatorToken))
		s.write("a.tf", block("app", "1"))
		s.iac("init")

		must.Hold(t, s.kl("plan", "-f", "a.tf", "--out", "saved"), "reduced")
		s.requireNotSaved(lab.OperatorToken)
		s.kl("apply", "saved")
		s.requireInput("app", "1")
	})
}

// requireWorksWith plans and applies on a slice and on the trunk, with no credentials but those of a backend block.
func (s *site) requireWorksWith(settings, secret string) {
	s.unsetenv("TF_HTTP_")
	s.write("backend.tf", backend(settings))
	s.iac("init")

	for i, scope := range []string{"-f=a.tf", "--full"} {
		s.write("a.tf", block("app", fmt.Sprint(i)))
		said := s.kl("plan", scope, "--out", "saved") + s.kl("apply", "saved")

		s.requireNotSaved(secret)
		s.requireInput("app", fmt.Sprint(i))
		if strings.Contains(said, secret) {
			s.t.Fatalf("kl printed the secret:\n%s", said)
		}
	}
}

func TestCredentialsInTheAddress(t *testing.T) {
	withBoth(t, func(_ *testing.T, s *site) {
		address := strings.Replace(s.url, "://", "://u:"+lab.OperatorToken+"@", 1)
		s.requireWorksWith(fmt.Sprintf("address = %q", address), lab.OperatorToken)
	})
}

func TestCredentialsInHeaders(t *testing.T) {
	t.Parallel()
	s := newSite(t, "tofu")

	forward := httputil.NewSingleHostReverseProxy(must.Get(url.Parse(s.daemon.URL))(t))
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Gateway") != "open" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	defer gateway.Close()

	basic := base64.StdEncoding.EncodeToString([]byte("u:" + lab.OperatorToken))
	settings := fmt.Sprintf("address = %q\nheaders = {\n  authorization = \"Basic %s\"\n  X-Gateway = \"open\"\n}", gateway.URL+lab.StatePath(s.name), basic)
	s.requireWorksWith(settings, basic)
}

// otherBackend serves a state with the output x, and notes the credentials that it is sent.
type otherBackend struct {
	mutex sync.Mutex
	seen  []string
}

func (o *otherBackend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o.mutex.Lock()
	defer o.mutex.Unlock()

	name, password, _ := r.BasicAuth()
	o.seen = append(o.seen, name+":"+password)
	_, _ = w.Write([]byte(`{"version": 4, "serial": 1, "lineage": "a", "outputs": {"x": {"value": "theirs", "type": "string"}}}`))
}

// requireTokenStays reads another backend, whose address and credentials are in TF_HTTP_*, while it plans and applies.
func (s *site) requireTokenStays(addressSetting func(url string) string, scopes ...string) {
	other := &otherBackend{}
	server := httptest.NewServer(other)
	defer server.Close()

	s.setenv("TF_HTTP_ADDRESS="+server.URL, "TF_HTTP_USERNAME=other", "TF_HTTP_PASSWORD=password")
	s.iac("init", "-backend-config=username=u", "-backend-config=password="+lab.OperatorToken)

	for i, scope := range scopes {
		s.write("a.tf", block("first", fmt.Sprint(i))+block("app", "[data.terraform_remote_state.now.outputs.x, data.terraform_remote_state.later.outputs.x]")+fmt.Sprintf(`
data "terraform_remote_state" "now" {
  backend = "http"
  config  = { %s }
}
data "terraform_remote_state" "later" {
  backend    = "http"
  config     = { %[1]s }
  depends_on = [terraform_data.first]
}`, addressSetting(server.URL)))
		s.kl("apply", scope, "-auto-approve")
	}

	other.mutex.Lock()
	defer other.mutex.Unlock()
	must.Equal(s.t, slices.Compact(other.seen), []string{"other:password"})
}

func TestAnotherBackendGetsOnlyItsOwnCredentials(t *testing.T) {
	withBoth(t, func(t *testing.T, s *site) {
		s.write("env.tf", `resource "terraform_data" "env" {
  provisioner "local-exec" { command = "env > ../env" }
}`)
		s.setenv("KL_TOKEN=" + lab.OperatorToken)
		s.requireTokenStays(func(string) string { return "" }, "-f=a.tf", "--full")
		s.requireInput("app", `["theirs","theirs"]`)

		environment := must.Get(os.ReadFile(filepath.Join(s.Dir, "../env")))(t)
		if strings.Contains(string(environment), lab.OperatorToken) {
			t.Fatal("a provisioner saw the token")
		}
	})
}

func TestAnotherBackendBesideAnEncryptedPlan(t *testing.T) {
	t.Parallel()
	s := newSite(t, "tofu")
	s.write("encryption.tf", strings.Replace(encryption, "state { method = method.aes_gcm.m }", "", 1))
	s.setenv("TF_VAR_passphrase=" + passphrase)

	s.requireTokenStays(func(url string) string { return fmt.Sprintf("address = %q", url) }, "--full")
	s.requireInput("app", `["theirs","theirs"]`)
}

func TestEveryPlanNamesItsState(t *testing.T) {
	t.Parallel()
	s := newSite(t, "tofu")
	s.write("a.tf", block("app", "1"))
	s.iac("init")
	name := "default/" + s.name

	for _, scope := range []string{"-f=a.tf", "--full"} {
		must.Hold(t, s.kl("plan", scope, "--out", "saved"), "state: "+name+" on "+s.daemon.URL, "[new-state] warning: the state "+name+" does not exist")
		must.Hold(t, s.exits(1, "apply", scope, "-auto-approve", "--fail-on", "lock-file,new-state"), "refused: --fail-on names new-state")
		must.Hold(t, s.exits(1, "apply", "saved", "--fail-on", "new-state"), "refused: --fail-on names new-state")
	}

	must.Hold(t, s.kl("apply", "saved"), "state: "+name, "does not exist", "version 1 of "+name)
	must.Hold(t, s.kl("plan", "-f", "a.tf", "--json", "--fail-on", "new-state"), `"state":"`+name+`"`, `"reasons":[]`)
	must.Hold(t, s.exits(1, "plan", "--full", "--fail-on", "requested"), "refused")
}
