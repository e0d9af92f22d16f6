package workspace

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Settings returns the backend's settings that have no TF_HTTP_* variable. A saved plan carries them.
func (b Backend) Settings() map[string]json.RawMessage {
	settings := map[string]json.RawMessage{}
	if b.SkipVerify {
		settings["skip_cert_verification"] = json.RawMessage("true")
	}
	if len(b.Headers) > 0 {
		settings["headers"], _ = json.Marshal(b.Headers) // a map of strings always marshals
	}
	return settings
}

// BlankBlock returns a configuration file whose backend leaves address and credentials to TF_HTTP_*.
func (b Backend) BlankBlock() []byte {
	settings, _ := json.Marshal(b.Settings()) // its values are valid JSON
	literal := strings.NewReplacer("${", "$${", "%{", "%%{").Replace(string(settings))
	return []byte(`{"terraform": {"backend": {"http": ` + literal + "}}}\n")
}

// PrivateDataDir fills dir with a view of the data directory that lets TF_HTTP_*
// decide where the state is. The binary rewrites the backend record and copies
// it, password and all, into saved plans, so it gets a blank one of its own.
// A non-nil modules replaces modules.json.
func (w *Workspace) PrivateDataDir(dir string, modules []byte) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(w.DataDir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if name := entry.Name(); name != recordName && (name != "modules" || modules == nil) {
			if err := linkOrCopy(filepath.Join(w.DataDir, name), filepath.Join(dir, name), entry.IsDir()); err != nil {
				return err
			}
		}
	}
	if modules != nil {
		if err := os.Mkdir(filepath.Join(dir, "modules"), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, "modules", "modules.json"), modules, 0o600); err != nil {
			return err
		}
	}
	record, err := w.Backend.blankRecord()
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, recordName), record, 0o600)
}

// linkOrCopy copies where links need a privilege, as on Windows.
func linkOrCopy(from, to string, isDir bool) error {
	if os.Symlink(from, to) == nil {
		return nil
	}
	if isDir {
		return os.CopyFS(to, os.DirFS(from))
	}
	text, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, text, 0o600)
}

// blankRecord keeps the record's hash: while that matches the user's block, the binary takes the record's word.
func (b Backend) blankRecord() ([]byte, error) {
	var record, backend, config map[string]json.RawMessage
	if err := cmp.Or(json.Unmarshal(b.record, &record), json.Unmarshal(record["backend"], &backend), json.Unmarshal(backend["config"], &config)); err != nil {
		return nil, fmt.Errorf("the backend record cannot be read; run `init -reconfigure`: %w", err)
	}
	settings := b.Settings()
	for name := range config {
		config[name] = settings[name]
	}
	var err error
	if backend["config"], err = json.Marshal(config); err != nil {
		return nil, err
	}
	if record["backend"], err = json.Marshal(backend); err != nil {
		return nil, err
	}
	return json.Marshal(record)
}
