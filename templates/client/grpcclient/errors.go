package grpcclient

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/resgen/resgen/templates/client/guard"
)

// pushbackKey is the trailer of gRFC A6: milliseconds to wait, or anything else for "don't retry".
const pushbackKey = "grpc-retry-pushback-ms"

// classify wraps an attempt's error to tell the guard whether to retry it, and whether it counts against the breaker.
// Errors from the gRPC library have the same codes as errors from the server, so only their text tells them apart.
func classify(err error, trailer metadata.MD, claim *guard.Claim) error {
	if err == nil {
		return nil
	}
	s := status.Convert(err)
	contains := func(text string) bool { return strings.Contains(s.Message(), text) }
	wait, mayRetry := pushback(trailer)
	switch code := s.Code(); {
	case code == codes.Aborted && mayRetry: // the equivalent of HTTP 409
		return claim.Conflict(err, wait)
	case code == codes.ResourceExhausted && contains("larger than max"):
		// Not retried, and not counted against the breaker.
		return guard.Unusable(err)
	case code == codes.Internal && (contains("grpc: error while marshaling") || strings.HasPrefix(s.Message(), "header key ")):
		return guard.Neutral(err)
	case code == codes.Unknown, code == codes.Internal, code == codes.DataLoss,
		code == codes.Unavailable && (contains("x509: ") || contains("tls: first record") || contains("remote error: tls: ")):
		// Not retried, but counted against the breaker.
		return guard.Broken(err)
	case code != codes.Unavailable && code != codes.ResourceExhausted && code != codes.DeadlineExceeded && code != codes.Canceled:
		return err
	case !mayRetry:
		return guard.Broken(err)
	case wait > 0, code == codes.ResourceExhausted:
		return guard.Throttled(err, wait)
	case code == codes.DeadlineExceeded:
		return guard.TimedOut(err)
	default:
		return guard.Transient(err)
	}
}

func pushback(trailer metadata.MD) (wait time.Duration, mayRetry bool) {
	values := trailer[pushbackKey]
	if len(values) == 0 {
		return 0, true
	}
	milliseconds, err := strconv.ParseInt(values[0], 10, 32)
	if err != nil || milliseconds < 0 || len(values) > 1 {
		return 0, false
	}
	return time.Duration(milliseconds) * time.Millisecond, true
}

// statusError wraps a *guard.Error so that status.Code and status.FromError find a code in it, as in any gRPC error.
type statusError struct {
	error
	failure *guard.Error
}

func withStatus(err error) error {
	if failure, failed := errors.AsType[*guard.Error](err); failed {
		return &statusError{err, failure}
	}
	return err
}

func (e *statusError) Unwrap() error { return e.error }

// GRPCStatus returns the server's status, with its details. If the guard timed out or rejected the call, the code says which.
func (e *statusError) GRPCStatus() *status.Status {
	code := codes.Unavailable
	switch reason := e.failure.Reason; {
	case errors.Is(reason, guard.ErrTimeout):
		code = codes.DeadlineExceeded
	case errors.Is(reason, context.Canceled):
		code = codes.Canceled
	case errors.Is(reason, guard.ErrFull), errors.Is(reason, guard.ErrRateLimited):
		code = codes.ResourceExhausted
	case errors.Is(reason, guard.ErrFailed), errors.Is(reason, guard.ErrThrottled):
		if own, ok := errors.AsType[statusCarrier](e.failure.Cause); ok {
			return own.GRPCStatus()
		}
	}
	return status.New(code, e.Error())
}

type statusCarrier interface {
	error
	GRPCStatus() *status.Status
}
