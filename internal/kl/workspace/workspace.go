// Package workspace finds a root module's directories and its initialised backend, as the binaries would.
package workspace

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"kld/internal/textfile"
)

// Workspace is one root module on disk. Its paths are absolute.
type Workspace struct {
	// Cwd is where kl was started, as the shell spells it.
	Cwd string
	// Chdir is the -chdir option, or "".
	Chdir string
	// Root has its symbolic links resolved.
	Root    string
	DataDir string
	Backend Backend
}

// Backend is the configuration of the HTTP backend: what `init` recorded, then TF_HTTP_*.
type Backend struct {
	// Type is empty if the directory was never initialised with a backend.
	Type                                string
	Address, LockAddress, UnlockAddress string
	Password                            string
	// SendsPassword is unset where the binaries would leave it out: basic auth needs a user name.
	SendsPassword bool
	// PasswordFromEnv is set if Password is TF_HTTP_PASSWORD.
	PasswordFromEnv               bool
	CACert, ClientCert, ClientKey string
	SkipVerify                    bool
	// Headers leaves out Authorization, whose token becomes the Password.
	Headers map[string]string

	record []byte
}

// Open reads the workspace in the current directory, or in chdir.
func Open(chdir string) (*Workspace, error) {
	cwd, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	w := &Workspace{Cwd: cwd, Chdir: chdir}
	if w.Root, err = filepath.EvalSymlinks(cwd); err == nil {
		w.Root, err = filepath.EvalSymlinks(w.Abs(chdir))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot enter the directory: %w", err)
	}
	w.DataDir = w.Abs(cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform"))
	w.Backend, err = readBackend(filepath.Join(w.DataDir, recordName))
	return w, err
}

// Abs resolves a path that the user gave. As in the binaries, -chdir comes first.
func (w *Workspace) Abs(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(w.Root, path)
}

// LinkedCwd reports whether a plain run would see its directory through a symbolic link.
func (w *Workspace) LinkedCwd() bool { return w.Chdir == "" && w.Cwd != w.Root }

const recordName = "terraform.tfstate"

func readBackend(path string) (Backend, error) {
	var record struct {
		Backend struct {
			Type   string
			Config struct {
				Address            string
				LockAddress        string `json:"lock_address"`
				UnlockAddress      string `json:"unlock_address"`
				Username, Password string
				CACert             string `json:"client_ca_certificate_pem"`
				ClientCert         string `json:"client_certificate_pem"`
				ClientKey          string `json:"client_private_key_pem"`
				SkipVerify         bool   `json:"skip_cert_verification"`
				Headers            map[string]string
			}
		}
	}
	text, err := os.ReadFile(path)
	if text = textfile.Decode(text); err == nil && len(text) > 0 && json.Unmarshal(text, &record) != nil {
		return Backend{}, fmt.Errorf("%s is damaged; run `init -reconfigure`", path)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Backend{}, err
	}
	b, config := Backend{Type: record.Backend.Type, record: text}, record.Backend.Config
	if b.Type != "http" && b.Type != "" {
		return b, nil
	}
	orEnv := func(value, name string) string { return cmp.Or(value, os.Getenv("TF_HTTP_"+name)) }
	b.Address, b.LockAddress, b.UnlockAddress = orEnv(config.Address, "ADDRESS"), orEnv(config.LockAddress, "LOCK_ADDRESS"), orEnv(config.UnlockAddress, "UNLOCK_ADDRESS")
	b.CACert, b.SkipVerify = orEnv(config.CACert, "CLIENT_CA_CERTIFICATE_PEM"), config.SkipVerify
	b.ClientCert, b.ClientKey = orEnv(config.ClientCert, "CLIENT_CERTIFICATE_PEM"), orEnv(config.ClientKey, "CLIENT_PRIVATE_KEY_PEM")
	for name, value := range config.Headers {
		if strings.EqualFold(name, "Authorization") {
			config.Password = cmp.Or(config.Password, strings.TrimPrefix(value, "Bearer "))
			delete(config.Headers, name)
			b.SendsPassword = true
		}
	}
	b.Headers, b.Password = config.Headers, orEnv(config.Password, "PASSWORD")
	b.SendsPassword = b.SendsPassword || orEnv(config.Username, "USERNAME") != ""
	b.PasswordFromEnv = config.Password == "" && b.Password != ""
	return b, nil
}

// RequireInitialised returns an error unless `init` has set up the HTTP backend here.
func (w *Workspace) RequireInitialised() error {
	switch w.Backend.Type {
	case "http":
		return nil
	case "":
		return fmt.Errorf(`%s has not been initialised with a backend; add a backend "http" block that points at kld, and run `+"`tofu init` or `terraform init`", w.Root)
	}
	return fmt.Errorf(`%s uses the %q backend; point a backend "http" block at kld, and run `+"`init -migrate-state`", w.Root, w.Backend.Type)
}
