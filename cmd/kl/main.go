// Command kl plans, applies, queries and repairs slices of a state that kld holds.
package main

import (
	"os"

	"kld/internal/kl/cli"
	"kld/internal/kl/engine"
	"kld/internal/kl/engine/providerhost"
	"kld/internal/kl/standin"
	"kld/internal/ui"
)

func main() {
	providerhost.RunIfAsked()
	engine.AnswerIfSearched()
	os.Exit(cli.Main(standin.Arguments(os.Args), ui.System()))
}
