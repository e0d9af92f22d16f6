package main

import (
	"errors"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"kld/internal/testkit/estate"
	"kld/internal/testkit/lab"
)

const (
	// largestPlanned is the largest estate that gets a configuration. The targets are set at this size.
	largestPlanned = 100_000
	largestStored  = 2_000_000
)

type options struct {
	parts []string
	// sizes are in ascending order.
	sizes     []int
	shapes    []estate.Shape
	stateFile string
	// releasedDir holds the kl and kld of an earlier release.
	releasedDir string
	out         string

	runs    int
	history int
	slow    time.Duration
	limit   time.Duration

	aws         bool
	awsBinary   string
	awsServices int
	apiDelay    time.Duration
}

func (o options) wants(part string) bool { return slices.Contains(o.parts, part) }

func parseOptions() (o options, err error) {
	parts := flag.String("parts", "", "what to measure; by default all that the other flags allow\n"+
		"on each estate: "+strings.Join(phaseNames(), ", ")+"\n"+
		"on layouts of their own, scaled to the largest size: "+strings.Join(sceneNames(), ", ")+" (or scenes, for all of these)\n"+
		"with -released: "+releasedPart)
	sizes := flag.String("sizes", "1000,10000,100000", "numbers of instances; above 100000, only the light shape and only the server")
	shapes := flag.String("shapes", "light,dense,wide", "shapes of estate")
	flag.StringVar(&o.stateFile, "state", "", "measure the server on this state file instead of generated estates")
	flag.StringVar(&o.releasedDir, "released", "", "directory with the kl and kld of an earlier release, to measure side by side with this tree")
	flag.StringVar(&o.out, "out", "bench-results", "directory for results.json, results.md and chart.svg")

	flag.IntVar(&o.runs, "runs", 5, "repeats of each slow measurement; quick ones get 100 times as many")
	flag.IntVar(&o.history, "history", 1000, "versions of history for the aged state")
	flag.DurationVar(&o.slow, "slow", 90*time.Second, "time for each slow baseline of the part plans; 0 leaves them out")
	flag.DurationVar(&o.limit, "limit", 2*time.Minute, "time after which any other measured command fails its part")

	flag.BoolVar(&o.aws, "aws", false, "measure plans and applies with the real AWS provider against moto, instead of generated estates")
	flag.StringVar(&o.awsBinary, "aws-binary", lab.AnyBinary(), "with -aws: tofu or terraform")
	flag.IntVar(&o.awsServices, "aws-services", 40, "with -aws: the number of services, of five resources each")
	flag.DurationVar(&o.apiDelay, "api-delay", 0, "with -aws: a delay for each API call")
	flag.Parse()

	o.runs = max(o.runs, 1)
	o.sizes, err = parseSizes(*sizes)
	if err != nil {
		return o, err
	}
	o.shapes, err = parseShapes(*shapes)
	if err != nil {
		return o, err
	}
	o.parts, err = o.parseParts(*parts)
	if err != nil {
		return o, err
	}

	switch {
	case o.awsServices < 0 || o.apiDelay < 0:
		return o, errors.New("-aws-services and -api-delay cannot be negative")
	case o.aws && (o.stateFile != "" || o.releasedDir != "" || *parts != ""):
		return o, errors.New("-aws is a run of its own, so it cannot go with -state, -released or -parts")
	case o.releasedDir != "" && !o.wants(releasedPart):
		return o, errors.New("-released is for the part released, which -parts or -state leaves out")
	case o.releasedDir != "":
		o.releasedDir, err = findPrograms(o.releasedDir)
	}
	return o, err
}

func parseSizes(list string) ([]int, error) {
	var sizes []int
	for text := range strings.SplitSeq(list, ",") {
		size, err := strconv.Atoi(text)
		if err != nil || size < 1 || size > largestStored {
			return nil, fmt.Errorf("-sizes: %q is not a number from 1 to %d", text, largestStored)
		}
		sizes = append(sizes, size)
	}

	slices.Sort(sizes)
	return slices.Compact(sizes), nil
}

func parseShapes(list string) ([]estate.Shape, error) {
	var shapes []estate.Shape
	for name := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(estate.Shapes, func(shape estate.Shape) bool { return shape.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("-shapes: %q is not light, dense or wide", name)
		}
		shapes = append(shapes, estate.Shapes[i])
	}
	return shapes, nil
}

func (o options) parseParts(list string) ([]string, error) {
	allowed := phaseNames()
	if o.stateFile == "" {
		allowed = append(allowed, sceneNames()...)
	}
	if o.stateFile == "" && o.releasedDir != "" {
		allowed = append(allowed, releasedPart)
	}
	if list == "" {
		return allowed, nil
	}

	var parts []string
	for name := range strings.SplitSeq(list, ",") {
		switch {
		case slices.Contains(allowed, name):
			parts = append(parts, name)
		case name == "scenes" && o.stateFile == "":
			parts = append(parts, sceneNames()...)
		case name == releasedPart && o.stateFile == "":
			return nil, errors.New("-parts: released needs -released DIR")
		default:
			return nil, fmt.Errorf("-parts: %q is not one of %s", name, strings.Join(allowed, ", "))
		}
	}
	return parts, nil
}

// findPrograms returns the absolute path of a directory that holds kl and kld. They are run from other directories.
func findPrograms(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}

	for _, name := range []string{"kl", "kld"} {
		if _, err := exec.LookPath(filepath.Join(dir, name)); err != nil {
			return "", fmt.Errorf("-released: %w", err)
		}
	}
	return dir, nil
}
