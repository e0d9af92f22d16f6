package drift

import (
	"os"
	"path/filepath"
	"testing"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/config/values"
	"kld/internal/testkit/must"
)

// evaluatorOf reads a root module of one file.
func evaluatorOf(t *testing.T, text string) *values.Evaluator {
	dir := t.TempDir()
	must.OK(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(text), 0o600))

	loader := config.Loader{Root: dir, DataDir: filepath.Join(dir, ".terraform")}
	root, unreadable, err := loader.Load()
	must.OK(t, err)
	must.Equal(t, unreadable, nil)

	return values.New(refgraph.Build(root), values.Inputs{Dirs: config.Dirs{Root: dir, Cwd: dir}, Working: dir})
}
