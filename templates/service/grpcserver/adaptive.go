//resgen:optional

package grpcserver

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/overload"
	"github.com/resgen/resgen/templates/service/service"
)

// NewLimiter returns an adaptive concurrency limit, for a service that has no HTTP API whose limit it could share. While calls are
// being shed, each background worker of the service takes new work only once per REQUEST_TIMEOUT.
func NewLimiter(svc *service.Service) *overload.Limiter {
	s := svc.Settings()
	limiter := overload.New(overload.Settings{
		Min: s.MinInFlight, Max: s.MaxInFlight, LatencyTarget: s.LatencyTarget, ReportEvery: s.RequestTimeout,
	}, svc.Log().With("server", Name))
	svc.SetIntakeValue(guard.YieldKey{}, func(intake context.Context) { limiter.AwaitSpareCapacity(intake, s.RequestTimeout) })
	return limiter
}

// UseLimiter puts the server's unary calls behind an adaptive concurrency limit. Call it before Attach.
func UseLimiter(s *Server, limiter *overload.Limiter) {
	s.limitAdaptively = func(ctx context.Context) func(error) {
		permit := limiter.Acquire(ctx, overload.Request, 0)
		if permit == nil {
			return nil
		}
		began := time.Now()
		return func(err error) {
			outcome := outcomeOf(summarize(err))
			if deadline, _ := ctx.Deadline(); ctx.Err() != nil && deadline.Sub(began) < s.settings.LatencyTarget {
				outcome = overload.Abandoned // the caller's deadline was under LATENCY_TARGET, so missing it isn't overload
			}
			permit.Release(ctx, outcome)
		}
	}
}

func outcomeOf(a Answer) overload.Outcome {
	switch {
	case a.Code == codes.DeadlineExceeded:
		return overload.Overloaded
	case a.Code == codes.Canceled:
		return overload.Abandoned
	case a.Failed:
		return overload.Unmeasured // a call that fails fast because a dependency is down doesn't show spare capacity
	}
	return overload.Served
}
