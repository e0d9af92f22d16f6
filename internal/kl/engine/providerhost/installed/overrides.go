package installed

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// DevelopmentOverrides returns a CLI configuration file that has a dev_overrides block, or "".
// With one, the binary may run other programs than those that the lock file selects.
func DevelopmentOverrides() string {
	for _, path := range cliConfigFiles() {
		text, err := os.ReadFile(path)
		if err == nil && hasOverrides(text) {
			return path
		}
	}
	return ""
}

// cliConfigFiles lists the files that either binary may read.
func cliConfigFiles() []string {
	chosen := cmp.Or(os.Getenv("TF_CLI_CONFIG_FILE"), os.Getenv("TERRAFORM_CONFIG"))
	if chosen != "" {
		return []string{chosen}
	}

	home, _ := os.UserHomeDir() // without one, these files are not found
	files := []string{filepath.Join(home, ".tofurc"), filepath.Join(home, ".terraformrc")}
	dirs := []string{filepath.Join(home, ".terraform.d")}

	configHome := os.Getenv("XDG_CONFIG_HOME")
	if configHome != "" {
		files = append(files, filepath.Join(configHome, "opentofu", "tofurc"))
		dirs = append(dirs, filepath.Join(configHome, "opentofu"))
	}

	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir) // it need not exist
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), ".tfrc") || strings.HasSuffix(entry.Name(), ".tfrc.json") {
				files = append(files, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return files
}

// hasOverrides looks at tokens, because the files are in the first version of HCL, which the second cannot always parse.
func hasOverrides(text []byte) bool {
	tokens, _ := hclsyntax.LexConfig(text, "", hcl.InitialPos)

	return slices.ContainsFunc(tokens, func(token hclsyntax.Token) bool {
		return token.Type != hclsyntax.TokenComment && bytes.Contains(token.Bytes, []byte("dev_overrides"))
	})
}
