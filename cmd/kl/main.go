// Command kl plans, applies, queries and repairs slices of a state that kld holds.
package main

import (
	"os"

	"kld/internal/klcmd"
	"kld/internal/ui"
)

func main() { os.Exit(klcmd.Main(os.Args[1:], ui.System())) }
