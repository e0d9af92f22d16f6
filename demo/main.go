// Command demo shows `kl plan -f` beside `plan -target` on a generated estate. `make demo` runs it.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"kld/internal/testkit/estate"
	"kld/internal/testkit/lab"
	"kld/internal/ui"
)

func main() {
	instances := flag.Int("instances", 10_000, "size of the estate")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, ui.System(), estate.Shapes[0].Of(*instances))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out ui.Streams, e estate.Estate) error {
	l, err := lab.New()
	if err != nil {
		return err
	}
	defer l.Close()
	out.Printf("Building kld and kl, and starting kld on its private PostgreSQL...")
	daemon, err := l.StartDaemon("")
	if err != nil {
		return err
	}
	defer daemon.Stop(syscall.SIGTERM)
	meter, err := l.NewMeter(daemon)
	if err != nil {
		return err
	}
	binary := lab.AnyBinary()
	out.Printf("Loading an estate of %s services...", ui.Count(e.Services))
	state, err := e.State(ctx, l, binary)
	if err != nil {
		return err
	}
	if _, err := daemon.Call(http.MethodPost, lab.StatePath("demo"), state); err != nil {
		return err
	}
	w, err := l.NewWorkspace(meter.URL+lab.StatePath("demo"), binary)
	if err != nil {
		return err
	}
	service := estate.Service(min(3, e.Services-1))
	out.Printf("Raising one number in %s.tf.", service)
	if err := cmp.Or(e.Install(ctx, w), w.Write(service+".tf", e.ServiceFile(min(3, e.Services-1), 2))); err != nil {
		return err
	}

	var rows, changes [][]string
	for _, command := range [][]string{{w.Kl, "kl", "plan", "-f", service + ".tf"}, {w.Binary, binary, "plan", "-no-color", "-target=module." + service}} {
		meter.Take()
		began := time.Now()
		plan, err := w.Command(command[0], command[2:]...).Output(ctx)
		if err != nil {
			return err
		}
		typed := strings.Join(command[1:], " ")
		rows = append(rows, []string{typed, fmt.Sprintf("%.2f s", time.Since(began).Seconds()), ui.Bytes(meter.Take())})
		changes = append(changes, lab.ChangesIn(plan))
		out.Printf("\n$ %s", typed)
		for line := range strings.Lines(plan) {
			if strings.HasPrefix(line, "reduced:") || strings.HasPrefix(line, "Plan:") || strings.Contains(line, " will be updated") {
				out.Printf("%s", strings.TrimRight(line, "\n"))
			}
		}
	}
	if len(changes[0]) == 0 || !slices.Equal(changes[0], changes[1]) {
		return errors.New("the two plans differ")
	}
	out.Printf("\nThe same %d changes, on a state of %s:\n", len(changes[0]), ui.Bytes(int64(len(state))))
	out.Table([]string{"command", "time", "on the wire (gzip)"}, rows)
	return nil
}
