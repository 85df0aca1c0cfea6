// Package grpcclient provides a connection for generated gRPC stubs. Its calls go through a guard.Guard, which
// applies one dependency's timeouts, retries, limits and circuit breaker.
package grpcclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/resgen/resgen/templates/base/tlsfiles"
	"github.com/resgen/resgen/templates/client/clientauth"
	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/stale"
)

// Spec holds the client's settings that are fixed in resgen.yaml, as opposed to read from the environment.
type Spec struct {
	Name string
	// ReadMethods are the methods without side effects. IdempotentMethods are those that have the same effect however
	// often they are called. Each is a comma-separated list of package.Service/Method or package.Service/*. The
	// idempotency_level option in a .proto file can declare the same.
	ReadMethods, IdempotentMethods string

	Auth       clientauth.Scheme
	AuthHeader string

	// BehindMesh leaves retries and the breaker to a service mesh. DaprAppID tells a Dapr sidecar where calls go.
	BehindMesh bool
	DaprAppID  string

	Fallback guard.Fallback
	// StaleStore, if set, holds the cached replies of the stale fallback, which are otherwise in memory. Service is part
	// of their keys, so that services can share a store.
	StaleStore stale.Store
	Service    string
}

// Settings are the dependency's address, timeouts and limits.
type Settings struct {
	guard.Settings
	URL             string `env:"URL"`
	MaxResponseSize int64  `env:"MAX_RESPONSE_SIZE"`
	HealthService   string `env:"HEALTH_SERVICE"` // empty: the server as a whole
	Credentials     clientauth.Credentials
	TLS             tlsfiles.Files

	Stale               stale.Settings
	FallbackURL         string                 `env:"FALLBACK_URL"`
	FallbackCredentials clientauth.Credentials `envPrefix:"FALLBACK_"`
}

// Client is safe for concurrent use.
type Client struct {
	spec     Spec
	settings Settings
	guard    *guard.Guard
	conn     *grpc.ClientConn
	sockets  *sockets
	methods  methods
	metadata []string // added to each call, as name, value, name, value

	//resgen:with oauth2.go
	tokens clientauth.Tokens // nil without OAuth2

	// These implement the three kinds of fallback. At most one is set.
	stale    *stale.Cache
	endpoint *Client
	custom   FallbackFunc
}

// New checks the address, the credentials and the TLS files, and makes no connection.
func New(spec Spec, s Settings, log *slog.Logger) (*Client, error) {
	if spec.BehindMesh {
		s.Settings = s.BehindMesh()
	}
	if _, err := s.TLS.ConfigFor(s.EnvPrefix); err != nil {
		return nil, fmt.Errorf("client %s: %w", spec.Name, err)
	}
	if s.TLS != (tlsfiles.Files{}) && plaintext(s.URL) && (spec.Fallback != guard.Endpoint || plaintext(s.FallbackURL)) {
		return nil, fmt.Errorf("client %s: %sURL asks for no TLS, though there are TLS files; write HOST:PORT, or unset them", spec.Name, s.EnvPrefix)
	}
	c, err := newClient(spec, s, guard.New(spec.Name, s.Settings, log))
	if err != nil {
		return nil, fmt.Errorf("client %s: %w", spec.Name, err)
	}
	switch spec.Fallback {
	case guard.Stale:
		c.stale = stale.New(s.Stale, spec.StaleStore, spec.Service, spec.Name, s.URL, s.TLS.Certificate())
	case guard.Endpoint:
		second := c.guard.ForEndpoint()
		spec.DaprAppID = ""
		s.Settings, s.URL, s.Credentials = second.Settings(), s.FallbackURL, s.FallbackCredentials
		s.EnvPrefix += "FALLBACK_"
		if c.endpoint, err = newClient(spec, s, second); err != nil {
			_ = c.conn.Close() // it never connected
			return nil, fmt.Errorf("client %s: %w", spec.Name, err)
		}
	}
	return c, nil
}

const (
	daprKey       = "dapr-app-id" // tells a Dapr sidecar which app a call is for
	daprStreamKey = "dapr-stream" // without it, the sidecar treats a stream as a unary call
)

