// Package grpcserver serves gRPC with a deadline and a size limit on every call, panic recovery, load shedding, the
// standard health service and graceful shutdown.
package grpcserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"

	"github.com/resgen/resgen/templates/service/service"
)

// Name is the listener's name, for service.Service.Address.
const Name = "grpc"

// Settings are read from the environment variables of a process that serves gRPC.
type Settings struct {
	service.Settings
	GRPCPort       int `env:"GRPC_PORT"`
	GRPCMaxStreams int `env:"GRPC_MAX_STREAMS"`
}

// Server is a service.Server for gRPC. Pass it to the Register functions that protoc generates.
type Server struct {
	settings Settings
	svc      *service.Service
	log      *slog.Logger
	grpc     *grpc.Server
	health   *healthService
	pending  *handshakes
	observer Observer
	invalid  []error

	calls, streams *Slots
	// limitAdaptively, if set, takes a permit for a unary call. It returns nil to shed the call.
	limitAdaptively func(context.Context) (release func(error))

	// streaming is canceled early in the shutdown, to end long-lived streams. serving is canceled when the shutdown finishes.
	streaming, serving      context.Context
	endStreams, stopServing context.CancelFunc

	mu       sync.Mutex
	running  map[handlerKey]int
	lastCall time.Time     // when a handler last returned
	changed  chan struct{} // signaled when a handler returns
}

// New returns a server with only the health service. The options are applied after the server's own, and chained interceptors run
// inside its timeout and concurrency limits. It panics if a limit is zero, since every call would fail.
func New(svc *service.Service, settings Settings, options ...grpc.ServerOption) *Server {
	if settings.RequestTimeout <= 0 || settings.MaxInFlight <= 0 || settings.GRPCMaxStreams <= 0 {
		panic("grpcserver: REQUEST_TIMEOUT, MAX_IN_FLIGHT and GRPC_MAX_STREAMS must be above zero; run `resgen set process.protocol=both`, or grpc")
	}
	log := svc.Log().With("server", Name)
	s := &Server{
		settings: settings, svc: svc, log: log, pending: &handshakes{timeout: settings.RequestTimeout},
		health:  &healthService{Server: health.NewServer(), svc: svc, services: []string{""}},
		calls:   &Slots{noun: "requests", variable: "MAX_IN_FLIGHT", limit: settings.MaxInFlight, log: svc.Log(), warnEvery: settings.RequestTimeout},
		streams: &Slots{noun: "streams", variable: "GRPC_MAX_STREAMS", limit: settings.GRPCMaxStreams, log: log, warnEvery: settings.RequestTimeout},
		running: map[handlerKey]int{}, changed: make(chan struct{}, 1),
	}
	s.serving, s.stopServing = context.WithCancel(context.Background())
	s.streaming, s.endStreams = context.WithCancel(s.serving)
	own := []grpc.ServerOption{
		grpc.MaxRecvMsgSize(int(min(settings.MaxRequestSize, math.MaxInt32))),
		grpc.ConnectionTimeout(settings.RequestTimeout),
		// Keepalive pings detect a client that has vanished, whose streams would otherwise keep counting towards GRPC_MAX_STREAMS.
		grpc.KeepaliveParams(keepalive.ServerParameters{
			MaxConnectionIdle: settings.IdleTimeout, Time: settings.IdleTimeout, Timeout: settings.RequestTimeout,
		}),
		grpc.StreamInterceptor(s.serveStream), // runs before any from grpc.ChainStreamInterceptor
		grpc.StatsHandler(struct {
			*handshakes
			replies
		}{handshakes: s.pending}),
	}
	var err error
	if s.grpc, err = newGRPCServer(append(own, options...)); err != nil {
		s.grpc, s.invalid = grpc.NewServer(own...), []error{err}
	}
	healthpb.RegisterHealthServer(s, s.health)
	return s
}

// newGRPCServer returns an error for a second grpc.StreamInterceptor, which grpc-go reports only by a panic.
func newGRPCServer(options []grpc.ServerOption) (_ *grpc.Server, err error) {
	defer func() {
		if cause := recover(); strings.Contains(fmt.Sprint(cause), "stream server interceptor") {
			err = errors.New("grpc.StreamInterceptor would run outside the server's limits and panic recovery; use grpc.ChainStreamInterceptor")
		} else if cause != nil {
			panic(cause)
		}
	}()
	return grpc.NewServer(options...), nil
}

// RegisterService implements grpc.ServiceRegistrar. Call it before Attach, which returns any error.
func (s *Server) RegisterService(desc *grpc.ServiceDesc, implementation any) {
	if _, taken := s.grpc.GetServiceInfo()[desc.ServiceName]; taken {
		remedy := "register it once"
		if desc.ServiceName == healthpb.Health_ServiceDesc.ServiceName {
			remedy = "remove yours, and add your checks with d.Service.AddCheck"
		}
		s.invalid = append(s.invalid, fmt.Errorf("the gRPC server already has the service %s; %s", desc.ServiceName, remedy))
		return
	}
	// Each handler is wrapped, because an interceptor runs only after the request has been read. That is too late to shed the call,
	// or to time out a request that arrives slowly.
	limited := *desc
	limited.Methods = slices.Clone(desc.Methods)
	for i, method := range desc.Methods {
		limited.Methods[i].Handler = s.limitUnary(desc.ServiceName+"/"+method.MethodName, method.Handler)
	}
	s.grpc.RegisterService(&limited, implementation)
	s.health.add(desc.ServiceName)
}

// GetServiceInfo lists the services, as reflection.Register needs.
func (s *Server) GetServiceInfo() map[string]grpc.ServiceInfo { return s.grpc.GetServiceInfo() }

// Attach makes the service serve on GRPC_PORT. The observer may be nil.
func (s *Server) Attach(observer Observer) error {
	s.observer = observer
	s.svc.AddServer(Name, s.settings.GRPCPort, s)
	return errors.Join(s.invalid...)
}

// Observer is notified of every call, including rejected ones, except for health checks. It must return quickly.
type Observer interface {
	// Call is called when a call arrives, with the method as package.Service/Method. The handler's context derives from the
	// returned one. done is called when the call has finished, with a summary of how it ended.
	Call(ctx context.Context, method string) (_ context.Context, done func(Answer))
}
