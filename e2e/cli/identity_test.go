package cli

// These tests use kl as a CI job and as a person would, with an issuer on loopback.

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"kld/internal/testkit/issuertest"
	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
)

// newcomer returns a shell in an empty directory, with no credentials and no logins.
func (tm team) newcomer() *shell {
	user := tm.author()
	user.dir = tm.t.TempDir()
	user.set("KL_CONFIG_DIR", tm.t.TempDir())
	user.set("TF_HTTP_USERNAME", "")
	user.set("TF_HTTP_PASSWORD", "")
	return user
}

// operator returns a shell that administers kld.
func (tm team) operator() *shell {
	operator := tm.newcomer()
	operator.set("KL_SERVER", tm.daemon.URL)
	operator.set("KL_TOKEN", lab.OperatorToken)
	return operator
}

// said runs a script, and returns its standard error too.
func (s *shell) said(script string) string {
	s.t.Helper()
	return s.run("exec 2>&1\n" + script)
}

func (s *shell) fails(script string, texts ...string) {
	s.t.Helper()
	_, err := s.try(script)
	must.Fail(s.t, err, texts...)
}

func TestAJobNeedsNoSecret(t *testing.T) {
	tm := newTeam(t)
	issuer := issuertest.Start(t)
	operator := tm.operator()
	operator.run("kl trust add --env default --role write --issuer " + issuer.URL + " --claim repository_id=42 --claim-json protected=true")
	must.Hold(t, operator.run("kl trust list"), `protected=true repository_id="42"`, tm.daemon.URL)

	job := tm.newcomer()
	job.env = append(job.env, issuer.GitHubJob(issuertest.Claims{"repository_id": "42", "protected": true})...)
	job.write("backend.tf", lab.Backend(tm.daemon.URL+lab.StatePath("app")))
	job.write("main.tf", fmt.Sprintf(configuration, "new"))
	job.fails("KL_AUDIENCE=kld kl tofu init -input=false", "only at the server that KL_SERVER names")

	job.run("kl tofu init -input=false; kl tofu apply -auto-approve")
	must.Equal(t, job.run("kl tofu output -raw value"), "new")
	must.Hold(t, job.run("kl versions"), "job:repo:infra:main")

	// Each of those four runs of kl has exchanged once, and none has left its token in a file.
	must.Equal(t, strings.Count(operator.run("kl audit --action token.exchange --actor repo:infra:main"), "token.exchange"), 4)
	job.run(`if grep -r kld_job_ . "$KL_CONFIG_DIR"; then exit 1; fi`)
	must.Hold(t, operator.said("kl token list"), "4 job tokens")

	job.set("KL_SERVER", tm.daemon.URL+"/")
	job.fails("kl tofu plan -target=terraform_data.app", "gets no token from kl", "kl token print")
	job.run("TF_HTTP_USERNAME=kl TF_HTTP_PASSWORD=$(kl token print) kl tofu plan -target=terraform_data.app")

	operator.run(`kl trust remove "$(kl trust list | awk 'NR == 2 { print $1 }')"`)
	job.fails("kl plan", "this job gets no token", "no trust names")
}

func TestAJobsTokensReachNoOtherServer(t *testing.T) {
	tm := newTeam(t)
	issuer := issuertest.Start(t)
	tm.operator().run("kl trust add --env default --role read --audience kld --issuer " + issuer.URL + " --claim sub=repo:infra:main")

	var requests, withSecrets atomic.Int64
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.Header.Get("Authorization") != "" || r.ContentLength != 0 {
			withSecrets.Add(1)
		}
		w.WriteHeader(http.StatusNotFound)
	}))
	defer other.Close()

	job := tm.newcomer()
	job.set("KL_SERVER", tm.daemon.URL)
	job.set("KL_ID_TOKEN", issuer.Sign(nil))
	job.fails("kl whoami", "set KL_ENVIRONMENT")

	job.set("KL_ENVIRONMENT", "default")
	must.Hold(t, job.run("kl whoami"), "job:repo:infra:main", "expires at")

	job.write("backend.tf", lab.Backend(tm.daemon.URL+lab.StatePath("app")))
	job.run("kl tofu init -input=false -backend-config address=" + other.URL + lab.StatePath("app"))
	job.fails("kl status")
	job.fails("kl whoami --server " + other.URL)

	must.Equal(t, requests.Load() >= 3, true)
	must.Equal(t, withSecrets.Load(), 0)
}

func TestAPersonSignsIn(t *testing.T) {
	issuer := issuertest.Start(t)
	secretFile := filepath.Join(t.TempDir(), "secret")
	must.OK(t, os.WriteFile(secretFile, []byte(issuer.ClientSecret+"\n"), 0o600))

	tm := newTeam(t)
	oncall := tm.newcomer()
	oncall.set("BROWSER", "curl --silent --location")
	oncall.fails("kl login --web "+tm.daemon.URL, "no provider")

	tm.daemon = labtest.Daemon(t, labtest.Database(t),
		"--oidc-issuer", issuer.URL, "--oidc-client-id", issuer.ClientID, "--oidc-client-secret-file", secretFile, "--sign-in-lifetime", "30m")
	operator := tm.operator()
	operator.run("kl grant set default 'group:/eng/on call' write")
	must.Hold(t, operator.run("kl grant list default"), "group:/eng/on call")

	issuer.Expect("oncall@example.com", false, "/eng/on call")
	oncall.fails("kl login --web "+tm.daemon.URL, "is verified")

	issuer.Expect("Oncall@Example.com", true, "/eng/on call")
	must.Hold(t, oncall.said("kl login --web "+tm.daemon.URL), "as member:oncall@example.com", "warning: the token expires")
	oncall.fails("kl token renew", "run `kl login` again")

	oncall.write("backend.tf", lab.Backend(tm.daemon.URL+lab.StatePath("app")))
	oncall.run("kl tofu init -input=false; kl doctor")

	// A token from the operator works as it does without a provider.
	must.Hold(t, operator.said("kl token create --member oncall@example.com"), "never expires")
	oncall.write("token", operator.run("kl token create --member oncall@example.com --expires 2d --renewable 9d"))
	must.Hold(t, oncall.said("kl login <token"), "run `kl token renew`")
	must.Hold(t, oncall.run("kl token renew"), "Renewed", "can extend it up to")
	must.Hold(t, oncall.run("kl token list"), "kl login")
}
