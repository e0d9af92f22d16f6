package workspace

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"kld/internal/textfile"
)

// recordName is the file in the data directory where `init` records the backend. Despite its name, it is no state.
const recordName = "terraform.tfstate"

// record is the content of that file. It is zero if there is none.
type record struct {
	Version          int    `json:"version"`
	TerraformVersion string `json:"terraform_version,omitempty"`
	Lineage          string `json:"lineage,omitempty"`
	Backend          struct {
		Type string `json:"type"`
		// Config holds every setting that the binary knows. Those that neither the block nor -backend-config gave are null.
		Config map[string]json.RawMessage `json:"config"`
		// Hash is of the block alone. While it matches, the binary takes Config's word.
		Hash uint64 `json:"hash"`
	} `json:"backend"`
}

func readRecord(path string) (record, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return record{}, err
	}

	var found record
	text = textfile.Decode(text)
	if len(text) > 0 && json.Unmarshal(text, &found) != nil {
		return record{}, fmt.Errorf("%s is damaged; run `init -reconfigure`", path)
	}
	return found, nil
}

// SurelyAccepts reports whether the binary would accept a backend "http" block with some settings, without running it.
// It makes the hash that the binaries compare. Should they ever make it otherwise, the answer is merely always no.
func (w *Workspace) SurelyAccepts(settings map[string]cty.Value) bool {
	if chosen := os.Getenv("TF_WORKSPACE"); chosen != "" && chosen != "default" {
		return false
	}

	// The type of a null does not show in the hash.
	block := map[string]cty.Value{}
	for name := range w.record.Backend.Config {
		block[name] = cty.NullVal(cty.String)
	}

	for name, value := range settings {
		if headers, err := convert.Convert(value, cty.Map(cty.String)); err == nil {
			value = headers
		}
		block[name] = value
	}

	hash := cty.TupleVal([]cty.Value{cty.StringVal("http"), cty.ObjectVal(block)}).Hash()
	return uint64(hash) == w.record.Backend.Hash
}

// InitialisedByTerraform reports whether the last `init` here was Terraform's rather than OpenTofu's.
// Neither signs its work, so this goes by the habits of each.
func (w *Workspace) InitialisedByTerraform() bool {
	// Only OpenTofu has this setting, and Terraform refuses a record that holds it.
	_, knowsHeaders := w.record.Backend.Config["headers"]
	if w.record.Backend.Type != "http" || knowsHeaders {
		return false
	}

	// Recent versions of Terraform write their version and no lineage. OpenTofu adds one when it takes such a record over.
	if w.record.TerraformVersion != "" {
		return w.record.Lineage == ""
	}

	lockFile, _ := os.ReadFile(filepath.Join(w.Root, ".terraform.lock.hcl")) // without providers there is none
	heading, _, _ := bytes.Cut(lockFile, []byte("\n"))
	return !bytes.Contains(heading, []byte("tofu init"))
}
