package grpcserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

// ErrDraining is the context.Cause of a stream that was ended because the server is shutting down. The client gets it as the status.
var ErrDraining = status.Error(codes.Unavailable, "the server is shutting down; open the stream again")

var (
	errShed     = status.Error(codes.ResourceExhausted, "the server is overloaded; try again later")
	errInternal = status.Error(codes.Internal, "internal error")
)

// Answer summarizes a finished call for metrics, traces and the adaptive concurrency limit: its status code, and whether it was
// shed or failed. It is not the response message, and is never sent to the client.
type Answer struct {
	Code codes.Code
	Shed bool // rejected because a concurrency limit was reached
	// Stream is set if either side streams. Such a call has no REQUEST_TIMEOUT.
	Stream bool
	// Failed is set if the server is at fault, as with a 5xx in HTTP. It isn't set for a stream that was ended by shutdown.
	Failed bool
}

func summarize(err error) Answer {
	a := Answer{Code: status.Code(err), Shed: err == errShed} //nolint:errorlint // errors.Is would also match another server's status
	switch a.Code {
	case codes.Unknown, codes.DeadlineExceeded, codes.Unimplemented, codes.Internal, codes.Unavailable, codes.DataLoss:
		_, isBadRequest := errors.AsType[badRequest](err)
		a.Failed = !isBadRequest && err != ErrDraining //nolint:errorlint // as above
	default:
		a.Failed = a.Shed
	}
	return a
}

// summarizeReply returns the Answer for a unary call whose handler succeeded. err is the result of sending the response.
func (s *Server) summarizeReply(ctx context.Context, method string, err error) Answer {
	switch {
	case err == nil:
		return Answer{}
	case isBadMessage(err):
		s.logUnsent(ctx, method, err)
		return summarize(err)
	}
	return Answer{Code: codes.Canceled} // the client canceled, or the connection closed
}

// call is a unary call or a stream that wasn't shed.
type call struct {
	handlerKey
	messages
	release func(error) // frees the call's slot in the concurrency limit
}

// isHealth reports whether a method is the health service's. Those bypass the concurrency limits, so that a busy replica isn't
// mistaken for a broken one.
func isHealth(method string) bool {
	name, _, _ := strings.Cut(method, "/")
	return name == healthpb.Health_ServiceDesc.ServiceName
}

func (s *Server) limitUnary(method string, handler grpc.MethodHandler) grpc.MethodHandler {
	return func(implementation any, ctx context.Context, decode func(any) error, interceptor grpc.UnaryServerInterceptor) (_ any, err error) {
		ctx, done := s.observe(ctx, method)
		defer func() {
			if err != nil {
				done(summarize(err))
			} else {
				afterReply(ctx, func(err error) { done(s.summarizeReply(ctx, method, err)) })
			}
		}()
		ctx, cancel := context.WithTimeout(ctx, s.settings.RequestTimeout) // the caller's deadline applies if it is sooner
		defer cancel()
		release := func(error) {}
		if !isHealth(method) {
			if release = s.admitUnary(ctx); release == nil {
				return nil, errShed
			}
		}
		var response any
		c := &call{handlerKey: handlerKey{method: method}, release: release}
		err = s.run(ctx, c, func() (err error) {
			response, err = handler(implementation, ctx, func(request any) error { return c.receive(decode, request) }, interceptor)
			return err
		})
		if err != nil {
			return nil, err // the handler may still be running, so its response isn't read
		}
		return response, nil
	}
}

// admitUnary takes a slot of MAX_IN_FLIGHT, and one of the adaptive limit if there is one. It returns nil if the call must be shed.
func (s *Server) admitUnary(ctx context.Context) (release func(error)) {
	if !s.calls.Take() {
		return nil
	} else if s.limitAdaptively == nil {
		return func(error) { s.calls.Release() }
	}
	releasePermit := s.limitAdaptively(ctx)
	if releasePermit == nil {
		s.calls.Release()
		return nil
	}
	return func(err error) {
		releasePermit(err)
		s.calls.Release()
	}
}

// serveStream sets no deadline: a stream lasts until the client's deadline, or until the server shuts down.
func (s *Server) serveStream(implementation any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) (err error) {
	c := &call{handlerKey: handlerKey{method: strings.TrimPrefix(info.FullMethod, "/")}, release: func(error) {}}
	ctx, done := s.observe(stream.Context(), c.method)
	defer func() {
		summary := summarize(err)
		summary.Stream = true
		done(summary)
	}()
	if !isHealth(c.method) {
		if !s.streams.Take() {
			return errShed
		}
		c.release = func(error) { s.streams.Release() }
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// Shutdown ends a long-lived stream early. A stream whose deadline is within REQUEST_TIMEOUT is treated like a unary call
	// instead, and gets SHUTDOWN_GRACE to finish.
	if deadline, isSet := ctx.Deadline(); !isSet || time.Until(deadline) > s.settings.RequestTimeout {
		c.endsInDrain = true
		defer context.AfterFunc(s.streaming, func() { cancel(ErrDraining) })()
	}
	wrapped := handlerStream{stream, ctx, &c.messages, func(err error) { s.logUnsent(ctx, c.method, err) }}
	return s.run(ctx, c, func() error { return handler(implementation, wrapped) })
}

func (s *Server) observe(ctx context.Context, method string) (_ context.Context, done func(Answer)) {
	if s.observer == nil || isHealth(method) {
		return ctx, func(Answer) {}
	}
	return s.observer.Call(ctx, method)
}

// run returns the call's status when the handler returns or ctx ends. The handler runs in its own goroutine, because a Recv or Send
// that is blocked returns only once the call has ended. The call keeps its concurrency slot until the handler has returned.
func (s *Server) run(ctx context.Context, c *call, handler func() error) error {
	s.begin(c.handlerKey)
	result := make(chan error, 1)
	go func() {
		err := errInternal // the result if the handler panics or exits its goroutine
		defer func() {
			if cause := recover(); cause != nil {
				s.log.ErrorContext(ctx, "handler panicked", "method", c.method, "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
			}
			if ctx.Err() != nil { // a stream that was cut short mustn't look complete, whatever its handler returns
				err = c.statusOfEnded(ctx)
			}
			c.release(err)
			s.end(c.handlerKey)
			result <- err
		}()
		err = s.statusOf(ctx, c.method, handler())
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return c.statusOfEnded(ctx)
	}
}

type statusError interface {
	error
	GRPCStatus() *status.Status
}

// statusOf converts a handler's error to a gRPC status. Only the message of a status error is sent to the client, since other error
// text may contain hosts, queries or secrets.
func (s *Server) statusOf(ctx context.Context, method string, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	//resgen:with dependencies.go
	if failure := dependencyStatus(err); failure != nil {
		s.log.DebugContext(ctx, "a dependency failed a call", "method", method, "error", err) // an outage would flood the log
		return failure
	}
	if inner, found := errors.AsType[statusError](err); found && inner.GRPCStatus().Code() != codes.OK {
		unwrapped := inner.GRPCStatus().Err()    // given err itself, grpc-go would also send the wrapping text
		if _, bare := err.(statusError); !bare { //nolint:errorlint // the wrapping is what is tested
			level := slog.LevelDebug
			if summarize(unwrapped).Failed {
				level = slog.LevelError
			}
			s.log.Log(ctx, level, "handler failed", "method", method, "error", err)
		}
		return unwrapped
	}
	s.log.ErrorContext(ctx, "handler failed", "method", method, "error", err)
	if errors.Is(err, context.DeadlineExceeded) {
		return status.FromContextError(context.DeadlineExceeded).Err()
	}
	return errInternal
}
