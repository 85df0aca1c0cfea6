package grpcservertest

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/resgen/resgen/templates/service/grpcserver"
	"github.com/resgen/resgen/templates/service/service"
	"github.com/resgen/resgen/templates/testkit/servicetest"
	"github.com/resgen/resgen/templates/testkit/testenv/testgrpc"
)

// Run runs every case.
func Run(t *testing.T) {
	for name, test := range map[string]func(*testing.T){
		"a call ends at request-timeout, and a stream outlives it":          deadlines,
		"calls and streams are shed at their own limits, and health is not": shedding,
		"a large message, a panic and an error each fail only their call":   failures,
		"the health service follows readiness":                              followsReadiness,
		"during the drain delay it is NOT_SERVING, and still serves":        drainDelay,
		"calls in flight at SIGTERM complete with their contexts intact":    finishesCalls,
		"open streams and silent connections don't hold up the shutdown":    endsStreams,
		"a stuck handler is abandoned, and named":                           abandons,
	} {
		t.Run("gRPC: "+name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func deadlines(t *testing.T) {
	settings := Settings()
	settings.RequestTimeout = time.Second // it also limits the handshake
	f := Start(t, settings, nil)
	stream := f.mustOpen(t.Context(), "")
	WantCode(t, servicetest.Receive(t, "the answer", f.Hold()), codes.DeadlineExceeded)

	unsent, err := f.Conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, UnaryMethod)
	if err != nil {
		t.Fatal(err)
	}
	WantCode(t, unsent.RecvMsg(new(wrapperspb.StringValue)), codes.DeadlineExceeded)
	WantCode(t, echo(stream, ""), codes.OK)
}

func shedding(t *testing.T) {
	f := Start(t, Settings(), nil)
	streaming, endStreams := context.WithCancel(t.Context())
	defer endStreams()
	for range maxStreams {
		f.mustOpen(streaming, "")
	}
	var held []<-chan error
	for range Settings().MaxInFlight {
		held = append(held, f.Hold())
	}
	WantCode(t, f.Call(t.Context(), ""), codes.ResourceExhausted)
	_, err := f.Open(t.Context(), "")
	WantCode(t, err, codes.ResourceExhausted)
	f.wantHealth("", healthpb.HealthCheckResponse_SERVING)
	f.watch()(healthpb.HealthCheckResponse_SERVING)

	f.Release()
	endStreams()
	for _, answer := range held {
		WantCode(t, servicetest.Receive(t, "the answer", answer), codes.OK)
	}
	WantCode(t, f.Call(t.Context(), ""), codes.OK)
	servicetest.Eventually(t, "a stream's slot", func() bool {
		_, err := f.Open(t.Context(), "")
		return err == nil
	})
}

func failures(t *testing.T) {
	f := Start(t, Settings(), nil)
	WantCode(t, f.Call(t.Context(), strings.Repeat("x", int(Settings().MaxRequestSize))), codes.ResourceExhausted)
	servicetest.Eventually(t, "a call to succeed", func() bool { return f.Call(t.Context(), "") == nil })
	for range Settings().MaxInFlight + maxStreams { // enough to reach the concurrency limits, if a panic leaked its slot
		WantCode(t, f.Call(t.Context(), "panic"), codes.Internal)
		WantCode(t, f.mustOpen(t.Context(), "panic").RecvMsg(new(wrapperspb.StringValue)), codes.Internal)
	}
	f.Err = status.Error(codes.NotFound, "no such order")
	WantCode(t, f.Call(t.Context(), "error"), codes.NotFound)

	f.Err = errPrivate
	err := f.Call(t.Context(), "error")
	WantCode(t, err, codes.Internal)
	if strings.Contains(status.Convert(err).Message(), errPrivate.Error()) || !strings.Contains(f.Output(), errPrivate.Error()) {
		t.Errorf("the caller got %v; the error's text belongs in the log alone", err)
	}
}

func followsReadiness(t *testing.T) {
	settings := Settings()
	settings.CheckTimeout = time.Second
	var down atomic.Bool
	f := Start(t, settings, func(svc *service.Service, _ *grpcserver.Server) grpcserver.Observer {
		svc.AddCheck("db", service.Require, func(context.Context) error {
			if down.Load() {
				return errPrivate
			}
			return nil
		})
		return nil
	})
	next := f.watch()
	next(healthpb.HealthCheckResponse_SERVING)
	down.Store(true)
	next(healthpb.HealthCheckResponse_NOT_SERVING)
	f.wantHealth("test.Service", healthpb.HealthCheckResponse_NOT_SERVING)
	down.Store(false)
	f.wantHealth("test.Service", healthpb.HealthCheckResponse_SERVING)
	_, err := healthpb.NewHealthClient(f.Conn).Check(t.Context(), &healthpb.HealthCheckRequest{Service: "test.Other"})
	WantCode(t, err, codes.NotFound)
}

func drainDelay(t *testing.T) {
	settings := Settings()
	settings.DrainDelay = settings.ShutdownGrace
	f := Start(t, settings, nil)
	stream, next := f.mustOpen(t.Context(), ""), f.watch()
	next(healthpb.HealthCheckResponse_SERVING)
	f.Terminate()
	next(healthpb.HealthCheckResponse_NOT_SERVING)
	WantCode(t, echo(stream, ""), codes.OK)
	f.Conn = testgrpc.Dial(t, f.Service)
	WantCode(t, f.Call(t.Context(), ""), codes.OK)
	f.wantHealth("", healthpb.HealthCheckResponse_NOT_SERVING)
}

func finishesCalls(t *testing.T) {
	settings := Settings()
	settings.ShutdownGrace /= 3
	f := Start(t, settings, nil)
	limited, cancel := context.WithTimeout(t.Context(), settings.RequestTimeout)
	defer cancel()
	answer, upload, endless := f.Hold(), f.mustOpen(limited, ""), f.mustOpen(t.Context(), "")
	f.Terminate()
	WantCode(t, endless.RecvMsg(new(wrapperspb.StringValue)), codes.Unavailable)
	if f.Conn.GetState() == connectivity.Ready {
		t.Error("the stream ended before GOAWAY, so its client would open the next one on this replica")
	}

	WantCode(t, echo(upload, ""), codes.OK)
	if err := errors.Join(upload.CloseSend(), upload.RecvMsg(new(wrapperspb.StringValue))); !errors.Is(err, io.EOF) {
		t.Errorf("the stream with a deadline ended with %v", err)
	}
	f.Release()
	WantCode(t, servicetest.Receive(t, "the answer", answer), codes.OK)
	f.WantExit(service.ExitOK)
}

func endsStreams(t *testing.T) {
	settings := Settings()
	settings.ShutdownGrace, settings.RequestTimeout = settings.ShutdownGrace/3, settings.RequestTimeout/10
	f := Start(t, settings, nil)
	idle := f.mustOpen(t.Context(), "")
	f.mustOpen(t.Context(), "flood") // the client never reads this stream
	f.watch()(healthpb.HealthCheckResponse_SERVING)
	silent, err := net.Dial("tcp", f.Service.Address(grpcserver.Name).String())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = silent.Close() }()
	if _, err := silent.Read(make([]byte, 1)); err != nil { // the server has begun the handshake
		t.Fatal(err)
	}

	began := time.Now()
	f.Terminate()
	WantCode(t, idle.RecvMsg(new(wrapperspb.StringValue)), codes.Unavailable)
	f.WantExit(service.ExitOK)
	if took := time.Since(began); took >= settings.ShutdownGrace {
		t.Errorf("the shutdown took %s, which is all of its grace", took)
	}
}

func abandons(t *testing.T) {
	settings := Settings()
	settings.ShutdownGrace = shortWait
	f := Start(t, settings, nil)
	answer := f.Hold()
	f.Terminate()
	f.WantExit(service.ExitFailed, "abandoned", "test.Service/Unary")
	WantCode(t, servicetest.Receive(t, "the call to fail", answer), codes.Unavailable)
}

func (f *Fixture) wantHealth(name string, want healthpb.HealthCheckResponse_ServingStatus) {
	f.t.Helper()
	if got, err := healthpb.NewHealthClient(f.Conn).Check(f.t.Context(), &healthpb.HealthCheckRequest{Service: name}); got.GetStatus() != want {
		f.t.Errorf("the health of %q is %v, %v; want %s", name, got, err, want)
	}
}

// watch returns a function that checks the next status that the health service sends.
func (f *Fixture) watch() func(want healthpb.HealthCheckResponse_ServingStatus) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), Settings().KillDeadline)
	f.t.Cleanup(cancel)
	stream, err := healthpb.NewHealthClient(f.Conn).Watch(ctx, &healthpb.HealthCheckRequest{})
	if err != nil {
		f.t.Fatal(err)
	}
	return func(want healthpb.HealthCheckResponse_ServingStatus) {
		f.t.Helper()
		if got, err := stream.Recv(); got.GetStatus() != want {
			f.t.Fatalf("the watch gave %v, %v; want %s", got, err, want)
		}
	}
}
