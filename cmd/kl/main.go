// Command kl plans, applies, queries and repairs slices of a state that kld holds.
package main

import (
	"os"

	"kld/internal/kl/cli"
	"kld/internal/kl/engine/providerhost"
	"kld/internal/ui"
)

func main() {
	providerhost.RunIfAsked()
	os.Exit(cli.Main(os.Args[1:], ui.System()))
}
