//go:build unix

package servers

import (
	"os"
	"os/exec"
	"syscall"
)

// Isolate gives a command a process group of its own, so that what it starts can be signalled with it. On Linux it also
// dies with the test.
func Isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
}

func runAsNobody(cmd *exec.Cmd) {
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
}

func terminate(process *os.Process, signal os.Signal) {
	if signal == nil {
		signal = syscall.SIGTERM
	}
	_ = process.Signal(signal)                      // it may have just ended
	_ = syscall.Kill(-process.Pid, syscall.SIGCONT) // it may be paused
}

// KillGroup kills a process that was isolated, and all that it started.
func KillGroup(process *os.Process) { _ = syscall.Kill(-process.Pid, syscall.SIGKILL) }
