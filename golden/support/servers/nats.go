package servers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
)

// NATS is a NATS server with JetStream, in a process of its own so that it can be killed.
type NATS struct {
	*Process
	port int
}

// StartNATS builds the version that go.mod names, and so needs only Go. Its streams survive a restart.
func StartNATS(t testing.TB) *NATS {
	t.Helper()
	program, err := natsProgram()
	must(t, err)
	n := &NATS{port: FreePort(t)}
	n.Process = Start(t, Command{
		Path: program, Args: []string{"-a", "127.0.0.1", "-p", strconv.Itoa(n.port), "-js", "-sd", t.TempDir()},
		Ready: Listening(n.Address()), StopSignal: os.Interrupt,
	})
	return n
}

// Address is the server's host and port.
func (n *NATS) Address() string { return Address(n.port) }

// URL is the server's address as a client takes it.
func (n *NATS) URL() string { return "nats://" + n.Address() }

// natsProgram builds the server, and returns its path. The binary is kept, so it is linked once.
var natsProgram = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, "resgen-harness", "nats-server")
	if output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, "github.com/nats-io/nats-server/v2").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build nats-server: %w\n%s", err, output)
	}
	return path, nil
})
