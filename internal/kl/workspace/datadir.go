package workspace

import (
	"encoding/json"
	"os"
	"path/filepath"
)

// DataDirView says how a private data directory differs from the real one.
type DataDirView struct {
	// Modules, unless nil, replaces modules.json.
	Modules []byte
	// Backend, unless nil, replaces all recorded settings of the backend. It maps their names to JSON values.
	//
	// The record keeps its hash. The binary therefore still refuses a backend block that has changed since
	// `init`, and with one that has not, it uses these settings in place of the block's.
	Backend map[string]json.RawMessage
}

// PrivateDataDir replaces dir with a view of the data directory. The binary may rewrite the backend's record in it.
func (w *Workspace) PrivateDataDir(dir string, view DataDirView) error {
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
		name := entry.Name()
		if name == recordName || name == "modules" && view.Modules != nil {
			continue
		}
		if err := linkOrCopy(filepath.Join(w.DataDir, name), filepath.Join(dir, name), entry.IsDir()); err != nil {
			return err
		}
	}

	if view.Modules != nil {
		if err := os.Mkdir(filepath.Join(dir, "modules"), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, "modules", "modules.json"), view.Modules, 0o600); err != nil {
			return err
		}
	}

	text, err := json.Marshal(w.record.withSettings(view.Backend))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, recordName), text, 0o600)
}

// AdoptBackendHash takes the hash from a private data directory, in which the binary has found that the backend
// block still means what `init` recorded. It reports whether the hash is new. The real record stays as it is.
func (w *Workspace) AdoptBackendHash(dir string) (changed bool, err error) {
	private, err := readRecord(filepath.Join(dir, recordName))
	if err != nil {
		return false, err
	}

	changed = private.Backend.Hash != w.record.Backend.Hash
	w.record.Backend.Hash = private.Backend.Hash
	return changed, nil
}

// withSettings relies on the binaries reading a setting that is absent as null.
func (r record) withSettings(settings map[string]json.RawMessage) record {
	if settings != nil {
		r.Backend.Config = settings
	}
	return r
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
