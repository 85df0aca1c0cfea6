// Package redisclient is a go-redis client for Redis or Valkey. Its commands go through a guard.Guard, which applies
// timeouts, retries, limits and a circuit breaker.
//
// A miss is redis.Nil, as usual. Like any other error reply about the command itself, it doesn't count against the breaker.
package redisclient

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/resgen/resgen/templates/base/tlsfiles"
	"github.com/resgen/resgen/templates/client/guard"
)

// Spec holds the client's settings that are fixed in resgen.yaml, as opposed to read from the environment.
type Spec struct {
	Name     string
	Topology Topology // nil for one server
}

// Topology is how several servers work together: Sentinel or Cluster.
type Topology interface {
	open(c *Client, s Settings, log *slog.Logger) error
}

// Settings are the server's address, timeouts and limits.
type Settings struct {
	guard.Settings
	URL string `env:"URL"`
	TLS tlsfiles.Files
}

// Client has all of go-redis's commands. It is safe for concurrent use.
type Client struct {
	redis.Cmdable
	redis   redis.UniversalClient
	address string // the first host and port in the URL
	guard   *guard.Guard
	custom  FallbackFunc
}

// disableLogging stops go-redis from writing plain text, addresses included, to standard error. The guard logs each failure.
var disableLogging = sync.OnceFunc(logging.Disable)

// New checks the address and the TLS files, and makes no connection.
func New(spec Spec, s Settings, log *slog.Logger) (*Client, error) {
	disableLogging()
	c := &Client{guard: guard.New(spec.Name, s.Settings, log)}
	var err error
	if spec.Topology == nil {
		err = c.openServer(s)
	} else {
		err = spec.Topology.open(c, s, log)
	}
	if err != nil {
		return nil, fmt.Errorf("client %s: %w", spec.Name, err)
	}
	return c, nil
}

func (c *Client) openServer(s Settings) error {
	address := normalizeAddress(s.URL)
	options, err := redis.ParseURL(address)
	switch {
	case err != nil && (strings.Contains(address, "master_name=") || strings.Contains(address, "addr=")):
		return errors.New(s.EnvPrefix + "URL is for several servers; set the client's topology to sentinel or cluster in resgen.yaml")
	case err != nil || !hasOneHost(address):
		return malformed(s, "redis://USER:PASSWORD@HOST:PORT/DB")
	}
	if options.TLSConfig, err = withTLSFiles(options.TLSConfig, s); err != nil {
		return err
	}
	// go-redis's retries repeat a write whose reply was lost, and its dialer's would multiply the guard's.
	options.MaxRetries, options.DialerRetries = -1, 1
	// Without this, reads ignore the context's deadline. The other timeouts apply where there is no such context.
	options.ContextTimeoutEnabled = true
	options.DialTimeout, options.ReadTimeout, options.WriteTimeout, options.PoolTimeout = s.AttemptTimeout, s.TotalTimeout, s.TotalTimeout, s.TotalTimeout
	// The pool has one connection more than the bulkhead admits, so that pings don't queue behind calls. Pipelines share the pool.
	options.PoolSize, options.MaxActiveConns, options.PipelinePoolSize = s.MaxConcurrent+1, s.MaxConcurrent+1, -1
	// Close idle connections, which may have died during an outage. Each dead one would fail one of the breaker's probes.
	options.ConnMaxIdleTime = s.BreakerOpen
	// Maintenance notifications would let the server relax the timeouts.
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}

	c.use(redis.NewClient(options), options.Addr)
	return nil
}

func (c *Client) use(client redis.UniversalClient, address string) {
	c.Cmdable, c.redis, c.address = client, client, address
	client.AddHook(hook{c})
}

// normalizeAddress replaces the schemes of Valkey's own clients, valkey:// and valkeys://, with those of Redis.
func normalizeAddress(text string) string {
	return strings.NewReplacer("valkey://", "redis://", "valkeys://", "rediss://").Replace(strings.TrimSpace(text))
}

// hasOneHost rejects the addresses that go-redis would misread: it treats a missing host as localhost and a list of
// hosts as a single host, and it drops what follows a #.
func hasOneHost(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Hostname() != "" || u.Scheme == "unix") && !strings.Contains(u.Host, ",") && !strings.Contains(address, "#")
}

// malformed returns the error for an invalid URL, which shows the expected form. It quotes no part of the address.
func malformed(s Settings, form string) error {
	return errors.New(s.EnvPrefix + "URL is not an address; write " + form + ", or rediss:// for TLS, and percent-encode the password")
}

func withTLSFiles(fromURL *tls.Config, s Settings) (*tls.Config, error) {
	config, err := s.TLS.ConfigFor(s.EnvPrefix)
	if err != nil || config == nil {
		return fromURL, err
	}
	if fromURL == nil {
		return nil, errors.New("it has TLS files, which " + s.EnvPrefix + "URL would ignore; write rediss://, or unset them")
	}
	config.ServerName = fromURL.ServerName
	return config, nil
}

// Redis returns the client as go-redis's own type, for a library that needs that type, and for Do and Watch. Its commands
// still go through the guard, and Close closes it. Redis panics if the topology is Cluster, which has no *redis.Client.
func (c *Client) Redis() *redis.Client {
	client, ok := c.redis.(*redis.Client)
	if !ok {
		panic("redisclient: a cluster has no *redis.Client; call Universal instead of Redis")
	}
	return client
}

// Universal is like the method Redis, but works for any topology. For a cluster it returns a *redis.ClusterClient.
func (c *Client) Universal() redis.UniversalClient { return c.redis }

// Guard returns the client's guard, on which to set a kill switch or an observer.
func (c *Client) Guard() *guard.Guard { return c.guard }

// Check fails while the breaker is open, and otherwise pings.
func (c *Client) Check(ctx context.Context) error {
	return c.guard.Check(ctx, func(ctx context.Context) error { return c.redis.Ping(c.unguarded(ctx)).Err() })
}

// Close closes the pool.
func (c *Client) Close(context.Context) error { return c.redis.Close() }
