// Package planfile reads and writes the files of `kl plan --out`.
//
// A file is a zip of kl.json, which holds the Manifest and the reasons, and plan.tfplan, the binary's own saved plan.
// Unless that is encrypted, the binary's output and the variables lie beside it. It holds no token, but it does hold the slice's values.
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
	"slices"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/internal/kl/engine"
	"kld/internal/kl/engine/providerhost/installed"
	"kld/internal/privatefile"
	"kld/internal/reason"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// Format is the version that this kl writes. It reads every earlier one.
//
// Since format 2 a file lists its reasons and its binary and keeps its Report, and the binary's plan names a backend that the apply must replace.
const Format = 2

// Manifest is what kl needs to know about a plan in order to apply it.
type Manifest struct {
	// Format is set in a manifest that was read from a file.
	Format int             `json:"format"`
	State  model.StateName `json:"state"`
	Claim  model.Claim     `json:"claim"`
	// Summary is the line that was printed before the plan.
	Summary string `json:"summary"`
	// Empty is set if applying would change nothing at all.
	Empty bool `json:"empty,omitempty"`
	// Beyond are the changes of a full plan that the selection does not reach.
	Beyond []string `json:"beyond,omitempty"`
	// Growth is about how many bytes the apply adds to the state, as its binary writes that.
	Growth int64 `json:"growth,omitempty"`

	// Creates is recorded before the apply, so that it survives a crash; Provenance after it has succeeded.
	Creates    []model.Origin   `json:"creates,omitempty"`
	Provenance model.Provenance `json:"provenance"`
	// Resumes are the unfinished applies whose work the plan takes over.
	Resumes []uuid.UUID `json:"resumes,omitempty"`
	// Settlement is what a successful apply adds to the record. It is nil if there is none to keep.
	Settlement *model.Settlement `json:"settlement,omitempty"`
	// ReadFiles must be as they were for the Settlement to hold.
	ReadFiles ReadFiles `json:"read_files,omitempty"`
	// Declarations are the digests of what the plan changes, by which its apply can tell another checkout.
	Declarations map[addr.Symbol]string `json:"declarations,omitempty"`
	// Refresh is nil if the plan has checked nothing for drift.
	Refresh *Refresh `json:"refresh,omitempty"`
	// OutputUses is told to kld after a successful apply. It is nil if the configuration has no remote state.
	OutputUses *api.OutputUses `json:"output_uses,omitempty"`
	// LendsTokenFor is set if the apply reads a remote state that needs kl's token. It is the server that all of them name.
	LendsTokenFor string `json:"lends_token_for,omitempty"`

	ModuleDirs ModuleDirs `json:"module_dirs,omitempty"`
	// EphemeralVariables is set if variables must be given again for the apply.
	EphemeralVariables bool `json:"ephemeral_variables,omitempty"`
	// Hosting is set if the plan was made through the provider host. Without it, the apply goes the plain way.
	Hosting *Hosting `json:"hosting,omitempty"`
}

// Hosting is what the provider host served for a plan, and so must serve for its apply.
type Hosting struct {
	Providers []installed.Address `json:"providers"`
	// Types are those that the schemas were cut to. Null stands for whole schemas.
	Types []string `json:"types"`
	// RunsProvisioner is set if the apply may run one, and must therefore go the plain way.
	RunsProvisioner bool `json:"runs_provisioner,omitempty"`
}

// Saved is a plan that is ready to be applied, whether or not it has been in a file.
type Saved struct {
	Manifest
	Reasons []reason.Reason `json:"reasons,omitempty"`
	// Binary is the version that made the plan, and the only one that can apply it.
	Binary string `json:"binary,omitempty"`
	// VariableOptions are the -var and -var-file options that the plan was made with. They are left out if the plan
	// NeedsVariablesAgain, since they may then hold what it must not.
	VariableOptions []string `json:"variable_options,omitempty"`

	Report Report `json:"report,omitzero"`

	// Plan is the binary's own saved plan. It is empty if there was nothing to plan.
	Plan []byte `json:"-"`
	// Variables is the plan's engine.VariableValues, or nil if the binary does not need them or they were not kept.
	Variables []byte `json:"-"`
}

