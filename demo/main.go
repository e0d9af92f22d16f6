// Command demo shows `kl plan` beside `plan -target` on a generated estate. `make demo` runs it,
// and `make console` serves the same estate for a look at the web console.
package main

import (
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
	console := flag.Bool("console", false, "keep kld running for its console, instead of comparing plans")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, ui.System(), estate.Light.Of(*instances), *console)
	stop()

	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

// demo is a converged estate on a daemon of its own.
type demo struct {
	out       ui.Streams
	workspace *lab.Workspace
	meter     *lab.Meter
	stateSize int64
}

func run(ctx context.Context, out ui.Streams, e estate.Estate, console bool) error {
	l, err := lab.New()
	if err != nil {
		return err
	}
	defer l.Close()

	out.Printf("Building kld and kl, and starting kld on its private PostgreSQL...")

	// Nobody renews the lease of the apply that the console shows as running.
	daemon, err := l.StartDaemon("", "--lease", "24h")
	if err != nil {
		return err
	}
	// Only a daemon that ends in order stops its PostgreSQL.
	defer daemon.Stop(syscall.SIGTERM)

	out.Printf("Loading an estate of %s services, and recording it as converged...", ui.Count(e.Services))
	d := &demo{out: out}
	if err := d.load(ctx, l, daemon, e); err != nil {
		return err
	}

	service := min(3, e.Services-1)
	edit := e.EditService(service, 2)
	out.Printf("Raising one number in %s. kl is not told which file has changed.", edit.Name)
	if err := edit.Write(d.workspace); err != nil {
		return err
	}
	if console {
		return d.serveConsole(ctx, daemon)
	}

	if err := d.comparePlans(ctx, "module."+estate.Service(service)); err != nil {
		return err
	}
	out.Printf("\nTo see this estate in the web console, run `make console` and open the address that it prints.")
	return nil
}

// load stores the estate's state, installs its configuration, and writes the record that a bare plan compares with.
func (d *demo) load(ctx context.Context, l *lab.Lab, daemon *lab.Daemon, e estate.Estate) (err error) {
	d.meter, err = l.NewMeter(daemon)
	if err != nil {
		return err
	}
	d.workspace, err = l.NewWorkspace(d.meter.URL+lab.StatePath("demo"), lab.AnyBinary())
	if err != nil {
		return err
	}
	if err := e.Install(ctx, d.workspace); err != nil {
		return err
	}

	state, err := e.State(ctx, l, lab.AnyBinary())
	if err != nil {
		return err
	}
	d.stateSize = int64(len(state))
	if _, err := daemon.Call(http.MethodPost, lab.StatePath("demo"), state); err != nil {
		return err
	}

	_, err = d.workspace.Run(ctx, "provenance", "record", "--converged")
	return err
}

func (d *demo) comparePlans(ctx context.Context, target string) error {
	bare, err := d.showPlan(ctx, "kl", d.workspace.Kl, "plan")
	if err != nil {
		return err
	}
	targeted, err := d.showPlan(ctx, lab.AnyBinary(), d.workspace.Binary, "plan", "-no-color", "-target="+target)
	if err != nil {
		return err
	}

	if len(bare.changes) == 0 || !slices.Equal(bare.changes, targeted.changes) {
		return errors.New("the two plans differ")
	}

	d.out.Printf("\nThe same %d changes, on a state of %s:\n", len(bare.changes), ui.Bytes(d.stateSize))
	d.out.Table([]string{"command", "time", "on the wire (gzip)"}, [][]string{bare.row, targeted.row})
	return nil
}

// shownPlan is what a plan would change, and its row in the closing table.
type shownPlan struct {
	changes []string
	row     []string
}

// showPlan runs a program, which the user would type as name, and prints the gist of its plan.
func (d *demo) showPlan(ctx context.Context, name, program string, args ...string) (shownPlan, error) {
	typed := name + " " + strings.Join(args, " ")
	d.out.Printf("\n$ %s", typed)

	d.meter.Take()
	began := time.Now()
	plan, err := d.workspace.Command(program, args...).Output(ctx)
	took := time.Since(began)
	if err != nil {
		return shownPlan{}, err
	}

	d.printGist(plan)
	return shownPlan{
		changes: lab.ChangesIn(plan),
		row:     []string{typed, fmt.Sprintf("%.2f s", took.Seconds()), ui.Bytes(d.meter.Take())},
	}, nil
}

// printGist prints a plan's headings and totals, and all that kl says after them.
func (d *demo) printGist(plan string) {
	var isPastChanges bool

	for line := range strings.Lines(plan) {
		isPastChanges = isPastChanges || strings.HasPrefix(line, "Why each block")
		isHeading := strings.HasPrefix(line, "reduced:") || strings.HasPrefix(line, "Plan:") || strings.Contains(line, " will be updated")

		if isHeading || isPastChanges {
			d.out.Printf("%s", strings.TrimRight(line, "\n"))
		}
	}
}
