// Package httpclient calls one HTTP dependency, on its own connection pool, with package guard's timeouts, retries and breaker.
//
// Both bodies are held in memory: the request's so that every attempt sends the same bytes, and the response's so that a
// body that stalls or is cut short is a failed attempt like any other. Use Client.Stream for bodies too large for that.
package httpclient

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/resgen/resgen/templates/base/redact"
	"github.com/resgen/resgen/templates/base/tlsfiles"
	"github.com/resgen/resgen/templates/client/clientauth"
	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/stale"
)

// Spec holds the client's settings that are fixed in resgen.yaml, as opposed to read from the environment.
type Spec struct {
	Name string
	// Keyed says that the dependency deduplicates on Idempotency-Key, which makes POST and PATCH safe to repeat.
	Keyed bool
	// KeyHeader is the dependency's own name for that header, if it has one.
	KeyHeader string

	//resgen:with operations.go
	Operations *OperationTable // set if an OpenAPI document says which operations may be retried

	//resgen:with auth.go
	Auth       clientauth.Scheme
	AuthHeader string

	//resgen:with mesh.go
	// BehindMesh leaves retries and the breaker to a service mesh. DaprAppID tells a Dapr sidecar where calls go.
	BehindMesh bool
	DaprAppID  string

	//resgen:with fallback.go
	Fallback guard.Fallback
	// StaleStore, if set, replaces memory as the stale fallback's cache. Service is part of its keys, so services can share it.
	StaleStore stale.Store
	Service    string
}

// Settings are the dependency's address, timeouts and limits.
type Settings struct {
	guard.Settings
	URL             string        `env:"URL"`
	MaxResponseSize int64         `env:"MAX_RESPONSE_SIZE"`
	HealthPath      string        `env:"HEALTH_PATH"`  // empty: Check only connects
	KeyLifetime     time.Duration `env:"KEY_LIFETIME"` // how long the dependency remembers idempotency keys; used only in validation
	TLS             tlsfiles.Files

	//resgen:with auth.go fallback.go
	Credentials clientauth.Credentials

	//resgen:with fallback.go
	Stale               stale.Settings
	FallbackURL         string                 `env:"FALLBACK_URL"`
	FallbackCredentials clientauth.Credentials `envPrefix:"FALLBACK_"`
}

// Client is safe for concurrent use.
type Client struct {
	spec     Spec
	settings Settings
	base     base
	health   *url.URL // nil without a health path
	guard    *guard.Guard
	pool     *http.Transport

	//resgen:with auth.go
	auth clientauth.Header // with the credentials, if there are any

	//resgen:with fallback.go
	fallback *fallbacks // nil without one

	//resgen:with oauth2.go
	tokens clientauth.Tokens // nil without OAuth2
}

// New checks the address, the credentials and the TLS files, and makes no connection.
func New(spec Spec, s Settings, log *slog.Logger) (*Client, error) {
	//resgen:with mesh.go
	if spec.BehindMesh {
		s.Settings = s.BehindMesh()
	}
	tlsConfig, err := s.TLS.ConfigFor(s.EnvPrefix)
	if err != nil {
		return nil, fmt.Errorf("client %s: %w", spec.Name, err)
	}
	c, err := newClient(spec, s, guard.New(spec.Name, s.Settings, log), tlsConfig)
	if err != nil {
		return nil, fmt.Errorf("client %s: %w", spec.Name, err)
	}
	usesTLS := c.base.url.Scheme == "https"
	//resgen:with fallback.go
	if second, err := parseBase(s.FallbackURL); err == nil && second.url.Scheme == "https" {
		usesTLS = true
	}
	if tlsConfig != nil && !usesTLS {
		return nil, fmt.Errorf("client %s: it has TLS files, which http:// in %sURL would ignore; write https://, or unset them", spec.Name, s.EnvPrefix)
	}
	//resgen:with fallback.go
	if spec.Fallback != "" {
		if c.fallback, err = newFallbacks(c); err != nil {
			return nil, fmt.Errorf("client %s: %w", spec.Name, err)
		}
	}
	return c, nil
}