func newClient(spec Spec, s Settings, g *guard.Guard) (*Client, error) {
	target, security, err := parseAddress(s.URL, s.TLS)
	if err != nil {
		return nil, fmt.Errorf("%sURL %w", s.EnvPrefix, err)
	}
	var auth clientauth.Header // the explicit type makes resgen copy the optional file that declares it
	auth, err = s.Credentials.Header(spec.Auth, spec.AuthHeader)
	if err != nil {
		return nil, fmt.Errorf("%s%w", s.EnvPrefix, err)
	}
	c := &Client{spec: spec, settings: s, guard: g, sockets: &sockets{TransportCredentials: security}, methods: declaredMethods(spec)}
	if auth.Name != "" {
		c.metadata = append(c.metadata, strings.ToLower(auth.Name), auth.Value)
	}
	if spec.DaprAppID != "" {
		c.metadata = append(c.metadata, daprKey, spec.DaprAppID)
	}
	c.conn, err = grpc.NewClient(target,
		grpc.WithTransportCredentials(c.sockets),
		grpc.WithDisableRetry(), // a service config could otherwise multiply the guard's retries
		grpc.WithConnectParams(connectParams(s.Settings)),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(int(min(s.MaxResponseSize, math.MaxInt32)))),
		grpc.WithUnaryInterceptor(c.unary),
		grpc.WithStreamInterceptor(c.stream),
	)
	if err != nil { // it quotes the address
		return nil, errors.New(s.EnvPrefix + "URL is not a gRPC target; write HOST:PORT")
	}
	return c, nil
}

// connectParams keeps gRPC's reconnect backoff shorter than the guard's retry backoff and breaker-open. During gRPC's backoff,
// calls fail without being sent. By default it grows to two minutes, so breaker probes would fail long after the server was back.
func connectParams(s guard.Settings) grpc.ConnectParams {
	pauses := backoff.DefaultConfig
	pauses.MaxDelay = min(s.AttemptTimeout, s.BreakerOpen) / 2
	pauses.BaseDelay = min(cmp.Or(s.BackoffBase/2, pauses.BaseDelay), pauses.MaxDelay)
	return grpc.ConnectParams{Backoff: pauses, MinConnectTimeout: s.TotalTimeout}
}

// Conn returns the connection to give a generated stub. The client closes it.
func (c *Client) Conn() *grpc.ClientConn { return c.conn }

// Spec returns the Spec that was passed to New.
func (c *Client) Spec() Spec { return c.spec }

// Guard returns the client's guard, on which to set a kill switch or an observer.
func (c *Client) Guard() *guard.Guard { return c.guard }

// unguarded is a call option that makes the interceptor skip the guard. Health checks use it, and so does each
// attempt that is already inside the guard.
type unguarded struct{ grpc.EmptyCallOption }

// Check fails while the breaker is open, and otherwise calls gRPC's health service. A server that doesn't implement
// that service passes, since it responded. gRPC's own health checking does the same.
func (c *Client) Check(ctx context.Context) error {
	return c.guard.Check(ctx, func(ctx context.Context) error {
		request := &grpc_health_v1.HealthCheckRequest{Service: c.settings.HealthService}
		var health *grpc_health_v1.HealthCheckResponse
		send := func(ctx context.Context) (err error) {
			health, err = grpc_health_v1.NewHealthClient(c.conn).Check(ctx, request, unguarded{})
			return err
		}
		//resgen:with oauth2.go
		send = c.withToken(nil, send)
		switch err := send(ctx); {
		case status.Code(err) == codes.Unimplemented:
			return nil
		case err != nil:
			return err
		case health.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING:
			return fmt.Errorf("its health service says %s", health.GetStatus())
		}
		return nil
	})
}

// Close closes the connection, which ends any call still in flight.
func (c *Client) Close(ctx context.Context) error {
	c.stale.Close(ctx)
	if c.endpoint != nil {
		return errors.Join(c.conn.Close(), c.endpoint.conn.Close())
	}
	return c.conn.Close()
}
