package standin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"

	"github.com/tidwall/gjson"

	"kld/internal/kl/hcltext"
)

// ApplyOutput makes what the binary prints while it applies a slice's saved plan read like a plain apply.
//
// The binary ends with the outputs, and knows only those of the slice. So they are held back, and Finish prints
// those of the whole state. With -json, the apply also opens with messages that the plan has sent already.
type ApplyOutput struct {
	Out  io.Writer
	Call Call
	// WholeState says that the plan is not a slice's, so that the binary's own outputs are right.
	WholeState bool

	// partial is the start of a line whose end has not come yet.
	partial []byte
	// complete is set once the binary has come to its outputs. With -json, outputsMessage is then what it sent.
	complete       bool
	outputsMessage []byte
	// colourIsReset describes the last line that was passed on. OpenTofu resets that of its closing line only on the next.
	colourIsReset bool
}

// What a provisioner prints has its resource's address in front, so it cannot pass for this line.
var completeLine = regexp.MustCompile(`^(\x1b\[\d*m)*Apply complete! `)

const (
	plain     = "\x1b[0m"
	boldGreen = plain + "\x1b[1m\x1b[32m"
)

func (o *ApplyOutput) Write(text []byte) (int, error) {
	o.partial = append(o.partial, text...)

	end := bytes.LastIndexByte(o.partial, '\n') + 1
	var passed []byte
	for line := range bytes.Lines(o.partial[:end]) {
		if o.passes(line) {
			passed = append(passed, line...)
		}
	}
	o.partial = o.partial[end:]

	_, err := o.Out.Write(passed)
	return len(text), err
}

func (o *ApplyOutput) passes(line []byte) bool {
	if !o.Call.JSON {
		if o.complete {
			return false
		}

		o.complete = !o.WholeState && completeLine.Match(line)
		o.colourIsReset = bytes.HasSuffix(line, []byte(plain+"\n"))
		return true
	}

	switch gjson.GetBytes(line, "type").Str {
	case "version", "planned_change":
		return o.Call.Kind == ApplySaved
	case "outputs":
		o.complete = !o.WholeState
		o.outputsMessage = bytes.Clone(line)
		return o.WholeState
	}
	return true
}

// Finish prints what was held back. It calls fetch only if the binary has come to its outputs.
func (o *ApplyOutput) Finish(fetch func() ([]hcltext.Output, error)) error {
	if !o.complete {
		_, err := o.Out.Write(o.partial)
		return err
	}

	if !o.Call.JSON && !o.colourIsReset {
		_, _ = io.WriteString(o.Out, o.colour(plain))
	}

	outputs, err := fetch()
	if err != nil {
		return err
	}
	if o.Call.JSON {
		return o.printMessage(outputs)
	}

	if len(outputs) > 0 {
		_, err = io.WriteString(o.Out, o.colour(boldGreen)+"\nOutputs:\n\n"+o.colour(plain)+hcltext.Outputs(outputs, o.Call.ShowSensitive))
	}
	return err
}

func (o *ApplyOutput) colour(code string) string {
	if o.Call.NoColor {
		return ""
	}
	return code
}

// printMessage sends the binary's own message, with other outputs in it.
func (o *ApplyOutput) printMessage(outputs []hcltext.Output) error {
	byName := map[string]hcltext.Output{}
	for _, output := range outputs {
		if output.Sensitive {
			output.Value = nil
		}
		byName[output.Name] = output
	}

	var message map[string]json.RawMessage
	if err := json.Unmarshal(o.outputsMessage, &message); err != nil {
		return err
	}

	var err error
	message["@message"] = fmt.Appendf(nil, `"Outputs: %d"`, len(outputs))
	message["outputs"], err = json.Marshal(byName)
	if err != nil {
		return err
	}
	return json.NewEncoder(o.Out).Encode(message)
}
