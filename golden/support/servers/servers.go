// Package servers starts real servers for resgen's tests, on free loopback ports, and stops them when the test ends.
//
// A server's program is looked for under $RESGEN_TOOLS/*/bin (the pinned versions), then on PATH, and then where
// Debian puts PostgreSQL. A missing one fails the test.
package servers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
)

const (
	// timeout is how long a server may take to start or stop. It is long, since tests run on loaded machines.
	timeout = 2 * time.Minute
	poll    = 25 * time.Millisecond
)

// Find returns the path of a program. install is the command that would provide it.
func Find(t testing.TB, program, install string) string {
	t.Helper()
	var candidates []string
	if tools := os.Getenv("RESGEN_TOOLS"); tools != "" {
		candidates, _ = filepath.Glob(filepath.Join(tools, "*", "bin", program))
	}
	debian, _ := filepath.Glob(filepath.Join("/usr/lib/postgresql", "*", "bin", program))
	slices.Reverse(debian) // the newest first
	for _, candidate := range slices.Concat(candidates, []string{program}, debian) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	t.Fatalf("%s is not on PATH or under $RESGEN_TOOLS/*/bin; install it with: %s", program, install)
	return ""
}

// Ports come from below the ephemeral range, so that an outgoing connection can't take a server's port while it restarts.
const firstPort, portCount = 10000, 20000

var portsGiven sync.Map

// FreePort returns a loopback port that nothing listens on, and that it hasn't returned before.
func FreePort(t testing.TB) int {
	t.Helper()
	for _, offset := range rand.Perm(portCount) {
		port := firstPort + offset
		if _, given := portsGiven.LoadOrStore(port, true); given {
			continue
		}
		if reserve(t, Address(port)) {
			return port
		}
	}
	t.Fatal("no loopback port is free")
	return 0
}

// reserve reports whether a TCP port is free. It binds the UDP port of the same number until the test ends, as a lock that keeps
// FreePort in other test binaries from choosing it.
func reserve(t testing.TB, address string) bool {
	claim, err := net.ListenPacket("udp", address)
	if err != nil {
		return false
	}
	t.Cleanup(func() { _ = claim.Close() })
	probe, err := net.Listen("tcp", address)
	if err != nil {
		return false
	}
	_ = probe.Close()
	// A child process that was forked meanwhile keeps the socket listening until it calls exec. A test would mistake
	// that socket for its server.
	return Listening(address)(context.Background()) != nil
}

// Address is the loopback address of a port.
func Address(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// Listening returns a Command's Ready function for a server that is ready once it accepts connections.
func Listening(address string) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

// respondsWith returns a Command's Ready function for a server that is ready once a GET of the URL returns the status.
func respondsWith(url string, status int) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := get(ctx, url, status)
		return err
	}
}

func get(ctx context.Context, url string, wantStatus int) (body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	return send(request, wantStatus)
}

func send(request *http.Request, wantStatus int) (body []byte, err error) {
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if body, err = io.ReadAll(response.Body); err == nil && response.StatusCode != wantStatus {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return body, err
}

// retry repeats try until it succeeds, ctx ends or the timeout passes.
func retry(ctx context.Context, period time.Duration, try func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	policy := retrypolicy.NewBuilder[any]().WithMaxRetries(-1).WithDelay(period).Build()
	attempt := func() error {
		ctx, cancel := context.WithTimeout(ctx, timeout/4)
		defer cancel()
		err = try(ctx)
		return err
	}
	if failsafe.With(policy).WithContext(ctx).Run(attempt) != nil {
		return errors.Join(context.Cause(ctx), err)
	}
	return nil
}

// await is retry, but fails the test with t.Fatal.
func await(t testing.TB, what string, period time.Duration, try func(context.Context) error) {
	t.Helper()
	if err := retry(t.Context(), period, try); err != nil {
		t.Fatalf("waiting for %s: %v", what, err)
	}
}

func writeLines(t testing.TB, path string, mode os.FileMode, lines ...string) {
	t.Helper()
	must(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), mode))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
