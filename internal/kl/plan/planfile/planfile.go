// Package planfile reads and writes the files of `kl plan --out`.
//
// A file is a zip of kl.json, which holds the Manifest, and plan.tfplan, the
// binary's own saved plan. It holds no token, but it does hold the slice's values.
package planfile

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strconv"

	"github.com/google/uuid"

	"kld/internal/kl/engine/scratch"
	"kld/internal/privatefile"
	"kld/pkg/model"
)

// Format is the version that this kl writes. It reads every earlier one.
const Format = 1

// Manifest is everything that kl needs in order to apply a plan.
type Manifest struct {
	Format int             `json:"format"`
	State  model.StateName `json:"state"`
	Claim  model.Claim     `json:"claim"`
	// Summary is the line that was printed before the plan.
	Summary string `json:"summary"`
	// Empty is set if applying would change nothing at all.
	Empty bool `json:"empty,omitempty"`
	// Beyond are the changes of a full plan that the selection does not reach.
	Beyond []string `json:"beyond,omitempty"`
	// Creates is recorded before the apply, so that it survives a crash; Provenance after it has succeeded.
	Creates    []model.Origin   `json:"creates,omitempty"`
	Provenance model.Provenance `json:"provenance"`
	// Resumes are the unfinished applies whose work the plan takes over.
	Resumes    []uuid.UUID `json:"resumes,omitempty"`
	ModuleDirs ModuleDirs  `json:"module_dirs,omitempty"`
	// ReadsRemoteState is set if terraform_remote_state may be read during the apply.
	ReadsRemoteState bool `json:"reads_remote_state,omitempty"`
	// EphemeralVariables is set if variables must be given again for the apply.
	EphemeralVariables bool `json:"ephemeral_variables,omitempty"`
}

// ModuleDirs are the real directories of a plan's cut modules, by their numbers.
type ModuleDirs []string

// CutDir returns the directory of the cut module with a number.
func CutDir(number int) string { return scratch.ModulesDir + "/" + strconv.Itoa(number) }

var cutDir = regexp.MustCompile(regexp.QuoteMeta(scratch.ModulesDir) + `[/\\](\d+)`)

// Restore makes the binary's messages name the user's own files.
func (dirs ModuleDirs) Restore(text []byte) []byte {
	return cutDir.ReplaceAllFunc(text, func(match []byte) []byte {
		if number, err := strconv.Atoi(string(match[len(scratch.ModulesDir)+1:])); err == nil && number < len(dirs) {
			return []byte(dirs[number])
		}
		return match
	})
}

const (
	manifestName = "kl.json"
	planName     = "plan.tfplan"
)

// Write saves a plan so that only its owner can read it.
func Write(path string, manifest Manifest, plan []byte) error {
	manifest.Format = Format
	text, err := json.MarshalIndent(manifest, "", " ")
	if err != nil {
		return err
	}
	return privatefile.Write(path, func(out io.Writer) error {
		archive := zip.NewWriter(out)
		add := func(name string, content []byte) error {
			member, err := archive.Create(name)
			if err == nil {
				_, err = member.Write(content)
			}
			return err
		}
		return errors.Join(add(manifestName, text), add(planName, plan), archive.Close())
	})
}

// Read opens a saved plan.
func Read(path string) (manifest Manifest, plan []byte, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return manifest, nil, err
	}
	damaged := fmt.Errorf("%s is damaged, or is not a file of `kl plan --out`; to apply a configuration file, write `kl apply -f %[1]s`", path)
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return manifest, nil, damaged
	}
	if _, err := fs.Stat(archive, "tfplan"); err == nil {
		return manifest, nil, fmt.Errorf("%s is a plan of tofu or terraform itself; apply it with that binary", path)
	}
	text, err := fs.ReadFile(archive, manifestName)
	var header struct{ Format int }
	if err != nil || json.Unmarshal(text, &header) != nil || header.Format < 1 {
		return manifest, nil, damaged
	}
	if header.Format > Format {
		return manifest, nil, fmt.Errorf("%s has format %d, and this kl reads up to %d; upgrade kl", path, header.Format, Format)
	}
	if plan, err = fs.ReadFile(archive, planName); err != nil || json.Unmarshal(text, &manifest) != nil {
		return manifest, nil, damaged
	}
	return manifest, plan, nil
}
