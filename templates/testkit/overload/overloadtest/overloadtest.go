// Package overloadtest checks a project's adaptive concurrency limits. It uses its own timeouts and limits, so the result doesn't
// depend on the project's.
package overloadtest

import (
	"context"
	"log/slog"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/service/httpserver"
	"github.com/resgen/resgen/templates/service/service"
	"github.com/resgen/resgen/templates/testkit/servicetest"
)

// These values are for tests only.
const (
	workers     = 8
	serviceTime = 20 * time.Millisecond
	capacity    = float64(workers * time.Second / serviceTime)
	ceiling     = 64
)

// Client checks that the service has put an adaptive limit on built, the guard (the resilience policies) of one of its clients.
// Then, on a fake clock, it loads a similar guard with three times what its dependency can serve, from callers who give up after 3
// x serviceTime. Successful calls must stay near the dependency's capacity.
func Client(t *testing.T, built *guard.Guard) {
	if built.AdaptiveLimit() == nil {
		t.Fatalf("%s has no adaptive limit", built.Name())
	}
	synctest.Test(t, func(t *testing.T) {
		g := guard.New(built.Name(), guard.Settings{
			AttemptTimeout: time.Second, TotalTimeout: 2 * time.Second, BreakerOpen: time.Second,
			MaxConcurrent: ceiling, MinConcurrent: 1, LatencyTarget: 2 * serviceTime,
		}, slog.New(slog.DiscardHandler))
		g.LimitAdaptively()
		dependency := NewDependency(workers, func() time.Duration { return serviceTime })
		load := Load{PerSecond: 3 * capacity, For: 2 * time.Second, Patience: 3 * serviceTime}
		call := func(ctx context.Context) error { return g.Do(ctx, guard.Call{}, dependency.Call) }
		load.Offer(t.Context(), call) // the limit comes down from its ceiling
		got := load.Offer(t.Context(), call)
		if got.Goodput < 0.9*capacity {
			t.Errorf("%.0f calls a second succeeded, of a capacity of %.0f", got.Goodput, capacity)
		}
	})
}

// API makes a server's requests slow. Its limit must fall, requests past it must get 503, background workers must slow down, and
// the health endpoints must still answer.
func API(t *testing.T) {
	settings := servicetest.Settings()
	settings.MaxInFlight, settings.MinInFlight, settings.LatencyTarget = ceiling, 1, 2*serviceTime
	svc := service.New("overloadtest", settings)
	held, release := make(chan struct{}), make(chan struct{})
	handler, limiter := httpserver.LimitAdaptively(svc, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hold" {
			close(held)
			<-release
		}
		time.Sleep(settings.LatencyTarget + time.Millisecond)
	}))
	httpserver.Attach(svc, handler)
	svc.AddWorker("worker", service.WorkerFunc(func(intake, _ context.Context) error {
		for ; intake.Err() == nil; time.Sleep(time.Millisecond) {
			guard.Yield(intake)
		}
		return nil
	}))
	p := servicetest.Start(t, svc).AwaitReady()

	servicetest.Eventually(t, "slow requests to lower the limit", func() bool {
		p.Get(service.API, "/")
		return limiter.Status().Limit == settings.MinInFlight
	})
	var admitted atomic.Int64
	go func() { admitted.Store(int64(p.Get(service.API, "/hold").Status)) }()
	servicetest.Receive(t, "a request to start", held)
	servicetest.Eventually(t, "the worker to hold back while requests are shed", func() bool {
		if got := p.Get(service.API, "/"); got.Status != http.StatusServiceUnavailable {
			t.Errorf("a request past the limit got %+v, want 503", got)
		}
		return t.Failed() || limiter.Status().ShedBackground > 0
	})
	for _, path := range []string{"/livez", "/readyz"} {
		if got := p.Get(service.Admin, path); got.Status != http.StatusOK {
			t.Errorf("%s answered %+v while requests were shed, want 200", path, got)
		}
	}
	close(release)
	servicetest.Eventually(t, "the admitted request to succeed", func() bool { return admitted.Load() == http.StatusOK })
}
