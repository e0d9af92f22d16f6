package providerhost

import (
	"os"
	"os/exec"
)

// Windows always goes the plain way, since a process there cannot inherit the lifeline. Nothing calls these.

func leadGroup(*exec.Cmd)        {}
func interruptGroup(*os.Process) {}
func killGroup(*os.Process)      {}
func inherited(int) *os.File     { return nil }
