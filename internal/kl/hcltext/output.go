package hcltext

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"kld/internal/ui"
	"kld/pkg/statefile"
)

// Output is a root output. It marshals as in the binaries' `output -json`.
type Output struct {
	Name       string          `json:"-"`
	Sensitive  bool            `json:"sensitive"`
	Deprecated string          `json:"deprecated,omitempty"`
	Type       json.RawMessage `json:"type"`
	Value      json.RawMessage `json:"value,omitempty"`

	typed cty.Value
}

// ReadOutputs decodes the outputs of a state.
func ReadOutputs(entries []statefile.Entry) ([]Output, error) {
	outputs := make([]Output, len(entries))
	for i, entry := range entries {
		outputs[i].Name = entry.Name

		// The cause is left out, since it may quote a secret.
		if outputs[i].decode(entry.Body) != nil {
			return nil, fmt.Errorf("the output %s has no value of the type that the state gives it", entry.Name)
		}
	}
	return outputs, nil
}

func (o *Output) decode(body []byte) error {
	if err := json.Unmarshal(body, o); err != nil {
		return err
	}

	valueType, err := ctyjson.UnmarshalType(o.Type)
	if err != nil {
		return err
	}
	o.typed, err = ctyjson.Unmarshal(o.Value, valueType)
	return err
}

// Text returns the value in HCL, even if it is sensitive.
func (o Output) Text() string { return valueText(o.typed, "") }

// Raw returns a string as it is, and a number or a bool as its text.
func (o Output) Raw() (string, error) {
	switch {
	case o.typed.IsNull():
		return "", fmt.Errorf("the output %s is null, which -raw cannot print", o.Name)
	case o.typed.Type() == cty.String:
		return o.typed.AsString(), nil
	case o.typed.Type().IsPrimitiveType():
		return o.Text(), nil
	}
	return "", fmt.Errorf("-raw prints only strings, numbers and bools, and the output %s is of the type %s; use --json", o.Name, o.typed.Type().FriendlyName())
}

// Outputs lists outputs as NAME = VALUE.
func Outputs(outputs []Output, showSensitive bool) string {
	var list strings.Builder
	for _, output := range outputs {
		text := "<sensitive>"
		if showSensitive || !output.Sensitive {
			text = output.Text()
		}
		fmt.Fprintf(&list, "%s = %s\n", ui.Escape(output.Name), text)
	}
	return list.String()
}
