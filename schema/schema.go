// Package schema embeds the numbered migrations of kld's database.
// A released migration is never edited: add the next number instead.
package schema

import (
	"embed"
	"io/fs"
)

//go:embed *.sql
var files embed.FS

// Migrations returns the SQL of each migration, in order. The first has number 1.
func Migrations() ([]string, error) {
	// Glob sorts, and each name starts with its number.
	names, err := fs.Glob(files, "*.sql")
	if err != nil {
		return nil, err
	}

	scripts := make([]string, len(names))
	for i, name := range names {
		script, err := files.ReadFile(name)
		if err != nil {
			return nil, err
		}
		scripts[i] = string(script)
	}
	return scripts, nil
}
