package privatepg

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

const (
	oldestMajor = 15
	installHint = "install PostgreSQL 15 or later (apt-get install postgresql, dnf install postgresql-server, or brew install postgresql@17), " +
		"name its bin directory in KLD_POSTGRES_BIN, or give kld a --database-url"
)

// Binaries is one installation of PostgreSQL.
type Binaries struct {
	Dir   string
	Major int
}

// Path returns the path of one of its programs.
func (b Binaries) Path(program string) string { return filepath.Join(b.Dir, program) }

func candidateDirs() []string {
	if dir := os.Getenv("KLD_POSTGRES_BIN"); dir != "" {
		return []string{dir}
	}
	var dirs []string
	if onPath, err := exec.LookPath("initdb"); err == nil {
		if resolved, err := filepath.EvalSymlinks(onPath); err == nil {
			dirs = append(dirs, filepath.Dir(resolved))
		}
	}
	for _, pattern := range []string{"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/libexec/postgresql*", "/usr/local/pgsql/bin",
		"/opt/homebrew/opt/postgresql*/bin", "/usr/local/opt/postgresql*/bin"} {
		found, _ := filepath.Glob(pattern) // the patterns are valid
		dirs = append(dirs, found...)
	}
	return dirs
}

var versionText = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// Find returns the installation of the given major version, or the newest if major is 0.
func Find(major int) (Binaries, error) {
	var best Binaries
	for _, dir := range candidateDirs() {
		said, _ := exec.Command(filepath.Join(dir, "postgres"), "--version").Output() // no output, no match
		match := versionText.FindSubmatch(said)
		if match == nil {
			continue
		}
		found, _ := strconv.Atoi(string(match[1]))
		if found == major {
			return Binaries{dir, found}, nil
		}
		if found > best.Major {
			best = Binaries{dir, found}
		}
	}
	switch {
	case major != 0:
		return best, fmt.Errorf("the data directory was made by PostgreSQL %d, which is not installed. Install that version to go on as before. "+
			"To upgrade, run `kld backup FILE` with it, then `kld restore FILE` with the newer one and an empty --data-dir", major)
	case best.Major < oldestMajor:
		return best, errors.New("no PostgreSQL server was found: " + installHint)
	}
	return best, nil
}
