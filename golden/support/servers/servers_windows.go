package servers

import (
	"os"
	"os/exec"
)

// Windows has no signals to send, so there every stop is a kill.

func Isolate(*exec.Cmd) {}

func runAsNobody(*exec.Cmd) {}

func terminate(process *os.Process, _ os.Signal) { KillGroup(process) }

func KillGroup(process *os.Process) { _ = process.Kill() }
