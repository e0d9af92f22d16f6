// Package console drives the console in a real browser. Each test fails if the browser logs an error.
package console

import (
	"context"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/internal/testkit/showcase"
)

func TestMain(m *testing.M) { labtest.Main(m) }

// site is a daemon with the made-up company on it.
type site struct {
	*lab.Daemon
	*showcase.Company
	database string
}

const platform = "/ui/states/prod/platform"

func newSite(t *testing.T, flags ...string) site {
	database := labtest.Database(t)
	daemon := labtest.Daemon(t, database, append(flags, "--lease", "1h")...)

	return site{Daemon: daemon, Company: must.Get(showcase.Load(t.Context(), daemon))(t), database: database}
}

type action = chromedp.Action[chromedp.Void]

// browser is one tab of a Chromium of its own.
type browser struct {
	t   *testing.T
	ctx context.Context
	// origin is the daemon that open goes to.
	origin string

	mu sync.Mutex
	// complaints are the entries of the browser's log.
	complaints []string
}

func (s site) newBrowser(t *testing.T) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(must.Get(lab.Tool("chromium"))(t)),
		chromedp.UserDataDir(must.Get(os.MkdirTemp(labtest.Lab.Dir, "chromium-"))(t)),
		chromedp.WindowSize(1280, 800),
		chromedp.StartTimeout(time.Minute),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		// Chromium does not start as root with its sandbox.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)

	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &browser{t: t, ctx: ctx, origin: s.URL}

	t.Cleanup(func() {
		must.Equal(t, b.takeComplaints(), nil)
		closeTab()
		stopBrowser()
	})

	go b.keepLog(chromedp.Console(ctx))
	return b
}

// signedIn returns a browser in which a member has signed in.
func (s site) signedIn(t *testing.T, member string) *browser {
	b := s.newBrowser(t)
	b.open("/ui/sign-in")
	b.enterToken(s.Tokens[member])
	return b
}

// keepLog runs until the browser is closed. The console's scripts write nothing to the log, so any entry is a complaint.
func (b *browser) keepLog(messages iter.Seq2[chromedp.ConsoleMessage, error]) {
	for message, err := range messages {
		if err != nil {
			return
		}

		// These are Chromium's tips on forms.
		if message.Type == chromedp.ConsoleDebug {
			continue
		}

		b.mu.Lock()
		b.complaints = append(b.complaints, fmt.Sprint(message))
		b.mu.Unlock()
	}
}

func (b *browser) takeComplaints() (complaints []string) {
	b.mu.Lock()
	defer b.mu.Unlock()

	complaints, b.complaints = b.complaints, nil
	return complaints
}

// wasRefused takes out of the log the one error that Chromium writes for a page with a status of failure.
func (b *browser) wasRefused(status int) {
	b.t.Helper()

	labtest.Eventually(b.t, func() error {
		b.mu.Lock()
		defer b.mu.Unlock()

		at := slices.IndexFunc(b.complaints, func(text string) bool { return strings.Contains(text, fmt.Sprint("a status of ", status)) })
		if at < 0 {
			return fmt.Errorf("no page had the status %d: %q", status, b.complaints)
		}
		b.complaints = slices.Delete(b.complaints, at, at+1)
		return nil
	})
}

func (b *browser) run(actions ...action) {
	b.t.Helper()

	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	must.OK(b.t, chromedp.Do(ctx, actions...))
}

// leave runs an action that loads another page, and waits for that.
func (b *browser) leave(step action) {
	b.t.Helper()

	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	must.Get(chromedp.RunResponse(ctx, step))(b.t)
}

func (b *browser) open(path string) {
	b.t.Helper()
	b.leave(chromedp.Navigate(b.origin + path))
}

// enterToken fills in the form for signing in, and presses Enter.
func (b *browser) enterToken(token string) {
	b.t.Helper()
	b.leave(chromedp.SendKeys(chromedp.CSS("#token"), token+"\r"))
}

// control is the script for the first visible link or button whose text holds some words.
func control(words string) string {
	return fmt.Sprintf(`[...document.querySelectorAll("a, button")].find((e) => e.checkVisibility() && e.textContent.includes(%s))`, labtest.JSON(words))
}

// click is a click of the mouse, which hits only what nothing covers.
func (b *browser) click(words string) action {
	b.t.Helper()

	point := evaluate[[]float64](b, `(() => {
		const target = `+control(words)+`;
		if (!target) return [];
		target.scrollIntoView({block: "center", inline: "center"});
		const box = target.getClientRects()[0];
		return [box.x + box.width / 2, box.y + box.height / 2];
	})()`)
	if len(point) == 0 {
		b.t.Fatalf("no link or button says %q:\n%s", words, b.text())
	}
	return chromedp.MouseClickXY(point[0], point[1])
}

// follow clicks what leads to another page.
func (b *browser) follow(words string) {
	b.t.Helper()
	b.leave(b.click(words))
}

func evaluate[T any](b *browser, script string) T {
	b.t.Helper()
	return must.Get(chromedp.Run(b.ctx, chromedp.Evaluate[T](script)))(b.t)
}

func (b *browser) text() string { return evaluate[string](b, `document.body.innerText`) }

// shows waits until the page holds all of some texts.
func (b *browser) shows(texts ...string) {
	b.t.Helper()

	labtest.Eventually(b.t, func() error {
		// This fails while a page gives way to the next.
		shown, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.body.innerText`))
		if err != nil {
			return err
		}

		for _, text := range texts {
			if !strings.Contains(shown, text) {
				return fmt.Errorf("the page lacks %q:\n%s", text, shown)
			}
		}
		return nil
	})
}

// lacks checks the page's source, and so also its attributes and all that is hidden.
func (b *browser) lacks(texts ...string) {
	b.t.Helper()

	source := evaluate[string](b, `document.documentElement.outerHTML`)
	for _, text := range texts {
		if strings.Contains(source, text) {
			b.t.Errorf("%s holds %q", evaluate[string](b, `location.href`), text)
		}
	}
}
