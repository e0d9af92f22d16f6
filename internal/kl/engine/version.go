package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"kld/internal/kl/cachedir"
)

// Version is what a binary says of itself.
type Version struct {
	Product Product
	// Number is the whole of it, such as "1.12.0-beta1".
	Number string
	Major  int
	Minor  int
}

// String returns the version as the binary prints it, such as "OpenTofu v1.11.5".
func (v Version) String() string { return fmt.Sprintf("%s v%s", v.Product, v.Number) }

// Since reports whether v is that product, in that release or a later one.
func (v Version) Since(product Product, major, minor int) bool {
	return v.Product == product && (v.Major > major || v.Major == major && v.Minor >= minor)
}

// ShowTakesVariables reports whether `show` has -var, for the variables that it needs in order to open a plan.
func (v Version) ShowTakesVariables() bool {
	return v.Since(OpenTofu, 1, 8) || v.Since(Terraform, 1, 15)
}

// ApplyTakesVariables reports whether `apply` accepts -var together with a saved plan.
func (v Version) ApplyTakesVariables() bool {
	return v.Since(OpenTofu, 1, 11) || v.Since(Terraform, 1, 10)
}

// ApplyRereadsVariables reports whether `apply` loads TF_VAR_* and the automatic variable files again for a saved plan.
// It then refuses a value that differs from the plan's, and uses one for which the plan took the default.
func (v Version) ApplyRereadsVariables() bool { return v.Since(OpenTofu, 1, 11) }

// A wrapper may print lines of its own around this one.
var versionLine = regexp.MustCompile(`(?m)^(OpenTofu|Terraform) v((\d{1,4})\.(\d{1,4})\.\S+)`)

func parseVersion(output []byte) (version Version, found bool) {
	match := versionLine.FindSubmatch(output)
	if match == nil {
		return Version{}, false
	}

	major, _ := strconv.Atoi(string(match[3])) // the pattern admits only a few digits
	minor, _ := strconv.Atoi(string(match[4]))
	return Version{Product: Product(match[1]), Number: string(match[2]), Major: major, Minor: minor}, true
}

func askVersion(ctx context.Context, path, chdir string) (Version, error) {
	var output bytes.Buffer
	code, err := Binary{Path: path}.Run(ctx, Run{
		Chdir:   chdir,
		Command: "version",
		Env:     map[string]string{"CHECKPOINT_DISABLE": "1", searchVariable: "1"},
		Stdout:  &output,
		Stderr:  &output,
	})
	if err != nil {
		return Version{}, fmt.Errorf("cannot run `%s version`: %w", path, err)
	}

	if bytes.Contains(output.Bytes(), []byte(klAnswer)) {
		return Version{}, errIsKl
	}

	version, found := parseVersion(output.Bytes())
	if code != 0 || !found {
		return Version{}, fmt.Errorf("kl cannot tell whether %s is OpenTofu or Terraform, which load different files; `version` exited with %d and said: %s",
			path, code, bytes.TrimSpace(output.Bytes()))
	}
	return version, nil
}

// knownProgram is what the cache holds for a file. Version is set only for the binary itself:
// what a wrapper or a shim runs can change while its own file does not.
type knownProgram struct {
	Direct  bool
	Version Version
}

var versionCacheLimits = cachedir.Limits{Bytes: 1 << 20, Unused: 90 * 24 * time.Hour}

// identify finds out the version of a program. For a binary that it has seen before, it starts no process.
func identify(ctx context.Context, path, chdir string) (Binary, error) {
	key, err := fileIdentity(path)
	if err != nil {
		return Binary{}, err
	}

	// A cache that cannot be opened only costs time.
	cache, cacheErr := cachedir.Open("binaries")
	var known knownProgram
	var seen bool
	if cacheErr == nil {
		text, found := cache.Get(key)
		seen = found && json.Unmarshal(text, &known) == nil
	}
	if seen && known.Direct {
		return Binary{Path: path, Version: known.Version, Direct: true}, nil
	}

	version, err := askVersion(ctx, path, chdir)
	if err != nil {
		return Binary{}, err
	}

	if cacheErr == nil && !seen {
		if holdsVersionCommand(path) {
			known = knownProgram{Direct: true, Version: version}
		}
		text, _ := json.Marshal(known) // plain fields always marshal
		_ = cache.Put(key, text)
		cache.Trim(versionCacheLimits)
	}
	return Binary{Path: path, Version: version, Direct: known.Direct}, nil
}

// fileIdentity returns a text that changes when a program is replaced, or a link to it is pointed elsewhere.
func fileIdentity(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(resolved)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d %d %s", info.Size(), info.ModTime().UnixNano(), resolved), nil
}

// holdsVersionCommand tells the binaries from all that stands for them, native shims included, by the name of a
// function in them. Go keeps such names even in a stripped file, while some packagers break its build information.
func holdsVersionCommand(path string) bool {
	// In two parts, or kl itself would hold the name.
	name := fmt.Appendf(nil, "/internal/command.(*%sCommand).Run", "Version")

	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()

	window := make([]byte, 1<<20)
	for offset := int64(0); ; offset += int64(len(window) - len(name)) {
		length, err := io.ReadFull(io.NewSectionReader(file, offset, int64(len(window))), window)
		if bytes.Contains(window[:length], name) {
			return true
		}
		if err != nil {
			return false
		}
	}
}
