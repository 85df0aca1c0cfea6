package servers

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
)

// Command says how to run a server.
type Command struct {
	Path string
	Args []string
	Env  []string // added to this process's
	Dir  string
	// Ready returns nil once the server can be used.
	Ready func(context.Context) error
	// StopSignal asks it to shut down. The default is SIGTERM.
	StopSignal os.Signal
	// Unprivileged runs the server as the user "nobody" if the test runs as root. Give it a folder from UnprivilegedDir.
	Unprivileged bool
}

func (c Command) build() *exec.Cmd {
	cmd := exec.Command(c.Path, c.Args...)
	cmd.Env, cmd.Dir = append(os.Environ(), c.Env...), c.Dir
	Isolate(cmd)
	if c.Unprivileged && os.Geteuid() == 0 {
		runAsNobody(cmd)
	}
	return cmd
}

// Run runs a command until it exits, such as one that prepares a server's folder.
func Run(t testing.TB, c Command) {
	t.Helper()
	if output, err := c.build().CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", c.Path, err, output)
	}
}

// Process is a server that can be stopped, killed and started again with the same command, and so on the same port.
// Its methods may be called from any goroutine, and report a failure with t.Errorf.
type Process struct {
	t       testing.TB
	command Command
	log     string

	mu     sync.Mutex
	cmd    *exec.Cmd // nil while stopped
	exited context.Context
}

// newProcess returns a server that isn't running yet, and that is stopped when the test ends.
func newProcess(t testing.TB, c Command) *Process {
	p := &Process{t: t, command: c, log: filepath.Join(t.TempDir(), "server.log")}
	t.Cleanup(p.Stop)
	return p
}

// Start starts a server and waits until it is ready.
func Start(t testing.TB, c Command) *Process {
	p := newProcess(t, c)
	p.mustStart()
	return p
}

func (p *Process) mustStart() {
	if !p.Start() {
		p.t.FailNow()
	}
}

// startTogether starts a cluster's nodes concurrently, since none is ready until a majority runs. They are killed when the test
// ends, since a graceful stop may wait for a majority too.
func startTogether(t testing.TB, commands []Command) (nodes []*Process) {
	var starting sync.WaitGroup
	ready := make([]bool, len(commands))
	for i, command := range commands {
		node := newProcess(t, command)
		nodes = append(nodes, node)
		t.Cleanup(node.Kill)
		starting.Go(func() { ready[i] = node.Start() })
	}
	if starting.Wait(); slices.Contains(ready, false) {
		t.FailNow()
	}
	return nodes
}

// Start starts the server if it isn't running, and reports whether it became ready.
func (p *Process) Start() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cmd != nil {
		return true
	}
	if err := p.start(); err != nil {
		p.t.Errorf("start %s: %v\n%s", filepath.Base(p.command.Path), err, p.Output())
		return false
	}
	return true
}

func (p *Process) start() error {
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := p.command.build()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited, exit := context.WithCancelCause(context.Background())
	go func() {
		_ = cmd.Wait() // the result is also in ProcessState
		exit(fmt.Errorf("it ended: %s", cmd.ProcessState))
	}()
	p.cmd, p.exited = cmd, exited
	return retry(exited, poll, p.command.Ready)
}

// Stop asks the server to shut down, and waits until it has.
func (p *Process) Stop() {
	p.end(func(process *os.Process) { terminate(process, p.command.StopSignal) })
}

// Kill ends the server and its process group at once, as a crash would.
func (p *Process) Kill() { p.end(KillGroup) }

// Restart is Stop and then Start.
func (p *Process) Restart() bool {
	p.Stop()
	return p.Start()
}

func (p *Process) end(signal func(*os.Process)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cmd == nil {
		return
	}
	if p.exited.Err() == nil {
		signal(p.cmd.Process)
	}
	select {
	case <-p.exited.Done():
	case <-time.After(timeout):
		p.t.Errorf("%s did not stop, and was killed\n%s", filepath.Base(p.command.Path), p.Output())
		KillGroup(p.cmd.Process)
		<-p.exited.Done()
	}
	p.cmd = nil
}

// Output is all that the server has printed.
func (p *Process) Output() string {
	output, _ := os.ReadFile(p.log) // absent if it never started
	return string(output)
}

// UnprivilegedDir returns a temporary folder that an Unprivileged command can write to. Call it before Start,
// so that the server stops before the folder is removed.
func UnprivilegedDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "resgen-server-") // t.TempDir's parent is closed to other users
	must(t, err)
	t.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	if os.Geteuid() == 0 {
		must(t, os.Chown(dir, nobody, nobody))
	}
	return dir
}

// nobody is the id of Linux's unprivileged user "nobody", and of its group.
const nobody = 65534
