package console

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/google/uuid"

	"kld/internal/api"
	"kld/internal/testkit/issuertest"
	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/internal/testkit/showcase"
	"kld/pkg/model"
)

func TestFromACloudIDToASecretAndItsAuditRecord(t *testing.T) {
	s := newSite(t)
	b := s.newBrowser(t)

	// A link leads through the form to where it was going.
	b.open("/ui/?only=drifted")
	b.enterToken("wrong")
	b.wasRefused(http.StatusUnauthorized)
	b.shows("wrong, expired or revoked")
	b.enterToken(s.Tokens[showcase.Admin])
	b.shows("platform", "13 drifted")
	b.lacks("sandbox")
	must.Equal(t, evaluate[string](b, `document.cookie`), "")

	// Unlike a keyboard, chromedp sends the character even if the page has taken the key, so that is deleted again.
	b.run(chromedp.KeyEvent("/"))
	b.leave(chromedp.KeyEvent("\b" + showcase.ID(showcase.Database, 0) + "\r"))
	b.shows("With this id")
	b.follow(showcase.Database)
	b.shows("db.r6g.2xlarge", showcase.Writer)
	b.lacks(showcase.Password)

	b.run(b.click("Reveal"))
	b.shows(showcase.Password + "-2")

	b.open("/ui/environments/prod/audit?action=value.")
	b.shows("value.reveal", "password of "+showcase.Database)
	b.lacks(showcase.Password)

	b.run(chromedp.Click(chromedp.CSS(".account summary")))
	b.follow("Sign out")
	b.open(platform)
	b.shows("Sign in to kld")
}

func TestWalkingTheMapAndTheGraph(t *testing.T) {
	b := newSite(t).signedIn(t, showcase.Viewer)

	b.follow("platform")
	b.follow("network")
	b.follow("aws_vpc")
	b.follow("aws_vpc.main")
	b.shows("cidr_block", "Your role shows no values")
	b.lacks("10.20.0.0")

	// Eighteen services are too many to draw, even folded.
	b.follow("Dependencies")
	b.shows("Blast radius: 146 blocks")
	b.follow("more blocks")
	b.follow("support")
	b.shows("Inside module.support")
	b.follow("support.aws_db_instance.main")
	b.shows("module.support.aws_db_instance.main", "Depends on 5 blocks")

	b.follow("Drift")
	b.shows("Gone from the cloud", "ingress")
	b.lacks("opened_by")

	b.open(platform + "/resource?address=module.billing.aws_db_instance.mian")
	b.wasRefused(http.StatusNotFound)
	b.follow(showcase.Database)

	b.open(platform + "/rollback?to=1")
	b.wasRefused(http.StatusForbidden)
	b.shows("needs the write role")
}

func TestARollbackFailsSafelyOnceTheStateHasMovedOn(t *testing.T) {
	s := newSite(t)
	b := s.signedIn(t, showcase.Writer)

	b.open(platform + "/history?address=" + showcase.Database)
	b.shows("Move billing to a larger instance", "Upgrade billing to PostgreSQL 17")
	b.lacks(showcase.Password)
	b.follow("Roll back to before this")
	b.shows("db.r6g.large", "kl rollback resource "+showcase.Database+" --to 8 --apply --expect-version 9")

	meanwhile := showcase.Change{Member: showcase.Other, State: "prod/platform", Address: showcase.Database, Attributes: map[string]any{"multi_az": false}}
	must.OK(t, s.Apply(meanwhile))

	// The running apply reads nothing of billing, so only the newer version is in the way.
	b.follow("Roll back to version 8")
	b.shows("Nothing was changed", "multi_az", "--expect-version 10")

	b.follow("Roll back to version 8")
	b.shows("The repair is done", "From version 10 to 11", "db.r6g.large")

	b.follow("Kept saves")
	b.follow("Preview the merge")
	b.shows("desired_count", "kl recover")
	b.follow("Merge the save")
	b.shows("The repair is done", "module.pricing.aws_ecs_service.app")

	b.follow("Kept saves")
	b.shows("No save is waiting")
}

