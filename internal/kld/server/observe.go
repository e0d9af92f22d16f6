package server

import (
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/gin-gonic/gin"
)

// observe logs and times every request, including one whose handler panics.
func (s *Server) observe(c *gin.Context) {
	began := time.Now()

	// This bounds how long a refused client can dawdle over a body that nobody reads.
	if c.Request.ContentLength != 0 {
		_ = http.NewResponseController(c.Writer).SetReadDeadline(began.Add(s.limits.ClientTimeout))
	}

	defer func() {
		failure := recover()
		if failure == nil {
			s.logRequest(c, c.Writer.Status(), time.Since(began))
			return
		}

		status := http.StatusInternalServerError
		if cut, isCut := failure.(cutOff); isCut {
			status = cut.status
		} else if failure != http.ErrAbortHandler { //nolint:errorlint // net/http compares it this way too
			slog.Error("panic", "value", fmt.Sprint(failure), "stack", string(debug.Stack()))
		}
		s.logRequest(c, status, time.Since(began))

		// net/http now drops the connection, so the client cannot take half a reply for a whole one.
		panic(http.ErrAbortHandler)
	}()

	c.Next()
}

// logRequest adds a request to the metrics and the log. It gives the route's pattern, and
// neither the path nor the query, where a value or a pasted token may stand.
func (s *Server) logRequest(c *gin.Context, status int, took time.Duration) {
	method := c.Request.Method
	route := c.FullPath()
	if route == "" {
		// A client must not be able to make up labels for the metrics.
		method = "other"
		route = "other"
	}

	s.metrics.Requests.WithLabelValues(method, route, strconv.Itoa(status)).Observe(took.Seconds())

	fields := []slog.Attr{
		slog.String("method", method),
		slog.String("route", route),
		slog.String("state", fmt.Sprintf("%.200s/%.200s", c.Param("environment"), c.Param("state"))),
		slog.Int("status", status),
		slog.Duration("took", took),
		slog.String("actor", callerOf(c).Actor),
		slog.String("from", c.Request.RemoteAddr),
	}
	if failure := c.Errors.Last(); failure != nil {
		fields = append(fields, slog.String("error", failure.Error()))
	}

	slog.LogAttrs(c.Request.Context(), logLevel(route, status), "request", fields...)
}

func logLevel(route string, status int) slog.Level {
	switch {
	case status >= http.StatusInternalServerError:
		return slog.LevelError
	case status < http.StatusBadRequest && !strings.HasPrefix(route, "/v1/"):
		// Probes and scrapes would drown out everything else.
		return slog.LevelDebug
	default:
		return slog.LevelInfo
	}
}
