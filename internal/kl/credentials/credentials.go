// Package credentials gets and keeps what kl shows to a server.
//
// The tokens of `kl login` are in a file that only the user can read, one for each server. [SignIn] gets
// such a token through the company's provider. [IdentityToken] gets what a CI job exchanges for its token.
package credentials

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"kld/internal/privatefile"
	"kld/internal/textfile"
)

// Login is what is kept for one server.
type Login struct {
	Token string `json:"token"`
	// CACert is the PEM of the authority that was named at login.
	CACert string `json:"ca_cert,omitempty"`
}

// File is the content of credentials.json. Each server is named as client.ParseServer gives it.
type File struct {
	// Default is the server of the last login.
	Default string           `json:"default,omitempty"`
	Servers map[string]Login `json:"servers"`
}

// Path returns where the file is.
func Path() (string, error) {
	if dir := os.Getenv("KL_CONFIG_DIR"); dir != "" {
		return filepath.Join(dir, "credentials.json"), nil
	}

	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "kl", "credentials.json"), err
}

// Load reads the file. A user without one, or without a home, has no logins.
func Load() (File, error) {
	file := File{Servers: map[string]Login{}}

	path, err := Path()
	if err != nil {
		return file, nil //nolint:nilerr // without a home there are no logins
	}

	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return file, nil
	}
	if err != nil {
		return file, err
	}

	// The parser's own error could quote a part of a token.
	err = json.Unmarshal(textfile.Decode(text), &file)
	if err != nil || file.Servers == nil {
		return file, fmt.Errorf("%s is damaged; remove it, and run `kl login` again", path)
	}
	return file, nil
}

// Save replaces the file.
func (f File) Save() error {
	path, err := Path()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}

	text, err := json.MarshalIndent(f, "", "  ")
	if err != nil {
		return err
	}

	return privatefile.Write(path, func(out io.Writer) error {
		_, err := out.Write(append(text, '\n'))
		return err
	})
}