func TestAppliesAreLiveAcrossDaemons(t *testing.T) {
	s := newSite(t)
	b := s.signedIn(t, showcase.Admin)

	// The session was begun on one daemon, which also gets all applies. The browser goes on with another.
	replica := labtest.Daemon(t, s.database)
	b.origin = replica.URL
	b.open(platform + "/applies")
	b.shows("Live", showcase.Running.Message, showcase.Running.Address)

	s.waitForRunning(t, uuid.New())
	b.shows(showcase.Writer+" (oncall@laptop) is waiting", "It needs "+showcase.Running.Address)

	id := uuid.New()
	must.Get(s.Begin(id, showcase.Change{Member: showcase.Writer, State: "prod/platform", Address: showcase.Database, Message: "A new apply"}))(t)
	b.shows("A new apply", "2 applying")
	must.Get(s.Client(showcase.Writer, "prod/platform").FinishApply(t.Context(), id, api.FinishApply{Outcome: model.Failed}))(t)
	b.shows("Failed", "1 applying")

	b.follow("Abort…")
	b.shows("Abort this apply?", "kl applies abort")
	b.follow("Abort the apply")
	b.shows("Aborted")

	b.open("/ui/states/staging/sandbox/applies")
	b.follow("Break the lock…")
	b.follow("Break the lock")
	b.shows("Nobody is at work", "Live")

	// An open page does not outlive its token.
	must.OK(t, s.Client("", "prod/platform").RemoveMember(t.Context(), showcase.Admin))
	must.OK(t, s.Client("", "staging/sandbox").WithLock(t.Context(), "test", "test", func(string) error { return nil }))
	b.shows("Sign in to kld")
}

func TestSigningInThroughTheProvider(t *testing.T) {
	issuer := issuertest.Start(t)
	secret := filepath.Join(t.TempDir(), "secret")
	must.OK(t, os.WriteFile(secret, []byte(issuer.ClientSecret), 0o600))

	s := newSite(t, "--oidc-issuer", issuer.URL, "--oidc-client-id", issuer.ClientID, "--oidc-client-secret-file", secret)
	b := s.newBrowser(t)

	issuer.Expect("responder@example.com", true, "on-call")
	b.open("/ui/tokens")
	b.follow("Sign in with your company account")
	b.shows("write in prod", "This session")

	// The token was made for the session, and goes with it.
	b.run(chromedp.Click(chromedp.CSS(".account summary")))
	b.follow("Sign out")
	must.Equal(t, strings.Contains(string(must.Get(s.Call(http.MethodGet, "/v1/tokens", nil))(t)), "responder@"), false)

	b.open("/ui/sign-in/callback?state=other&code=other")
	b.wasRefused(http.StatusBadRequest)
	b.shows("not begun in this browser")
}

func TestKeysAndValuesStayText(t *testing.T) {
	const text = `</title></svg><img src=x onerror=alert(1)>&amp;#?' `
	key := string(labtest.JSON(text))

	s := newSite(t)
	for serial := range 2 {
		state := labtest.State(serial+1,
			labtest.Resource{Name: "base"},
			labtest.Resource{Module: "module.m[" + key + "]", Name: "odd", Keys: []string{key}, Value: fmt.Sprint(text, serial), Needs: []string{"base"}})
		must.Get(s.Call(http.MethodPost, lab.StatePath("odd"), state))(t)
	}

	b := s.newBrowser(t)
	b.open("/ui/states/default/odd")
	b.enterToken(lab.OperatorToken)

	for _, step := range []string{"onerror", "terraform_data", "onerror", "Dependencies", "History", "Roll back to before this", "Roll back to version 1"} {
		b.follow(step)
		b.shows(text)
		must.Equal(t, evaluate[int](b, `document.querySelectorAll("main img").length`), 0)
	}
	b.shows("The repair is done")
}