// NeedsVariablesAgain reports whether the apply needs variables that the plan cannot give it.
func (s Saved) NeedsVariablesAgain() bool { return s.EphemeralVariables || engine.Encrypted(s.Plan) }

const (
	manifestName = "kl.json"
	planName     = "plan.tfplan"
)

// clearMember is a member of the zip that holds a plan's values in the clear, and that a file may lack.
type clearMember struct {
	name    string
	content *[]byte
}

func (s *Saved) clearMembers() []clearMember {
	return []clearMember{
		{name: "variables.json", content: &s.Variables},
		{name: "plan.txt", content: &s.Report.Text},
		{name: "diagnostics.txt", content: &s.Report.Diagnostics},
		{name: "plan.json", content: &s.Report.JSON},
	}
}

// shortestToken is the length below which a password may occur in a plan by chance. kld's tokens are longer.
const shortestToken = 16

// Write saves a plan so that only its owner can read it. It refuses one that holds any of the tokens.
func Write(path string, saved Saved, tokens ...string) error {
	plan, err := engine.WithoutBackendBlock(saved.Plan)
	if err != nil {
		return fmt.Errorf("the binary's saved plan cannot be read: %w", err)
	}

	// Beside an encrypted plan these would give away its secrets, and its passphrase too.
	isEncrypted := len(plan) > 0 && engine.Encrypted(plan)
	beside := slices.DeleteFunc(saved.clearMembers(), func(member clearMember) bool { return isEncrypted || *member.content == nil })

	for _, token := range tokens {
		holdsToken := func(member clearMember) bool { return bytes.Contains(*member.content, []byte(token)) }
		if len(token) >= shortestToken && (engine.Holds(plan, token) || slices.ContainsFunc(beside, holdsToken)) {
			return errors.New("the saved plan would hold your token, because the configuration, a variable or the state does; pass the token in TF_HTTP_PASSWORD instead")
		}
	}

	saved.Format = Format
	if saved.NeedsVariablesAgain() {
		saved.VariableOptions = nil
	}
	manifest, err := json.MarshalIndent(saved, "", " ")
	if err != nil {
		return err
	}

	return privatefile.Write(path, func(out io.Writer) error {
		archive := zip.NewWriter(out)
		err := errors.Join(addMember(archive, manifestName, manifest), addMember(archive, planName, plan))
		for _, member := range beside {
			err = errors.Join(err, addMember(archive, member.name, *member.content))
		}
		return errors.Join(err, archive.Close())
	})
}

func addMember(archive *zip.Writer, name string, content []byte) error {
	member, err := archive.Create(name)
	if err != nil {
		return err
	}
	_, err = member.Write(content)
	return err
}

// Read opens a saved plan.
func Read(path string) (Saved, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return Saved{}, err
	}
	damaged := fmt.Errorf("%s is damaged, or is not a file of `kl plan --out`; to apply a configuration file, write `kl apply -f %[1]s`", path)

	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return Saved{}, damaged
	}
	if _, err := fs.Stat(archive, "tfplan"); err == nil {
		return Saved{}, fmt.Errorf("%s is a plan of tofu or terraform itself; apply it with that binary", path)
	}

	// The format comes first, since a later one may not decode.
	var header struct{ Format int }
	manifest, err := fs.ReadFile(archive, manifestName)
	if err != nil || json.Unmarshal(manifest, &header) != nil || header.Format < 1 {
		return Saved{}, damaged
	}
	if header.Format > Format {
		return Saved{}, fmt.Errorf("%s has format %d, and this kl reads up to %d; upgrade kl", path, header.Format, Format)
	}

	var saved Saved
	if err := json.Unmarshal(manifest, &saved); err != nil {
		return Saved{}, damaged
	}
	saved.Plan, err = fs.ReadFile(archive, planName)
	if err != nil {
		return Saved{}, damaged
	}

	for _, member := range saved.clearMembers() {
		*member.content, err = fs.ReadFile(archive, member.name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Saved{}, damaged
		}
	}
	return saved, nil
}
