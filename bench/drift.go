package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"kld/internal/testkit/lab"
)

// driftScene measures the memory of `kl drift`. Its time and its API calls are measured with -aws.
const driftScene = "drift"

const (
	driftRound  = "drift, one round"
	driftMemory = "drift: kl's peak memory"
)

func (j *judge) drift() {
	_, aws := j.largest(awsShape)
	j.ratio("AWS: a round of `kl drift`, against a full plan", 1.2, aws(driftRound)/aws(fullPlan))
	j.ratio("AWS: its API calls", 1.2, aws(driftRound+apiCalls)/aws(fullPlan+apiCalls))

	largest, large := j.largest(driftScene)
	small := j.in(column{Shape: driftScene, Instances: largest.Instances / driftEstateRatio})
	j.ratio("memory of `kl drift`, against an estate of a tenth the size", 1.5, large(driftMemory)/small(driftMemory))
}

// measureDrift checks the whole estate, in which nothing has drifted. The full plan that it is held against is measured with the edit.
func (b *awsBench) measureDrift(ctx context.Context) error {
	b.cloud.TakeCalls()
	began := time.Now()
	output, err := b.estate.Run(ctx, "drift", "--json")
	took := time.Since(began)
	if err != nil {
		return err
	}
	if err := requireCleanCheck(output, b.Instances); err != nil {
		return err
	}

	if b.seconds[driftRound] == nil {
		b.names = append(b.names, driftRound)
	}
	b.seconds[driftRound] = append(b.seconds[driftRound], took.Seconds())
	b.calls[driftRound] = append(b.calls[driftRound], float64(b.cloud.TakeCalls()))
	return nil
}

// requireCleanCheck reads the output of `kl drift --json`, which may follow its lines of progress.
func requireCleanCheck(output string, instances int) error {
	var result struct {
		Checked int
		Drift   []json.RawMessage
	}

	_, document, _ := strings.Cut(output, "{")
	if json.Unmarshal([]byte("{"+document), &result) != nil || result.Checked != instances || len(result.Drift) > 0 {
		return fmt.Errorf("kl drift was to check %d instances and find nothing:\n%s", instances, output)
	}
	return nil
}

const (
	// driftEstateRatio is how many times larger the scene's second estate is than its first.
	driftEstateRatio = 10
	// driftBlockSize is the count of each block in them.
	driftBlockSize = 100
)

// measureDriftMemory checks the same number of instances in a small estate and in a large one.
func (s *scene) measureDriftMemory() error {
	fewBlocks := s.scaled(largestPlanned / driftEstateRatio / driftBlockSize)
	limit := s.scaled(20) * driftBlockSize

	for _, blocks := range []int{fewBlocks, fewBlocks * driftEstateRatio} {
		w, err := s.installNullResources(blocks)
		if err != nil {
			return err
		}

		peak, err := s.peakOfDrift(w, limit)
		if err != nil {
			return err
		}
		s.results.add(column{Shape: driftScene, Instances: blocks * driftBlockSize}, driftMemory, byteCount, []float64{float64(peak)})
	}
	return nil
}

// installNullResources returns a converged workspace. The generated estates will not do, since terraform_data cannot drift.
func (s *scene) installNullResources(blocks int) (*lab.Workspace, error) {
	name := fmt.Sprint("drift-", blocks)
	w, err := s.lab.NewWorkspace(s.daemon.URL+lab.StatePath(name), lab.AnyBinary())
	if err != nil {
		return nil, err
	}

	registry := "registry.opentofu.org"
	if lab.AnyBinary() == "terraform" {
		registry = "registry.terraform.io"
	}

	var text bytes.Buffer
	var resources []string
	for block := range blocks {
		fmt.Fprintf(&text, "resource \"null_resource\" \"r%d\" {\n  count    = %d\n  triggers = { index = count.index }\n}\n", block, driftBlockSize)

		var instances []string
		for index := range driftBlockSize {
			instances = append(instances, fmt.Sprintf(`{"index_key":%d,"schema_version":0,"attributes":{"id":"%[1]d","triggers":{"index":"%[1]d"}}}`, index))
		}
		resources = append(resources, fmt.Sprintf(`{"mode":"managed","type":"null_resource","name":"r%d","provider":"provider[\"%s/hashicorp/null\"]","instances":[%s]}`,
			block, registry, strings.Join(instances, ",")))
	}

	if err := w.Write("main.tf", text.String()); err != nil {
		return nil, err
	}
	if _, err := w.IaC(s.ctx, "init"); err != nil {
		return nil, err
	}

	state := fmt.Appendf(nil, `{"version":4,"serial":1,"lineage":"bench","outputs":{},"resources":[%s]}`, strings.Join(resources, ","))
	if _, err := s.daemon.Call(http.MethodPost, lab.StatePath(name), state); err != nil {
		return nil, err
	}

	_, err = w.Run(s.ctx, "provenance", "record", "--converged")
	return w, err
}

// peakOfDrift returns the most memory that kl itself has held. The system's count for an ended process would take in the binary's.
func (s *scene) peakOfDrift(w *lab.Workspace, limit int) (int64, error) {
	kl, err := s.lab.NewProcess(w.Command(w.Kl, "drift", "--json", "--limit", fmt.Sprint(limit)), false)
	if err != nil {
		return 0, err
	}
	if err := kl.Start(); err != nil {
		return 0, err
	}
	defer kl.Kill()

	var peak int64
	deadline := time.Now().Add(s.limit)
	for !kl.Exited() && s.ctx.Err() == nil && time.Now().Before(deadline) {
		peak = max(peak, kl.PeakMemory())
		time.Sleep(10 * time.Millisecond)
	}

	if !kl.Exited() {
		return 0, fmt.Errorf("kl drift has not ended within -limit, which is %s", s.limit)
	}
	return peak, requireCleanCheck(kl.Said(), limit)
}
