// Package standin lets kl take the command line of tofu or terraform.
//
// A call is either kept, which means that kl carries it out on a slice, or handed over to the binary as it is.
// kl keeps only what it knows to mean the same to both (call.go), and only where the backend is kld (backend.go).
// Of a call that is kept, standard output must still read as the binary's (output.go).
package standin

import (
	"path/filepath"
	"strings"

	"kld/internal/kl/engine"
)

// Arguments returns kl's arguments, given those of the process with its name first.
// Under the name kl-tofu or tofu, they are those of `kl tofu`, and likewise for terraform.
func Arguments(process []string) []string {
	name := strings.TrimSuffix(filepath.Base(process[0]), ".exe")
	asCommand := append([]string{strings.TrimPrefix(name, "kl-")}, process[1:]...)

	if _, _, standsIn := Product(asCommand); standsIn {
		return asCommand
	}
	return process[1:]
}

// Product reports whether kl's arguments ask it to stand in for a binary, and returns the binary's own.
func Product(args []string) (product engine.Product, rest []string, standsIn bool) {
	for _, product := range []engine.Product{engine.OpenTofu, engine.Terraform} {
		if len(args) > 0 && args[0] == product.Program() {
			return product, args[1:], true
		}
	}
	return "", nil, false
}
