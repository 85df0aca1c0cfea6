// Package testenv runs a service inside a test, on the project's own settings and with fakes for its dependencies.
// Tests use it through the project's package apptest.
package testenv

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/caarlos0/env/v11"

	"github.com/resgen/resgen/templates/base/envconfig"
	"github.com/resgen/resgen/templates/dev/dev"
	"github.com/resgen/resgen/templates/service/service"
)

// Timeout bounds each wait, so that a test fails with a reason and doesn't hang.
const Timeout = time.Minute

// Env is the environment of one service in one test.
type Env struct {
	testing.TB
	// Variables are the service's environment variables. They never come from the test process's environment, or from .env.
	Variables map[string]string

	//resgen:with BeforeFailure
	// BeforeFailure, if set, is called with the service's log if the service exits during startup. It may skip the test.
	BeforeFailure func(log string)

	overridden, placeholders []string
	log                      logBuffer
}

// Use starts each fake, unless the test has already set the address of the dependency that it replaces.
func (e *Env) Use(fakes ...dev.Fake) {
	for _, fake := range fakes {
		if e.Variables[fake.Variable] == "" {
			stop, err := fake.Replace(e.Variables, e.TempDir())
			e.Must(err)
			if stop != nil {
				e.Cleanup(stop)
			}
		}
	}
}

// Must fails the test if the service couldn't be built or started.
func (e *Env) Must(err error) {
	e.Helper()
	if err != nil && len(e.placeholders) > 0 {
		e.Logf("These variables have placeholder values. To give them others, set them in %s: %s", testFile, strings.Join(e.placeholders, ", "))
	}
	if err != nil {
		e.Fatal("the service can't start:", err)
	}
}

// Run starts the service on free loopback ports, and returns once it is ready and the database checks in storeChecks pass.
// When the test ends the service gets SIGTERM, and the test fails unless it exits with code 0.
func (e *Env) Run(svc *service.Service, storeChecks ...func(context.Context) error) {
	e.Helper()
	signals, exited, code := make(chan os.Signal, 1), make(chan struct{}), 0
	listen := func(network, _ string) (net.Listener, error) { return net.Listen(network, "127.0.0.1:0") }
	go func() {
		defer close(exited)
		process := service.Process{Stdout: &e.log, Stderr: &e.log, Signals: signals, Listen: listen}
		code = process.Main(nil, nil, func(map[string]string) (*service.Service, error) { return svc, nil })
	}()
	e.Cleanup(func() {
		signals <- syscall.SIGTERM
		<-exited
		e.Log("the service's log:\n" + e.Logs())
		if code != service.ExitOK && !e.Skipped() && !e.Failed() {
			e.Errorf("the service exited with code %d", code)
		}
	})
	e.Await("the service to be ready", func() bool {
		select {
		case <-exited:
			//resgen:with BeforeFailure
			if e.BeforeFailure != nil {
				e.BeforeFailure(e.Logs())
			}
			e.Must(errors.New("it exited during startup; its log follows"))
		case <-svc.Ready():
			// A database may still be running its migrations, since readiness needn't wait for it.
			for len(storeChecks) > 0 && storeChecks[0](e.Context()) == nil {
				storeChecks = storeChecks[1:]
			}
			return len(storeChecks) == 0
		default:
		}
		return false
	})
}

// Await returns once done reports true, and fails the test if that takes longer than Timeout.
func (e *Env) Await(what string, done func() bool) {
	e.Helper()
	for deadline := time.Now().Add(Timeout); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			e.Fatalf("waited %s for %s", Timeout, what)
		}
	}
}

// Logs returns what the service has logged so far.
func (e *Env) Logs() string {
	e.log.mu.Lock()
	defer e.log.mu.Unlock()
	return e.log.text.String()
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

const testFile = "test.env"

// New reads service.env, then placeholders.env (values that a deployment would supply), then test.env, and then the overrides, each
// written NAME=value. The last value wins. folder is the path of package apptest, relative to the project's root.
func New(t testing.TB, folder string, overrides []string) *Env {
	t.Helper()
	e := &Env{TB: t, Variables: map[string]string{}}
	root, err := filepath.Abs(".")
	for e.Must(err); !e.read(root, "service.env"); root = filepath.Dir(root) {
		if root == filepath.Dir(root) {
			t.Fatal("there is no service.env in this folder or above it; restore it with `resgen sync`")
		}
	}
	e.read(root, folder+"/placeholders.env")
	e.read(root, testFile)
	for _, override := range overrides {
		name, value, isPair := strings.Cut(override, "=")
		if !isPair {
			t.Fatalf("write the setting %q as NAME=value", override)
		}
		e.Variables[name], e.overridden = value, append(e.overridden, name)
	}
	return e
}

func (e *Env) read(root, file string) (found bool) {
	e.Helper()
	values, err := dev.ReadEnvFile(filepath.Join(root, file))
	if errors.Is(err, fs.ErrNotExist) {
		return false
	}
	e.Must(err)
	maps.Copy(e.Variables, values)
	return true
}

// Complete returns the variables, with a placeholder for each required one that only a deployment can supply.
// table lists the variables that resgen generates, and custom points to the struct of the project's own settings.
func (e *Env) Complete(table []envconfig.Component, custom any) map[string]string {
	e.Helper()
	known := map[string]bool{}
	for _, component := range table {
		for _, v := range component.Variables {
			known[v.Name] = true
		}
	}
	for _, v := range envconfig.Missing(e.Variables, table) {
		if !v.Type.IsNumber() {
			e.Variables[v.Name], e.placeholders = "placeholder", append(e.placeholders, v.Name)
		}
	}
	fields, err := env.GetFieldParams(custom)
	e.Must(err)
	for _, field := range fields {
		if known[field.Key] = true; (field.Required || field.NotEmpty) && !field.HasDefaultValue && e.Variables[field.Key] == "" {
			// "1" can be read as text, as a number and as a bool.
			e.Variables[field.Key], e.placeholders = "1", append(e.placeholders, field.Key)
		}
	}
	for _, name := range e.overridden {
		if !known[name] {
			e.Fatalf("the service reads no variable %s; service.env and the struct config.Custom list those that it reads", name)
		}
	}
	_, err = envconfig.Load(e.Variables, table, nil)
	e.Must(err)
	e.Variables["DRAIN_DELAY"] = "0s" // the project's value was validated above, and a test has no load balancer to wait for
	return e.Variables
}
