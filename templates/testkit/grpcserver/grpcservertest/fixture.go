// Package grpcservertest checks the gRPC server at its limits and at shutdown. It uses its own service and settings,
// so the result doesn't depend on the project's.
package grpcservertest

import (
	"context"
	"errors"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/resgen/resgen/templates/service/grpcserver"
	"github.com/resgen/resgen/templates/service/service"
	"github.com/resgen/resgen/templates/testkit/servicetest"
	"github.com/resgen/resgen/templates/testkit/testenv/testgrpc"
)

// The methods of the tests' service.
const (
	UnaryMethod  = "/test.Service/Unary"
	StreamMethod = "/test.Service/Stream"
)

// These values are for tests only.
const (
	shortWait  = 50 * time.Millisecond
	maxStreams = 2
	floodSize  = 1 << 20
)

// Settings returns limits that no test reaches by accident. Each test lowers the one that it checks.
func Settings() grpcserver.Settings {
	return grpcserver.Settings{Settings: servicetest.Settings(), GRPCMaxStreams: maxStreams}
}

// Fixture is a running service with a gRPC server, and a connection to it.
type Fixture struct {
	*servicetest.Process
	Conn *grpc.ClientConn
	// Release unblocks the handlers that Hold has blocked.
	Release func()
	// Err is what the handler returns for the request "error".
	Err error

	t        *testing.T
	entered  chan struct{}
	released context.Context
}

// Start serves the tests' service. If prepare isn't nil, it is called before the server's Attach, and returns the observer to pass
// to Attach.
func Start(t *testing.T, settings grpcserver.Settings, prepare func(*service.Service, *grpcserver.Server) grpcserver.Observer, options ...grpc.ServerOption) *Fixture {
	t.Helper()
	f := &Fixture{t: t, entered: make(chan struct{}, 1)}
	f.released, f.Release = context.WithCancel(t.Context())
	svc := service.New("test", settings.Settings)
	server := grpcserver.New(svc, settings, options...)
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "test.Service",
		Methods:     []grpc.MethodDesc{{MethodName: "Unary", Handler: f.serveUnary}},
		Streams:     []grpc.StreamDesc{{StreamName: "Stream", Handler: f.serveStream, ServerStreams: true, ClientStreams: true}},
	}, nil)
	var observer grpcserver.Observer
	if prepare != nil {
		observer = prepare(svc, server)
	}
	if err := server.Attach(observer); err != nil {
		t.Fatal(err)
	}
	f.Process = servicetest.Start(t, svc).AwaitReady()
	f.Conn = testgrpc.Dial(t, svc)
	return f
}

// act panics, returns f.Err or blocks until Release, if the request is "panic", "error" or "hold".
func (f *Fixture) act(ctx context.Context, request string) error {
	switch request {
	case "panic":
		panic("on purpose")
	case "error":
		return f.Err
	case "hold":
		f.entered <- struct{}{}
		<-f.released.Done()
		return ctx.Err()
	}
	return nil
}

func (f *Fixture) serveUnary(_ any, ctx context.Context, decode func(any) error, interceptor grpc.UnaryServerInterceptor) (any, error) {
	request := new(wrapperspb.StringValue)
	if err := decode(request); err != nil {
		return nil, err
	}
	handle := func(ctx context.Context, _ any) (any, error) { return request, f.act(ctx, request.GetValue()) }
	if interceptor == nil {
		return handle(ctx, request)
	}
	return interceptor(ctx, request, &grpc.UnaryServerInfo{FullMethod: UnaryMethod}, handle)
}

// serveStream echoes each message. It returns nil when it is interrupted, as careless handlers do.
func (f *Fixture) serveStream(_ any, stream grpc.ServerStream) error {
	for request := new(wrapperspb.StringValue); stream.RecvMsg(request) == nil && stream.SendMsg(request) == nil; {
		if err := f.act(stream.Context(), request.GetValue()); err != nil {
			return err
		}
		for request.GetValue() == "flood" && stream.SendMsg(wrapperspb.Bytes(make([]byte, floodSize))) == nil {
			continue
		}
	}
	return nil
}

// Call makes a unary call. The requests "panic", "error" and "hold" make the handler panic, return Err, or block until Release.
func (f *Fixture) Call(ctx context.Context, request string) error {
	return f.Conn.Invoke(ctx, UnaryMethod, wrapperspb.String(request), new(wrapperspb.StringValue))
}

// Hold returns once a call is inside a handler, where it stays until Release.
func (f *Fixture) Hold() <-chan error {
	f.t.Helper()
	answer := make(chan error, 1)
	go func() { answer <- f.Call(f.t.Context(), "hold") }()
	servicetest.Receive(f.t, "the handler", f.entered)
	return answer
}

// Open starts a stream, and returns once its first message has been echoed or the stream has failed.
func (f *Fixture) Open(ctx context.Context, request string) (grpc.ClientStream, error) {
	stream, err := f.Conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}, StreamMethod)
	if err != nil {
		return nil, err
	}
	return stream, echo(stream, request)
}

func echo(stream grpc.ClientStream, request string) error {
	_ = stream.SendMsg(wrapperspb.String(request)) // RecvMsg has the status
	return stream.RecvMsg(new(wrapperspb.StringValue))
}

func (f *Fixture) mustOpen(ctx context.Context, request string) grpc.ClientStream {
	f.t.Helper()
	stream, err := f.Open(ctx, request)
	if err != nil {
		f.t.Fatal(err)
	}
	return stream
}

// WantCode fails the test unless err has the code.
func WantCode(t *testing.T, err error, want codes.Code) {
	t.Helper()
	if status.Code(err) != want {
		t.Errorf("got %v, want the code %s", err, want)
	}
}

var errPrivate = errors.New("db.internal refused the query")
