package proxy

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"
)

// NewLogger returns a logger for providers that obeys TF_LOG, TF_LOG_PROVIDER and TF_LOG_PATH as the binary does.
// Without a path, it writes to stderr.
func NewLogger(stderr io.Writer) hclog.Logger {
	setting := cmp.Or(os.Getenv("TF_LOG_PROVIDER"), os.Getenv("TF_LOG"), "off")
	level := hclog.LevelFromString(setting)
	if level == hclog.NoLevel {
		level = hclog.Trace
	}

	output := stderr
	path := os.Getenv("TF_LOG_PATH")
	if path != "" && level != hclog.Off {
		// The binary appends to the same file, and reports it if it cannot.
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
		if err == nil {
			output = file
		}
	}

	return hclog.New(&hclog.LoggerOptions{
		Name:       "provider",
		Level:      level,
		Output:     output,
		JSONFormat: strings.EqualFold(cmp.Or(os.Getenv("TF_LOG"), os.Getenv("TF_LOG_CORE")), "json"),
	})
}

// traceLimit is how much of a crash is shown. The goroutine at fault comes first.
const traceLimit = 32 << 10

// crashRecorder reads a provider's standard error, and keeps what Go prints when a program crashes.
// It relies on go-plugin, which begins each line with a write of its own.
type crashRecorder struct {
	mu    sync.Mutex
	trace []byte
}

func (r *crashRecorder) Write(text []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()

	crashed := r.trace != nil || bytes.HasPrefix(text, []byte("panic: ")) || bytes.HasPrefix(text, []byte("fatal error: "))
	if crashed && len(r.trace) <= traceLimit {
		r.trace = append(r.trace, text...)
	}
	return len(text), nil
}

// report describes the crash of a program, or returns "" if there was none.
func (r *crashRecorder) report(program string) string {
	r.mu.Lock()
	defer r.mu.Unlock()

	if r.trace == nil {
		return ""
	}

	trace := string(r.trace)
	if len(trace) > traceLimit {
		trace += "\n(TF_LOG_PROVIDER=error shows the rest.)\n"
	}
	return fmt.Sprintf("\nStack trace from the %[1]s plugin:\n\n%s\nError: The %[1]s plugin crashed!\n\n"+
		"The fault lies in the provider. Its maintainers will need the trace above.\n", program, trace)
}
