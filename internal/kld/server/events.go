package server

import (
	"io"
	"slices"
	"time"

	"github.com/gin-gonic/gin"

	"kld/internal/kld/access"
	"kld/internal/kld/activity"
	"kld/pkg/model"
)

const (
	// heartbeat is the longest silence on a stream. Nothing announces that a lease or a token has expired.
	heartbeat = 15 * time.Second
	// eventPause keeps a busy state from making its pages fetch themselves without a break.
	eventPause = 750 * time.Millisecond
)

// The events hold no data. On the first a page fetches itself again, and on the second it asks its user to sign in.
const (
	refreshEvent = "event: refresh\ndata:\n\n"
	endedEvent   = "event: ended\ndata:\n\n"
)

// events is the stream of server-sent events for a live page: of the route's state, or else of all that the caller may view.
// It holds no connection to the database, and looks the session and its token up again before each event.
func (s *Server) events(r *request) error {
	watcher, err := s.browsing.activity.Watch(r.caller.Actor, r.state)
	if err != nil {
		return err
	}
	defer watcher.Close()

	r.gin.Header("Content-Type", "text/event-stream")
	r.gin.Header("Cache-Control", "no-store")
	r.gin.Header("X-Accel-Buffering", "no") // or nginx would hold the events back

	// The first covers what has happened since the page was made.
	event := refreshEvent

	for r.sendEvent(event) && event != endedEvent {
		var isOpen bool
		event, isOpen = s.nextEvent(r, watcher)
		if !isOpen {
			break
		}
	}
	return nil
}

// sendEvent reports whether the client is still there.
func (r *request) sendEvent(event string) bool {
	pace := r.newPace()

	_, err := io.WriteString(&pacedWriter{out: r.gin.Writer, pace: pace}, event)
	if err != nil || pace.control.Flush() != nil {
		return false
	}

	// HTTP/2 resets a stream whose deadline passes, even if nothing is being written.
	_ = pace.control.SetWriteDeadline(time.Time{})
	return true
}

// authenticateAgain leaves the request as it is, which would otherwise gain a layer of context with each event.
func (s *Server) authenticateAgain(c *gin.Context) (model.Caller, error) {
	identified, err := s.console.Identify(c.Request)
	if err != nil {
		return model.Caller{}, err
	}
	return s.auth.Authenticate(identified, peerAddress(c))
}

// nextEvent waits for one. isOpen is false if the stream should just end, whereupon the browser connects again.
func (s *Server) nextEvent(r *request, watcher *activity.Watcher) (event string, isOpen bool) {
	due := time.After(heartbeat)

	for {
		var isDue bool
		select {
		case <-time.After(eventPause):
		case <-r.ctx.Done():
			return "", false
		}

		select {
		case <-watcher.Woken():
		case <-due:
			isDue = true
		case <-r.ctx.Done():
			return "", false
		case <-s.browsing.open.Done():
			return "", false
		}

		caller, err := s.authenticateAgain(r.gin)
		if err == nil && r.state.Environment != "" {
			err = access.RequireRole(caller, r.state.Environment, model.View)
		}
		if kind := model.KindOf(err); kind == model.Unauthenticated || kind == model.Forbidden {
			return endedEvent, true
		}
		if err != nil {
			return "", false
		}

		// Even the time of an event would tell of an environment that the caller may not view.
		mayView := func(environment string) bool { return caller.RoleIn(environment).Includes(model.View) }
		if slices.ContainsFunc(watcher.Take(), mayView) || isDue {
			return refreshEvent, true
		}
	}
}
