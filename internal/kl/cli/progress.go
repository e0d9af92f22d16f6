package cli

import (
	"io"
	"time"

	"github.com/schollz/progressbar/v3"

	"kld/internal/ui"
)

// largeTransfer is the size in bytes from which a transfer gets a progress bar.
const largeTransfer = 8 << 20

// progress returns a writer that moves a bar by the bytes that it is given. done removes the bar.
// Only a large transfer on a terminal shows one.
func (a *app) progress(label string, size int64) (counter io.Writer, done func()) {
	if size < largeTransfer || !ui.IsTerminal(a.Err) {
		return io.Discard, func() {}
	}

	bar := progressbar.NewOptions64(size,
		progressbar.OptionSetWriter(a.Err),
		progressbar.OptionSetDescription(label),
		progressbar.OptionShowBytes(true),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish())

	return lenientBar{bar: bar}, func() { _ = bar.Finish() }
}

// lenientBar keeps a bar that overshoots its estimate from failing the transfer.
type lenientBar struct {
	bar *progressbar.ProgressBar
}

func (l lenientBar) Write(data []byte) (int, error) {
	_ = l.bar.Add(len(data))
	return len(data), nil
}
