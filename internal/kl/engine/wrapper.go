package engine

import (
	"slices"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// A wrapper is a program that runs the binary as its child, as those of GitHub's setup actions do. It may pass on no
// signal, die of one before the binary has saved, or take the binary's output with it when it dies. So kl goes around
// it, and finds the binary in the list of processes by an argument that only this run has.

// listedProcess is an entry of that list.
type listedProcess struct {
	pid    int
	parent int
	args   []string
}

// listProcesses leaves out the processes that end meanwhile. One that has ended, or is another user's, may show no arguments.
func listProcesses() []listedProcess {
	pids, _ := process.Pids() // without a list, the wrapper is all that kl can see

	var list []listedProcess
	for _, pid := range pids {
		entry := process.Process{Pid: pid}
		parent, err := entry.Ppid()
		if err != nil {
			continue
		}

		args, _ := entry.CmdlineSlice()
		list = append(list, listedProcess{pid: int(pid), parent: int(parent), args: args})
	}
	return list
}

// waitBehindWrapper returns when no process has the marker any longer. Waiting for the whole process group instead
// would hang on a daemon that a provisioner has started.
func waitBehindWrapper(marker string) {
	for {
		// Listed again each time, since a process may have handed over to a child before it ended.
		list := listProcesses()
		index := slices.IndexFunc(list, func(listed listedProcess) bool { return slices.Contains(listed.args, marker) })
		if index < 0 {
			return
		}

		entry := process.Process{Pid: int32(list[index].pid)}
		for args := list[index].args; slices.Contains(args, marker); {
			time.Sleep(50 * time.Millisecond)
			args, _ = entry.CmdlineSlice()
		}
	}
}

// interruptBehindWrapper interrupts the binary and what it runs, and leaves the wrappers alive.
// It reports false, and does nothing, if the process that kl started is the only one in sight.
func interruptBehindWrapper(marker string, started int) bool {
	pids := behindWrapper(listProcesses(), marker, started)
	if len(pids) == 0 {
		return false
	}
	return interruptEach(pids)
}

// behindWrapper returns the innermost process with the marker, and its descendants.
// It returns nothing if that is the process that kl started.
func behindWrapper(list []listedProcess, marker string, started int) []int {
	byPid := map[int]listedProcess{}
	children := map[int][]int{}
	for _, listed := range list {
		byPid[listed.pid] = listed
		children[listed.parent] = append(children[listed.parent], listed.pid)
	}

	// A fork that has not run another program, such as a subshell, has its parent's arguments. It is never the binary.
	isProgram := func(pid int) bool {
		listed := byPid[pid]
		return slices.Contains(listed.args, marker) && !slices.Equal(listed.args, byPid[listed.parent].args)
	}

	for _, listed := range list {
		if listed.pid == started || !isProgram(listed.pid) {
			continue
		}

		family := []int{listed.pid}
		for i := 0; i < len(family); i++ {
			family = append(family, children[family[i]]...)
		}
		if !slices.ContainsFunc(family[1:], isProgram) {
			return family
		}
	}
	return nil
}
