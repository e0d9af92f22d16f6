package apply

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"

	"kld/internal/kl/plan/planfile"
	"kld/internal/testkit/must"
	"kld/internal/ui"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

func TestWhatTheOutputSaysOfAnApply(t *testing.T) {
	const complete = "\x1b[0m\x1b[1m\x1b[32m\nApply complete! Resources: 1 added, 0 changed, 0 destroyed.\n"

	for name, c := range map[string]struct {
		output      string
		interrupted bool
		failed      bool
	}{
		"an error":                   {"\nError: no\n", false, true},
		"an error in colour":         {"\x1b[31m│\x1b[0m \x1b[0m\x1b[1m\x1b[31mError: \x1b[0m\x1b[0m\x1b[1mno\n", false, true},
		"an error as JSON":           {`{"@level":"error","@message":"Error: no"}` + "\n", false, true},
		"a provisioner's error":      {"a.b (local-exec): Error: retrying\n", false, false},
		"an output that quotes one":  {complete + "log = <<EOT\nError: old\nEOT\n", false, false},
		"a nested apply, then error": {"a.b (local-exec): Apply complete! Resources: 1\n\nError: no\n", false, true},
		"silence":                    {"", false, false},
		"silence after an interrupt": {"", true, true},
		"an interrupt that was late": {complete, true, false},
	} {
		if verdictIn([]byte(c.output)).failed(c.interrupted) != c.failed {
			t.Errorf("%s: want failed to be %v", name, c.failed)
		}
	}
}

func TestTheRelayRestoresPathsAndLosesNothing(t *testing.T) {
	var out bytes.Buffer
	stream := must.Get(startRelay(filepath.Join(t.TempDir(), "stderr"), &out, planfile.ModuleDirs{"../db"}))(t)

	must.Get(stream.file.WriteString("Error: on " + planfile.CutDir(0) + "/main.tf\nno line break"))(t)
	must.Equal(t, stream.close(), verdict{sawError: true})
	must.Equal(t, out.String(), "Error: on ../db/main.tf\nno line break")
}

func TestAnErroredStateThatCannotBeMergedIsNamed(t *testing.T) {
	stateWith := func(lineage string) []byte { return (&statefile.File{Header: statefile.NewHeader(lineage, 1)}).Bytes() }

	for name, c := range map[string]struct {
		content []byte
		want    string
	}{
		"a whole state":         {stateWith("trunk"), "kl recover errored.tfstate"},
		"a torn file":           {[]byte(`{"version":`), "kl cannot read it"},
		"another apply's slice": {stateWith(slice.Lineage(uuid.New())), ""},
	} {
		t.Run(name, func(t *testing.T) {
			var said bytes.Buffer
			applier := offline(t, Guards{})
			applier.Streams = ui.Streams{Err: &said}
			must.OK(t, os.WriteFile(applier.erroredState(), c.content, 0o600))

			applier.rescueErroredState(t.Context(), model.Claim{ID: uuid.New()})

			must.Hold(t, said.String(), c.want)
			must.Equal(t, said.Len() == 0, c.want == "")
			must.Equal(t, ErroredFiles(applier.Workspace.Root), []string{"errored.tfstate"})
		})
	}
}

func TestWhoseAKeptSaveIs(t *testing.T) {
	start := time.Now()
	full := model.Apply{ID: uuid.New(), Actor: "oncall", Mode: model.Full, StartedAt: start}
	scoped := model.Apply{ID: uuid.New(), Actor: "oncall", Mode: model.Reduced, StartedAt: start}

	ofSlice := model.Recovery{Apply: &scoped.ID, Actor: "oncall", CreatedAt: start}
	must.Equal(t, isSaveOf(ofSlice, scoped), true)
	must.Equal(t, isSaveOf(ofSlice, full), false)

	must.Equal(t, isSaveOf(model.Recovery{Actor: "oncall", CreatedAt: start.Add(time.Second)}, full), true)
	must.Equal(t, isSaveOf(model.Recovery{Actor: "oncall", CreatedAt: start.Add(-time.Second)}, full), false)
	must.Equal(t, isSaveOf(model.Recovery{Actor: "release", CreatedAt: start.Add(time.Second)}, full), false)
}
