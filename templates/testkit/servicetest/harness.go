// Package servicetest checks a generated service's configuration, health endpoints, request limits and shutdown. It uses its own
// handlers and settings, so the result doesn't depend on the project's.
package servicetest

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/resgen/resgen/templates/service/service"
)

// These values are for tests only.
const (
	longWait     = time.Minute           // for what should happen at once, on a busy machine
	shortWait    = 50 * time.Millisecond // for a period that a test waits out
	pollInterval = 2 * time.Millisecond  // between checks of a condition
	bodyLimit    = 1 << 10
	maxInFlight  = 2
)

// Settings returns limits that no test reaches by accident. Each test lowers the one that it checks.
func Settings() service.Settings {
	return service.Settings{
		Host: "127.0.0.1", RequestTimeout: longWait, IdleTimeout: longWait, MaxRequestSize: bodyLimit, MaxInFlight: maxInFlight,
		CheckTimeout: longWait, ShutdownGrace: longWait, KillDeadline: 3 * longWait,
	}
}

// Process is a service that runs inside a test, on free loopback ports, with signals that the test sends.
type Process struct {
	Service *service.Service

	t       testing.TB
	signals chan os.Signal
	output  Output
	exited  chan struct{}
	code    int
	client  *http.Client
}

// Start runs svc as service.Main would, and stops it when the test ends.
func Start(t testing.TB, svc *service.Service, args ...string) *Process {
	p := &Process{
		Service: svc, t: t, signals: make(chan os.Signal), exited: make(chan struct{}),
		client: &http.Client{Transport: &http.Transport{}, Timeout: longWait},
	}
	process := service.Process{
		Stdout: &p.output, Stderr: &p.output, Signals: p.signals,
		Listen: func(network, _ string) (net.Listener, error) { return net.Listen(network, "127.0.0.1:0") },
	}
	go func() {
		defer close(p.exited)
		p.code = process.Main(args, nil, func(map[string]string) (*service.Service, error) { return svc, nil })
	}()
	t.Cleanup(func() {
		p.client.CloseIdleConnections()
		p.Terminate()
		p.Terminate()
		p.Wait()
		if t.Failed() {
			t.Logf("the service wrote:\n%s", p.Output())
		}
	})
	return p
}

// AwaitReady returns once the service is ready.
func (p *Process) AwaitReady() *Process {
	p.t.Helper()
	select {
	case <-p.Service.Ready():
	case <-p.exited:
		p.t.Fatalf("exited with %d before it was ready", p.code)
	case <-time.After(longWait):
		p.t.Fatal("never became ready")
	}
	return p
}

// Terminate sends SIGTERM, unless the service has exited.
func (p *Process) Terminate() {
	select {
	case p.signals <- syscall.SIGTERM:
	case <-p.exited:
	}
}

// Wait returns the exit code.
func (p *Process) Wait() int {
	p.t.Helper()
	Receive(p.t, "the exit", p.exited)
	return p.code
}

// WantExit waits for the exit, and checks its code and that the output has each of the phrases.
func (p *Process) WantExit(code int, phrases ...string) {
	p.t.Helper()
	if got := p.Wait(); got != code {
		p.t.Errorf("exit code %d, want %d", got, code)
	}
	for _, phrase := range phrases {
		if !strings.Contains(p.Output(), phrase) {
			p.t.Errorf("the output doesn't say %q", phrase)
		}
	}
}

// Output is what the service has written so far, to standard output or standard error.
func (p *Process) Output() string { return p.output.String() }

// Answer is the outcome of a request.
type Answer struct {
	Status int
	Body   string
	Err    error
}

// Get requests a path from service.API or service.Admin.
func (p *Process) Get(server, path string) Answer { return p.do(http.MethodGet, server, path, "") }

func (p *Process) do(method, server, path, body string) Answer {
	address := p.Service.Address(server)
	if address == nil {
		return Answer{Err: net.ErrClosed}
	}
	request, err := http.NewRequestWithContext(context.Background(), method, "http://"+address.String()+path, strings.NewReader(body))
	if err != nil {
		return Answer{Err: err}
	}
	response, err := p.client.Do(request)
	if err != nil {
		return Answer{Err: err}
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	return Answer{Status: response.StatusCode, Body: string(text), Err: err}
}

// AwaitStatus polls a path on the admin port until it answers with the status, and returns that answer.
func (p *Process) AwaitStatus(path string, status int) (answer Answer) {
	p.t.Helper()
	Eventually(p.t, path+" to answer "+http.StatusText(status), func() bool {
		answer = p.Get(service.Admin, path)
		return answer.Status == status
	})
	return answer
}

// Eventually returns once the condition holds, and fails the test if it never does.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(longWait); !condition(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Receive returns the channel's next value, and fails the test if none comes.
func Receive[T any](t testing.TB, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(longWait):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

// Output collects what is written to it, from any goroutine.
type Output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *Output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(data)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}
