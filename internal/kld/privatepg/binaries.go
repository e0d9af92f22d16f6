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

// usualDirs are where the packages of common systems put PostgreSQL's programs.
var usualDirs = []string{
	"/usr/lib/postgresql/*/bin",
	"/usr/pgsql-*/bin",
	"/usr/libexec/postgresql*",
	"/usr/local/pgsql/bin",
	"/opt/homebrew/opt/postgresql*/bin",
	"/usr/local/opt/postgresql*/bin",
}

// Find returns the installation of the given major version, or the newest if major is 0.
func Find(major int) (Binaries, error) {
	var newest Binaries
	for _, dir := range candidateDirs() {
		found, ok := installationIn(dir)
		if !ok {
			continue
		}

		if found.Major == major {
			return found, nil
		}
		if found.Major > newest.Major {
			newest = found
		}
	}

	if major != 0 {
		return newest, fmt.Errorf("the data directory was made by PostgreSQL %d, which is not installed. Install that version to go on as before. "+
			"To upgrade, run `kld backup FILE` with it, then `kld restore FILE` with the newer one and an empty --data-dir", major)
	}
	if newest.Major < oldestMajor {
		return newest, errors.New("no PostgreSQL server was found: " + installHint)
	}
	return newest, nil
}

func candidateDirs() []string {
	if dir := os.Getenv("KLD_POSTGRES_BIN"); dir != "" {
		return []string{dir}
	}

	var dirs []string

	// What is on the PATH may be a link into the directory that holds the other programs.
	initdb, err := exec.LookPath("initdb")
	if err == nil {
		initdb, err = filepath.EvalSymlinks(initdb)
	}
	if err == nil {
		dirs = append(dirs, filepath.Dir(initdb))
	}

	for _, pattern := range usualDirs {
		found, _ := filepath.Glob(pattern) // the patterns are valid
		dirs = append(dirs, found...)
	}
	return dirs
}

var versionText = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// installationIn asks the server in a directory for its version. A directory with only the client programs has none.
func installationIn(dir string) (Binaries, bool) {
	output, _ := exec.Command(filepath.Join(dir, "postgres"), "--version").Output() // no output, no match

	match := versionText.FindSubmatch(output)
	if match == nil {
		return Binaries{}, false
	}

	major, _ := strconv.Atoi(string(match[1])) // it is digits
	return Binaries{Dir: dir, Major: major}, true
}
