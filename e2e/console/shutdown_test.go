package console

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"syscall"
	"testing"
	"time"

	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
)

func TestALivePageDoesNotHoldUpAShutdown(t *testing.T) {
	daemon := labtest.Daemon(t, labtest.Database(t), "--shutdown-timeout", "30s")
	client := &http.Client{Jar: must.Get(cookiejar.New(nil))(t), Timeout: time.Minute}

	// Signing in leads on to the stream.
	stream, err := client.PostForm(daemon.URL+"/ui/sign-in?next=/ui/events", url.Values{"token": {lab.OperatorToken}})
	must.OK(t, err)
	defer func() { _ = stream.Body.Close() }()

	daemon.Stop(syscall.SIGTERM)

	// A stream that was cut off, and not ended, would give an error.
	must.Hold(t, string(must.Get(io.ReadAll(stream.Body))(t)), "event: refresh")
}
