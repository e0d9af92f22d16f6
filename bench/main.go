// Command bench measures kld against its baselines, all in one run. docs/performance.md describes the method.
//
// A run is made of parts, which -parts picks by name. A phase is a part that is repeated on
// each generated estate. A scene is a part that makes its own layout, for one kind of plan.
// Every part checks what it measures: a wrong result fails the run, and a missed target does not.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"kld/internal/testkit/lab"
)

func main() {
	if err := runAsAsked(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "\nbench:", err)
		os.Exit(1)
	}
}

func runAsAsked(args []string) error {
	if len(args) > 1 && roles[args[0]] != nil {
		return roles[args[0]](args[1:])
	}

	o, err := parseOptions()
	if err != nil {
		return err
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return run(ctx, o)
}

// run writes what was measured even if a part has failed, since the others may have taken minutes.
func run(ctx context.Context, o options) error {
	l, err := lab.New()
	if err != nil {
		return err
	}
	defer l.Close()

	measured := &results{
		Machine: describeMachine(),
		Command: strings.Join(append([]string{"go run ./bench"}, os.Args[1:]...), " "),
	}

	if o.aws {
		err = measureAWS(ctx, o, l, measured)
	} else {
		base := rig{options: o, ctx: ctx, lab: l, results: measured}
		err = errors.Join(measureEstates(base), measureScenes(base), measureReleased(base))
	}

	if len(measured.Measurements) == 0 {
		return err
	}
	return errors.Join(err, measured.write(o.out))
}

// announce says what is measured next. The times tell how long each part takes.
func announce(what string) {
	fmt.Fprintln(os.Stderr, time.Now().Format(time.TimeOnly), what)
}
