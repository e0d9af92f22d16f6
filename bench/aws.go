package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"kld/internal/testkit/lab"
)

// The names of the measurements that only the estate on the AWS provider has.
const (
	coldPlan     = "plan, reduced, cache empty"
	plainWayPlan = "plan, reduced, no provider host"
	hostedFull   = "plan, full, by kl"
	floorApply   = "apply, the floor"
	apiCalls     = ": API calls"
)

// awsBench measures plans and applies with the real AWS provider, against moto.
type awsBench struct {
	options
	column
	lab   *lab.Lab
	cloud *lab.Cloud

	// estate holds everything, and floor only the edited resource.
	estate, floor *lab.Workspace

	// names has the measurements in the order in which they were first taken.
	names          []string
	seconds, calls map[string][]float64
}

func measureAWS(ctx context.Context, o options, l *lab.Lab, into *results) error {
	b := &awsBench{
		options: o,
		column:  column{Shape: awsShape, Instances: awsInstances(o.awsServices)},
		lab:     l,
		seconds: map[string][]float64{},
		calls:   map[string][]float64{},
	}

	b.announce("setting up")
	if err := b.setUp(ctx); err != nil {
		return fmt.Errorf("%s: %w", b.column, err)
	}
	b.cloud.SetDelay(o.apiDelay)

	// The commands take turns, so that all meet the same noise.
	for run := range o.runs {
		b.announce(fmt.Sprintf("run %d of %d", run+1, o.runs))
		if err := b.measureEdit(ctx, run+1); err != nil {
			return fmt.Errorf("%s: %w", b.column, err)
		}
		if err := b.measureDrift(ctx); err != nil {
			return fmt.Errorf("%s: %w", b.column, err)
		}
	}

	for _, name := range b.names {
		into.add(b.column, name, seconds, b.seconds[name])
		into.add(b.column, name+apiCalls, plain, b.calls[name])
	}
	return nil
}

func (b *awsBench) announce(phase string) {
	announce(fmt.Sprintf("%s: %s", b.column, phase))
}

func (b *awsBench) setUp(ctx context.Context) error {
	postgres, err := b.lab.StartPostgres()
	if err != nil {
		return err
	}
	daemon, err := b.lab.StartDaemon(postgres.URL("postgres"))
	if err != nil {
		return err
	}
	b.cloud, err = b.lab.StartCloud()
	if err != nil {
		return err
	}

	files := map[string]string{"network.tf": awsNetwork, awsSettingFile: awsSetting("estate", 0)}
	for number := range b.awsServices {
		name := fmt.Sprintf("service_%02d", number)
		files[name+".tf"] = awsService(name)
	}
	b.estate, err = b.converge(ctx, daemon.URL+lab.StatePath("estate"), files)
	if err != nil {
		return err
	}
	b.floor, err = b.converge(ctx, daemon.URL+lab.StatePath("floor"), map[string]string{awsSettingFile: awsSetting("floor", 0)})
	if err != nil {
		return err
	}

	// This fills kl's cache.
	_, err = b.estate.Run(ctx, "plan", "-f", awsSettingFile)
	return err
}

// converge returns a workspace whose files the plain binary has applied.
func (b *awsBench) converge(ctx context.Context, stateURL string, files map[string]string) (*lab.Workspace, error) {
	w, err := b.lab.NewWorkspace(stateURL, b.awsBinary)
	if err != nil {
		return nil, err
	}

	err = b.cloud.Connect(w)
	for name, text := range files {
		err = cmp.Or(err, w.Write(name, text))
	}
	if err != nil {
		return nil, err
	}

	if _, err := w.IaC(ctx, "init"); err != nil {
		return nil, err
	}
	_, err = w.IaC(ctx, "apply", "-auto-approve")
	return w, err
}

// contender is one way to plan or apply the edit.
type contender struct {
	name    string
	command lab.Command
	// begins is how its output must begin.
	begins string
	// slow ones are left out with -slow 0.
	slow bool
}

// measureEdit gives the setting a new value, plans that in every way, and applies it.
func (b *awsBench) measureEdit(ctx context.Context, value int) error {
	err := cmp.Or(b.estate.Write(awsSettingFile, awsSetting("estate", value)), b.floor.Write(awsSettingFile, awsSetting("floor", value)))
	if err != nil {
		return err
	}

	estate, floor := b.estate, b.floor
	reduced := estate.Command(estate.Kl, "plan", "-f", awsSettingFile)
	emptyCache := "KL_CACHE_DIR=" + filepath.Join(b.lab.Dir, fmt.Sprint("empty-cache-", value))

	for _, c := range []contender{
		{name: floorPlan, command: floor.Command(floor.Binary, "plan", "-no-color")},
		{name: reducedPlan, command: reduced, begins: "reduced: "},
		{name: coldPlan, command: withVariable(reduced, emptyCache), begins: "reduced: "},
		{name: plainWayPlan, command: withVariable(reduced, "KL_PROVIDER_HOST=off"), begins: "reduced: ", slow: true},
		{name: targetPlan, command: estate.Command(estate.Binary, "plan", "-no-color", "-target=aws_ssm_parameter.setting"), slow: true},
		{name: fullPlan, command: estate.Command(estate.Binary, "plan", "-no-color"), slow: true},
		{name: hostedFull, command: estate.Command(estate.Kl, "plan", "--full"), begins: "full: ", slow: true},
		{name: floorApply, command: floor.Command(floor.Binary, "apply", "-no-color", "-auto-approve")},
		{name: scopedApply, command: estate.Command(estate.Kl, "apply", "-f", awsSettingFile, "--auto-approve"), begins: "reduced: "},
	} {
		if c.slow && b.slow == 0 {
			continue
		}
		if err := b.measure(ctx, c); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}

func (b *awsBench) measure(ctx context.Context, c contender) error {
	b.cloud.TakeCalls()
	began := time.Now()
	output, err := c.command.Output(ctx)
	took := time.Since(began)
	if err != nil {
		return err
	}

	wanted := []string{"aws_ssm_parameter.setting will be updated in-place"}
	if !strings.HasPrefix(output, c.begins) || !slices.Equal(lab.ChangesIn(output), wanted) {
		return fmt.Errorf("it has planned something other than the edit:\n%s", output)
	}

	if !slices.Contains(b.names, c.name) {
		b.names = append(b.names, c.name)
	}
	b.seconds[c.name] = append(b.seconds[c.name], took.Seconds())
	b.calls[c.name] = append(b.calls[c.name], float64(b.cloud.TakeCalls()))
	return nil
}
