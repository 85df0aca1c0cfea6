package harness

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/resgen/resgen/golden/support/servers"
)

// Patience is the timeout of every wait in this package. It is long, since tests run on busy machines.
const Patience = 2 * time.Minute

const (
	poll     = 10 * time.Millisecond
	tailSize = 30 // lines of a log that a failed test shows
	// noMetadata keeps the AWS SDK from asking the machine's metadata service for credentials.
	noMetadata = "AWS_EC2_METADATA_DISABLED=true"
)

// Env is a set of environment variables.
type Env map[string]string

// With returns a copy, with the variables of others added. Later values win.
func (e Env) With(others ...Env) Env {
	merged := Env{}
	for _, layer := range append([]Env{e}, others...) {
		maps.Copy(merged, layer)
	}
	return merged
}

// List returns the variables in the form of exec.Cmd's Env.
func (e Env) List() (list []string) {
	for name, value := range e {
		list = append(list, name+"="+value)
	}
	return list
}

// Binary is a built program.
type Binary struct {
	Project *Project
	Path    string

	settings Env // the variables in the project's service.env
}

// Start is Launch and then AwaitReady.
func (b *Binary) Start(t testing.TB, overrides Env) *Process {
	t.Helper()
	p := b.Launch(t, overrides)
	p.AwaitReady()
	return p
}

// Launch starts the binary in the project's folder. It inherits no environment variables: it gets those of service.env, free
// loopback ports and overrides. To start it again on the same ports, pass the earlier Process's Env.
func (b *Binary) Launch(t testing.TB, overrides Env, args ...string) *Process {
	t.Helper()
	cmd := exec.Command(b.Path, args...)
	cmd.Dir, cmd.Env = b.Project.Dir, []string{noMetadata}
	return Launch(t, cmd, b.settings.With(Loopback(t), overrides))
}

// Run runs the binary until it exits. Use it for a subcommand, or for a start that should fail.
func (b *Binary) Run(t testing.TB, overrides Env, args ...string) (code int, output string) {
	t.Helper()
	p := b.Launch(t, overrides, args...)
	return p.Wait(), p.Logs()
}

// Loopback returns a loopback HOST, and a free PORT, GRPC_PORT and ADMIN_PORT.
func Loopback(t testing.TB) Env {
	t.Helper()
	free := func() string { return strconv.Itoa(servers.FreePort(t)) }
	return Env{"HOST": "127.0.0.1", "PORT": free(), "GRPC_PORT": free(), "ADMIN_PORT": free()}
}

// Process is a running program. It is killed when the test ends, and the end of its log is shown if the test failed.
// Methods that wait fail the test with t.Fatal, so call those from the test's goroutine.
type Process struct {
	Env Env

	t      testing.TB
	cmd    *exec.Cmd
	exited context.Context // ends when the process does
	log    lockedBuffer
}

// Launch starts any command, such as a Project's `make run`, with env added to the command's own.
func Launch(t testing.TB, cmd *exec.Cmd, env Env) *Process {
	t.Helper()
	exited, exit := context.WithCancel(context.Background())
	p := &Process{Env: env, t: t, cmd: cmd, exited: exited}
	cmd.Env = append(cmd.Env, env.List()...)
	cmd.Stdout, cmd.Stderr = &p.log, &p.log
	servers.Isolate(cmd)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // the result is also in ProcessState
		exit()
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			lines := strings.Split(p.Logs(), "\n")
			t.Logf("the log of process %d ends:\n%s", cmd.Process.Pid, strings.Join(lines[max(len(lines)-tailSize, 0):], "\n"))
		}
	})
	return p
}

// Pid is the process's id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// URL is the address of a path of the API.
func (p *Process) URL(path string) string { return "http://127.0.0.1:" + p.Env["PORT"] + path }

// AdminURL is the address of a path on the admin port.
func (p *Process) AdminURL(path string) string {
	return "http://127.0.0.1:" + p.Env["ADMIN_PORT"] + path
}

// Probe sends a GET for a path on the admin port. The status is 0 if there was no response.
func (p *Process) Probe(path string) (status int, body string) {
	return Request(context.Background(), http.MethodGet, p.AdminURL(path), "")
}

// Ready reports whether /readyz answers 200.
func (p *Process) Ready() bool {
	status, _ := p.Probe("/readyz")
	return status == http.StatusOK
}

// AwaitReady waits until /readyz answers 200.
func (p *Process) AwaitReady() {
	p.t.Helper()
	p.Await("readiness", p.Ready)
}

// AwaitLog waits until the output contains text.
func (p *Process) AwaitLog(text string) {
	p.t.Helper()
	p.Await(strconv.Quote(text)+" in the log", func() bool { return strings.Contains(p.Logs(), text) })
}

// Await is Eventually, but fails at once if the process ends first.
func (p *Process) Await(what string, done func() bool) {
	p.t.Helper()
	Eventually(p.t, what, func() bool {
		p.t.Helper()
		exited := p.Exited()
		if done() {
			return true
		}
		if exited {
			p.t.Fatalf("waiting for %s, the process ended: %s", what, p.cmd.ProcessState)
		}
		return false
	})
}

// Logs is everything that the process has written, to either stream.
func (p *Process) Logs() string { return p.log.String() }

// Signal sends a signal, and doesn't wait.
func (p *Process) Signal(signal os.Signal) {
	if err := p.cmd.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Errorf("send %s: %v", signal, err)
	}
}

// Kill ends the process and its children with SIGKILL, and waits until it is gone.
func (p *Process) Kill() {
	if !p.Exited() {
		servers.KillGroup(p.cmd.Process)
	}
	<-p.exited.Done()
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool { return p.exited.Err() != nil }

// Wait returns the exit code, which is -1 if a signal ended the process.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited.Done():
	case <-time.After(Patience):
		p.t.Fatalf("the process is still running after %s", Patience)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Eventually waits until done returns true, and fails the test after Patience.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(max(poll, time.Since(start)/50)) {
		if time.Since(start) > Patience {
			t.Fatalf("still waiting for %s after %s", what, Patience)
		}
	}
}

// client opens a connection for each request, since net/http may resend a request if a reused connection was closed.
var client = &http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}

// Request makes one request. If there was no complete response the status is 0, and the body is the error.
func Request(ctx context.Context, method, url, body string) (status int, answer string) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(data)
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
