//resgen:optional

package httpserver

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/resgen/resgen/templates/service/service"
)

// RouteSettings are read from a route's environment variables. A route for long-lived streams sets MaxStreams and WriteTimeout. Any
// other route sets RequestTimeout and MaxRequestSize.
type RouteSettings struct {
	EnvPrefix      string        // the variables' prefix, for log messages
	RequestTimeout time.Duration `env:"REQUEST_TIMEOUT"`
	MaxRequestSize int64         `env:"MAX_REQUEST_SIZE"`
	MaxStreams     int           `env:"MAX_STREAMS"`
	WriteTimeout   time.Duration `env:"WRITE_TIMEOUT"`
}

// Route gives the requests that match a pattern their own limits. They still go to the API's handler, which may use any router.
type Route struct {
	// Pattern is as for http.ServeMux. Use it to register the route's handler too, so that they always match.
	Pattern  string
	Settings RouteSettings
}

// Routed describes an API in which some routes have their own limits. Use its Attach method instead of the package's Attach.
type Routed struct {
	Routes      []Route
	Observer    Observer // may be nil
	HealthCheck bool     // see AttachWithHealthCheck
}

// Attach makes the service serve handler on PORT.
func (api Routed) Attach(svc *service.Service, handler http.Handler) {
	svc.AddServer(service.API, svc.Settings().Port, api.New(svc, handler))
}

// New returns a server for handler. It panics if a route's pattern is invalid or conflicts with another's, or if it lacks a limit.
func (api Routed) New(svc *service.Service, handler http.Handler) service.Server {
	s := &routedServer{Server: newObserved(svc, handler, api.Observer), streams: streamSet{open: map[*stream]struct{}{}}}
	routes := http.NewServeMux()
	for _, route := range api.Routes {
		switch limits := route.Settings; {
		case limits.MaxStreams > 0 && limits.WriteTimeout > 0:
			routes.Handle(route.Pattern, routeHandler((&streamRoute{Route: route, server: s}).serve))
		case limits.RequestTimeout > 0 && limits.MaxRequestSize > 0:
			routes.Handle(route.Pattern, routeHandler(func(w http.ResponseWriter, r *http.Request) { s.serveWithLimits(limits, w, r) }))
		default:
			panic(fmt.Sprintf("httpserver: the route %q needs a RequestTimeout and a MaxRequestSize, or MaxStreams and a WriteTimeout", route.Pattern))
		}
	}
	others := s.http.Handler
	s.http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		found, pattern := routes.Handler(r)
		if route, isRoute := found.(routeHandler); isRoute {
			r.Pattern = pattern // for telemetry, even if the request is refused or the API's router sets none
			route(w, r)
		} else { // the API's own router sends any redirect or error
			others.ServeHTTP(w, r)
		}
	})
	s.http.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, conn)
	}
	s.http.ConnState = s.trackUnlessStream
	if api.HealthCheck {
		s.answerHealthCheck(svc)
	}
	return s
}

// routeHandler is a distinct type, to tell a Route's handler from those that a ServeMux makes for redirects and errors.
type routeHandler func(http.ResponseWriter, *http.Request)

func (h routeHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h(w, r) }

type connKey struct{}

type routedServer struct {
	*Server
	streams     streamSet
	streamConns sync.Map // connections that carry a stream; each closes when its stream ends
}

// trackUnlessStream doesn't count the end of a stream as traffic, which would restart Shutdown's wait for idle connections.
func (s *routedServer) trackUnlessStream(conn net.Conn, state http.ConnState) {
	if state == http.StateClosed || state == http.StateHijacked {
		if _, isStream := s.streamConns.LoadAndDelete(conn); isStream {
			s.connections.Add(-1)
			s.wake()
			return
		}
	}
	s.trackConn(conn, state)
}

// serveWithLimits serves a request under its route's limits. It replaces the connection's deadlines, which net/http
// resets for the next request.
func (s *routedServer) serveWithLimits(limits RouteSettings, w http.ResponseWriter, r *http.Request) {
	conn, deadline := http.NewResponseController(w), time.Now().Add(limits.RequestTimeout)
	// Setting a deadline fails only on a closed connection, and then the handler's reads and writes fail too.
	if r.ContentLength != 0 { // with no body to read, net/http has removed the read deadline, and would treat a new one as a disconnect
		_ = conn.SetReadDeadline(deadline)
	}
	_ = conn.SetWriteDeadline(deadline.Add(limits.RequestTimeout / responseTimeDivisor))
	s.serve(w, r.WithContext(context.WithValue(r.Context(), routeKey{}, false)), limits.RequestTimeout, limits.MaxRequestSize)
}

// Drain also cancels the contexts of the open streams. A stream that opens later is served until Shutdown, because a browser's
// EventSource doesn't reconnect after an error status.
func (s *routedServer) Drain() {
	s.Server.Drain()
	s.streams.drain()
}

// Shutdown waits for each stream for at most its write timeout, and then for the other requests.
func (s *routedServer) Shutdown(ctx context.Context) error {
	if !s.draining.Load() {
		s.Server.Drain()
	}
	s.stopAccepting()
	if stuck := s.streams.shutdown(ctx); stuck {
		// net/http would wait for those handlers until ctx ends, although their connections are closed.
		s.awaitQuiet(ctx)
		var giveUp context.CancelFunc
		ctx, giveUp = context.WithCancel(ctx)
		giveUp()
	}
	return s.Server.Shutdown(ctx)
}
