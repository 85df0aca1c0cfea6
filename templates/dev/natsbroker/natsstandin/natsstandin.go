// Package natsstandin runs a real NATS server inside the process, on loopback, for `make run` and for tests.
package natsstandin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/resgen/resgen/templates/dev/dev"
)

// startTimeout is how long a busy machine may take to start the server.
const startTimeout = time.Minute

// New returns the fake for a broker. Its streams are kept in the project's .dev folder, so they survive a restart.
func New(component, variable string) dev.Fake {
	return dev.Fake{
		Component: component, Variable: variable, Label: "embedded NATS server",
		Start: func(dir string) (string, func(), error) {
			return Start(&server.Options{StoreDir: filepath.Join(dir, component+"-nats")})
		},
	}
}

// Start runs a server with JetStream on loopback, on a free port unless the options name one.
func Start(options *server.Options) (address string, stop func(), err error) {
	options = options.Clone()
	options.Host, options.JetStream, options.NoLog, options.NoSigs = "127.0.0.1", true, true, true
	options.Port = cmp.Or(options.Port, server.RANDOM_PORT)
	embedded, err := server.NewServer(options)
	if err != nil {
		return "", nil, fmt.Errorf("embedded NATS: %w", err)
	}
	healthy, fail := context.WithCancelCause(context.Background()) // it keeps the first cause
	embedded.SetLogger(fatalLog{fail}, false, false)
	stop = func() {
		embedded.Shutdown()
		embedded.WaitForShutdown()
	}
	embedded.Start()
	if healthy.Err() == nil && embedded.ReadyForConnections(startTimeout) {
		return embedded.ClientURL(), stop, nil
	}
	stop()
	fail(errors.New("it did not start"))
	return "", nil, fmt.Errorf("embedded NATS: %w", context.Cause(healthy))
}

// fatalLog is a NATS logger that captures fatal errors. The server reports why it can't run only through its log.
type fatalLog struct{ fail func(error) }

func (l fatalLog) Fatalf(format string, args ...any) { l.fail(fmt.Errorf(format, args...)) }

func (fatalLog) Noticef(string, ...any) {}
func (fatalLog) Warnf(string, ...any)   {}
func (fatalLog) Errorf(string, ...any)  {}
func (fatalLog) Debugf(string, ...any)  {}
func (fatalLog) Tracef(string, ...any)  {}
