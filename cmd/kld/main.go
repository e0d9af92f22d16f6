// Command kld is the state backend's daemon.
package main

import (
	"os"

	"kld/internal/kld/cli"
	"kld/internal/ui"
)

func main() { os.Exit(cli.Main(os.Args[1:], ui.System())) }
