package console

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/google/uuid"

	"kld/internal/testkit/lab"
	"kld/internal/testkit/must"
	"kld/internal/testkit/showcase"
	"kld/pkg/model"
)

var screenshots = flag.String("screenshots", "", "directory for a picture of each page in light, dark and narrow")

// backdate spreads the versions over two months, so that the pictures have old changes and new.
const backdate = `
	SET kld.maintenance = on;
	UPDATE kld.versions v SET created_at = now() - interval '7 minutes' * power(3.2, s.head - v.version + 2 * (s.id % 3) * (s.head < 5)::int)
	FROM kld.states s WHERE s.id = v.state_id`

// pages names a page of each kind.
func (s site) pages(t *testing.T) map[string]string {
	state := s.Client(showcase.Admin, "prod/platform")
	status := must.Get(state.Status(t.Context()))(t)
	const database = "?address=" + showcase.Database

	return map[string]string{
		"overview":    "/ui/",
		"search":      "/ui/search?q=billing+db",
		"connections": "/ui/connections",
		"map":         platform,
		"map-drift":   platform + "?colour=drift",
		"resources":   platform + "/resources?module=module.exports",
		"outputs":     platform + "/outputs",
		"resource":    platform + "/resource" + database,
		"history":     platform + "/history" + database,
		"graph":       platform + "/graph" + database,
		"graph-hub":   platform + "/graph?address=module.network.aws_vpc.main",
		"versions":    platform + "/versions",
		"diff":        platform + "/diff?from=5&to=9",
		"applies":     platform + "/applies",
		"apply":       platform + "/applies/" + status.Applies[0].ID.String(),
		"abort":       platform + "/applies/" + status.Applies[0].ID.String() + "/abort",
		"unlock":      "/ui/states/staging/sandbox/unlock",
		"drift":       platform + "/drift",
		"no-drift":    "/ui/states/prod/dns/drift",
		"rollback":    platform + "/rollback" + database + "&to=6",
		"saves":       platform + "/saves",
		"merge":       platform + "/saves/" + status.Recoveries[0].ID.String(),
		"tokens":      "/ui/tokens",
		"trusts":      "/ui/trusts",
		"grants":      "/ui/environments/prod/grants",
		"audit":       "/ui/environments/prod/audit",
		"sign-in":     "/ui/sign-in",
	}
}

// unnamedControls finds what a screen reader could not name.
const unnamedControls = `[...document.querySelectorAll("a, button, summary, input:not([type=hidden])")]
	.filter((e) => !e.textContent.trim() && !e.getAttribute("aria-label") && !e.labels?.length)
	.map((e) => e.outerHTML).join()`

func TestEveryPageFitsANarrowScreen(t *testing.T) {
	s := newSite(t)
	b := s.signedIn(t, showcase.Admin)
	b.run(chromedp.EmulateViewport(390, 800))

	for name, path := range s.pages(t) {
		b.open(path)

		if width := evaluate[int](b, `document.documentElement.scrollWidth`); width > 390 {
			t.Errorf("%s is %d pixels wide", name, width)
		}
		must.Equal(t, evaluate[string](b, unnamedControls), "")
	}

	if *screenshots != "" {
		s.photograph(t, b)
	}
}

func (s site) photograph(t *testing.T, b *browser) {
	must.OK(t, lab.Exec(s.database, backdate))
	waiter := uuid.New()

	for _, look := range []struct {
		name, scheme  string
		width, height int64
	}{{"light", "light", 1280, 800}, {"dark", "dark", 1280, 800}, {"narrow", "light", 390, 1000}} {
		scheme := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}}
		b.run(chromedp.EmulateViewport(look.width, look.height))
		must.Get(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: scheme}))(t)

		for name, path := range s.pages(t) {
			s.waitForRunning(t, waiter)
			b.open(path)
			if evaluate[bool](b, `"events" in document.body.dataset`) {
				b.shows("Live")
			}

			picture := must.Get(chromedp.Run(b.ctx, chromedp.CaptureScreenshot()))(t)
			must.OK(t, os.WriteFile(filepath.Join(*screenshots, name+"-"+look.name+".png"), picture, 0o644))
		}
	}
}

// waitForRunning asks twice for what the running apply holds, as kl does with -lock-timeout.
func (s site) waitForRunning(t *testing.T, id uuid.UUID) {
	change := showcase.Change{Member: showcase.Writer, State: "prod/platform", Address: "module.checkout.aws_ecs_service.app", Message: "Scale checkout"}

	for range 2 {
		_, err := s.Begin(id, change)
		must.Equal(t, model.KindOf(err), model.Locked)
	}
}
