package providerhost

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/signal"
	"syscall"
)

// RunIfAsked makes the program the host process if a session has started it, and then does not return.
// A program that starts sessions calls it before anything else.
func RunIfAsked() {
	if len(os.Args) != 2 || os.Args[1] != argument {
		return
	}

	// Signals are meant for kl, the binary or the providers. They are caught rather than ignored,
	// since providers would inherit that.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	// On Linux this renames the process, so that killing kl by its name spares an apply's providers.
	_ = os.WriteFile("/proc/self/comm", []byte("provider-host"), 0)

	if err := serve(); err != nil {
		_, _ = io.WriteString(os.Stderr, argument+" is for kl's own use: "+err.Error()+"\n")
		os.Exit(1)
	}
	os.Exit(0)
}

// serve is the life of the host process. It ends at kl's word, or when kl and the binary are both gone.
func serve() error {
	requests := json.NewDecoder(inherited(requestsFile))
	answers := json.NewEncoder(inherited(answersFile))
	lifeline := inherited(lifelineFile)

	var request setup
	if err := requests.Decode(&request); err != nil {
		return err
	}

	service := newService(request)
	defer service.stop()

	ctx, end := context.WithCancel(context.Background())
	defer end()
	go func() {
		_, _ = io.Copy(io.Discard, lifeline)
		end()
	}()

	// An answer can only fail because kl is gone, and then the lifeline decides.
	go func() {
		_ = answers.Encode(service.start(ctx))

		for {
			var next notice
			if requests.Decode(&next) != nil {
				return
			}
			if next.Last {
				end()
				return
			}
			_ = answers.Encode(service.conclude(next))
		}
	}()

	<-ctx.Done()
	return nil
}
