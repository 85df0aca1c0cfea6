// Package sdkclient applies timeouts, retries, limits and a circuit breaker, through a guard.Guard, to the calls of a
// vendor's library that makes its own connections.
package sdkclient

import (
	"context"
	"log/slog"

	"github.com/resgen/resgen/templates/client/guard"
)

// Spec holds the client's settings that are fixed in resgen.yaml, as opposed to read from the environment.
type Spec struct {
	Name string
	// RetriesItself says that the SDK does its own retries, so the guard adds none.
	RetriesItself bool
	// Classify wraps the SDK's errors that show a failure of the dependency, such as with guard.Transient (retried) or
	// guard.Broken (not retried). Any other error is an application error, such as "not found", and is returned
	// unchanged. If Classify is nil, this package's function Classify is used.
	Classify func(error) error
}

// Settings are the dependency's timeouts and limits, and two optional values for the SDK.
type Settings struct {
	guard.Settings
	URL   string `env:"URL"`
	Token string `env:"TOKEN"`
}

// FallbackFunc supplies a result when the dependency has failed, by setting *result, which has the call's result
// type. To let the call fail, it returns failure.
type FallbackFunc func(ctx context.Context, operation string, result any, failure *guard.Error) error

// Client is safe for concurrent use, except for its Set methods. Call those before the first call.
type Client struct {
	spec         Spec
	guard        *guard.Guard
	log          *slog.Logger
	custom       FallbackFunc
	probe, close func(context.Context) error
}

// New returns a client, and makes no call.
func New(spec Spec, s Settings, log *slog.Logger) (*Client, error) {
	if spec.RetriesItself {
		s.MaxRetries = 0
	}
	if spec.Classify == nil {
		spec.Classify = Classify
	}
	return &Client{spec: spec, guard: guard.New(spec.Name, s.Settings, log), log: log.With("dependency", spec.Name)}, nil
}

// SetFallback sets the function that supplies results while the dependency is down.
func (c *Client) SetFallback(f FallbackFunc) { c.custom = f }

// HasFallback reports whether a fallback function is set.
func (c *Client) HasFallback() bool { return c.custom != nil }

// SetProbe gives Check a cheap, harmless call to make. It must obey its context.
func (c *Client) SetProbe(probe func(context.Context) error) { c.probe = probe }

// SetClose gives Close a way to shut the SDK down.
func (c *Client) SetClose(close func(context.Context) error) { c.close = close }

// Guard returns the client's guard, on which to set a kill switch or an observer.
func (c *Client) Guard() *guard.Guard { return c.guard }

// Check fails while the breaker is open, and otherwise runs the probe if there is one.
func (c *Client) Check(ctx context.Context) error { return c.guard.Check(ctx, c.probe) }

// Close runs the function passed to SetClose, if any.
func (c *Client) Close(ctx context.Context) error {
	if c.close == nil {
		return nil
	}
	return c.close(ctx)
}
