// Command bench measures kld against its baselines, all in one run. docs/performance.md describes the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/schollz/progressbar/v3"

	"kld/internal/testkit/estate"
	"kld/internal/testkit/lab"
	"kld/internal/ui"
)

type options struct {
	sizes         []int
	shapes        []estate.Shape
	stateFile     string
	out           string
	runs, history int
	slow          time.Duration

	aws         bool
	awsBinary   string
	awsServices int
	apiDelay    time.Duration
}

func parseOptions() (o options, err error) {
	sizes := flag.String("sizes", "1000,10000,100000", "numbers of instances; above 100000, only the light shape and only the server")
	shapes := flag.String("shapes", "light,dense,wide", "shapes of estate")
	flag.StringVar(&o.stateFile, "state", "", "measure the server on this state file instead of generated estates")
	flag.StringVar(&o.out, "out", "bench-results", "directory for results.json, results.md and chart.svg")
	flag.IntVar(&o.runs, "runs", 5, "repeats of each slow measurement; quick ones get 100 times as many")
	flag.IntVar(&o.history, "history", 1000, "versions of history for the aged state")
	flag.DurationVar(&o.slow, "slow", 90*time.Second, "time for each slow baseline; 0 leaves them out")
	flag.BoolVar(&o.aws, "aws", false, "measure plans and applies with the real AWS provider against moto, instead of generated estates")
	flag.StringVar(&o.awsBinary, "aws-binary", lab.AnyBinary(), "with -aws: tofu or terraform")
	flag.IntVar(&o.awsServices, "aws-services", 40, "with -aws: the number of services, of five resources each")
	flag.DurationVar(&o.apiDelay, "api-delay", 0, "with -aws: a delay for each API call")
	flag.Parse()

	if o.awsServices < 0 || o.apiDelay < 0 {
		return o, errors.New("-aws-services and -api-delay cannot be negative")
	}
	if o.aws && o.stateFile != "" {
		return o, errors.New("-aws makes its own state, so it cannot go with -state")
	}

	for text := range strings.SplitSeq(*sizes, ",") {
		size, err := strconv.Atoi(text)
		if err != nil || size < 1 || size > 2_000_000 {
			return o, fmt.Errorf("-sizes: %q is not a number from 1 to 2000000", text)
		}
		o.sizes = append(o.sizes, size)
	}
	slices.Sort(o.sizes)
	for name := range strings.SplitSeq(*shapes, ",") {
		i := slices.IndexFunc(estate.Shapes, func(s estate.Shape) bool { return s.Name == name })
		if i < 0 {
			return o, fmt.Errorf("-shapes: %q is not light, dense or wide", name)
		}
		o.shapes = append(o.shapes, estate.Shapes[i])
	}
	o.runs = max(o.runs, 1)
	return o, nil
}

func main() {
	if code, isHelper := runHelper(os.Args[1:]); isHelper {
		os.Exit(code)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	o, err := parseOptions()
	if err == nil {
		err = run(ctx, o)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "\nbench:", err)
		os.Exit(1)
	}
}

// largestPlanned is the largest estate that gets a configuration.
const largestPlanned = 100_000

func run(ctx context.Context, o options) error {
	l, err := lab.New()
	if err != nil {
		return err
	}
	defer l.Close()

	measure := measureEstates
	if o.aws {
		measure = measureAWS
	}

	results := &results{Machine: describeMachine(), Command: strings.Join(append([]string{"go run ./bench"}, os.Args[1:]...), " ")}
	if err := measure(ctx, o, l, results); err != nil {
		return err
	}
	return results.write(o.out)
}

// measureEstates takes each generated estate, or the user's own state, through every phase.
func measureEstates(ctx context.Context, o options, l *lab.Lab, results *results) error {
	var subjects []*subject
	for _, shape := range o.shapes {
		for _, size := range o.sizes {
			if size <= largestPlanned || shape.Name == "light" {
				subjects = append(subjects, &subject{column: column{shape.Name, size}, estate: shape.Of(size)})
			}
		}
	}
	if o.stateFile != "" {
		subjects = []*subject{{column: column{Shape: "own"}}}
	}

	bar := progressbar.NewOptions(len(subjects)*len(phases), progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetPredictTime(false),
		progressbar.OptionSetVisibility(ui.IsTerminal(os.Stderr)), progressbar.OptionClearOnFinish())
	for _, s := range subjects {
		s.options, s.ctx, s.lab, s.results = o, ctx, l, results
		for _, phase := range phases {
			label := fmt.Sprintf("%s: %s", s.column, phase.name)
			if bar.Describe(label); !ui.IsTerminal(os.Stderr) {
				fmt.Fprintln(os.Stderr, time.Now().Format(time.TimeOnly), label)
			}
			if err := cmp.Or(ctx.Err(), phase.run(s), s.err); err != nil {
				return fmt.Errorf("%s: %w", label, err)
			}
			_ = bar.Add(1)
		}
	}
	return nil
}

var phases = []struct {
	name string
	run  func(*subject) error
}{
	{"setting up", (*subject).setUp},
	{"whole states", (*subject).measureWholeStates},
	{"the graph", (*subject).measureGraph},
	{"requests and history", (*subject).measureRequests},
	{"load", (*subject).measureLoad},
	{"plans", (*subject).measurePlans},
	{"tearing down", (*subject).tearDown},
}