func newClient(spec Spec, s Settings, g *guard.Guard, tlsConfig *tls.Config) (c *Client, err error) {
	c = &Client{spec: spec, settings: s, guard: g, pool: newPool(s, tlsConfig.Clone())}
	if c.base, err = parseBase(s.URL); err != nil {
		return nil, fmt.Errorf("%sURL %w", s.EnvPrefix, err)
	}
	if !publicPrefix.MatchString(c.base.url.Path) {
		redact.Add(c.BaseURL()) // net/http quotes it in the errors of HTTPClient
	}
	//resgen:with auth.go
	if spec.Auth != "" {
		if c.auth, err = authHeader(spec, s); err != nil {
			return nil, err
		}
	}
	if s.HealthPath != "" {
		if c.health, err = c.base.healthURL(s.HealthPath); err != nil {
			return nil, fmt.Errorf("%sHEALTH_PATH %w", s.EnvPrefix, err)
		}
	}
	return c, nil
}

func newPool(s Settings, tlsConfig *tls.Config) *http.Transport {
	return &http.Transport{
		Proxy:           http.ProxyFromEnvironment,
		TLSClientConfig: tlsConfig,
		// net/http keeps connecting after the request that wanted the connection has ended.
		DialContext:         (&net.Dialer{Timeout: s.TotalTimeout}).DialContext,
		TLSHandshakeTimeout: s.TotalTimeout,
		MaxIdleConns:        s.MaxConcurrent,
		MaxIdleConnsPerHost: s.MaxConcurrent,
		// Keep idle connections for longer than any retry backoff plus the time that the breaker stays open.
		IdleConnTimeout:   s.TotalTimeout + s.BreakerOpen,
		ForceAttemptHTTP2: true,
		// On HTTP/2 a timeout ends only its stream. Without pings a dead connection would be used for every later call.
		HTTP2: &http.HTTP2Config{SendPingTimeout: s.AttemptTimeout, PingTimeout: s.AttemptTimeout},
	}
}

// HTTPClient returns a client for an SDK or generated code to run on. Turn the SDK's own retries off.
//
// net/http quotes the request's URL, query included, in this client's errors. The service's logger masks the query,
// but other output may not. The query of Settings.URL, which may hold a credential, never appears in these errors.
func (c *Client) HTTPClient() *http.Client {
	return &http.Client{
		Transport: c,
		// The attempt has already followed the redirects that are safe.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// BaseURL is the address to give an SDK. It is Settings.URL without the userinfo and query, which the client adds itself.
func (c *Client) BaseURL() string { return c.base.url.String() }

// Keyed reports whether POST and PATCH requests carry an Idempotency-Key and are retried.
func (c *Client) Keyed() bool { return c.spec.Keyed }

// Spec returns the Spec that was passed to New.
func (c *Client) Spec() Spec { return c.spec }

// Guard returns the client's guard, on which to set a kill switch or an observer.
func (c *Client) Guard() *guard.Guard { return c.guard }

// Check fails while the breaker is open. Otherwise it requires a 2xx from the health path or, without one, a new
// connection with its TLS handshake. That sends no request, so it spends none of the dependency's quota.
func (c *Client) Check(ctx context.Context) error {
	if c.health == nil {
		return c.guard.Check(ctx, c.connect)
	}
	return c.guard.Check(ctx, func(ctx context.Context) error {
		call, err := c.newCall(&http.Request{Method: http.MethodGet, URL: c.health})
		if err != nil {
			return err
		}
		send := call.attempt
		//resgen:with oauth2.go
		send = call.withToken(false, send)
		if err := send(ctx); err != nil {
			return err
		}
		return call.statusError()
	})
}

func (c *Client) connect(ctx context.Context) error {
	conn, err := c.pool.NewClientConn(ctx, c.base.url.Scheme, net.JoinHostPort(c.base.url.Hostname(), port(c.base.url)))
	if err != nil {
		return withoutAddress(err)
	}
	_ = conn.Close() // the dependency was reachable, even if closing fails
	return nil
}

// Close closes the idle connections, and leaves calls in flight to finish.
func (c *Client) Close(ctx context.Context) error {
	c.pool.CloseIdleConnections()
	//resgen:with fallback.go
	if c.fallback != nil {
		c.fallback.close(ctx)
	}
	return nil
}
