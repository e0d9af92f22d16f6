package installed

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"kld/internal/kl/config"
)

// Module holds the configuration files of one module, by their names.
type Module map[string][]byte

// ModulesOf sorts configuration files, which are named with slashes, into their modules.
func ModulesOf(files map[string][]byte) []Module {
	byDir := map[string]Module{}
	for name, text := range files {
		dir := path.Dir(name)
		if byDir[dir] == nil {
			byDir[dir] = Module{}
		}
		byDir[dir][name] = text
	}
	return slices.Collect(maps.Values(byDir))
}

// ReadModules reads a root module and every module that `init` has installed for it.
func ReadModules(root, dataDir string) ([]Module, error) {
	var manifest config.Manifest
	text, err := os.ReadFile(filepath.Join(dataDir, "modules", "modules.json"))
	if err == nil {
		err = json.Unmarshal(text, &manifest)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the list of installed modules cannot be read: %w", err)
	}

	dirs := map[string]bool{".": true}
	for _, record := range manifest.Modules {
		dirs[filepath.Clean(record.Dir)] = true
	}

	var modules []Module
	for dir := range dirs {
		modules = append(modules, readModule(root, dir))
	}
	return modules, nil
}

// readModule passes over what it cannot read. Either the binary cannot read it either, or the module is no longer called.
func readModule(root, dir string) Module {
	absolute := dir
	if !filepath.IsAbs(dir) {
		absolute = filepath.Join(root, dir)
	}

	module := Module{}
	entries, _ := os.ReadDir(absolute)
	for _, entry := range entries {
		if config.IsConfigFile(entry.Name()) {
			module[filepath.Join(dir, entry.Name())], _ = os.ReadFile(filepath.Join(absolute, entry.Name()))
		}
	}
	return module
}
