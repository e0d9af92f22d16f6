// Command kld is the state backend's daemon.
package main

import (
	"os"

	"kld/internal/kldcmd"
	"kld/internal/ui"
)

func main() { os.Exit(kldcmd.Main(os.Args[1:], ui.System())) }
