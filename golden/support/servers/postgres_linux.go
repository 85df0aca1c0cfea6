package servers

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// Pause freezes the server and its backends, each of which has a process group of its own.
func (p *Postgres) Pause() {
	p.Process.Pause()
	p.signalBackends(syscall.SIGSTOP)
}

// Resume ends a Pause.
func (p *Postgres) Resume() {
	p.signalBackends(syscall.SIGCONT)
	p.Process.Resume()
}

// Crash sends SIGKILL to the server and its backends, so that no client gets a notice.
func (p *Postgres) Crash() {
	p.Process.Pause() // so that it starts no more backends
	p.signalBackends(syscall.SIGKILL)
	p.Process.Kill()
}

func (p *Postgres) signalBackends(signal syscall.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cmd == nil {
		return
	}
	children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", p.cmd.Process.Pid))
	if err != nil {
		p.t.Errorf("list PostgreSQL's backends: %v", err)
	}
	for child := range strings.FieldsSeq(string(children)) {
		if pid, err := strconv.Atoi(child); err == nil {
			_ = syscall.Kill(pid, signal) // it may have just ended
		}
	}
}
