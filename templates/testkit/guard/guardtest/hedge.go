//resgen:optional

package guardtest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
)

// RunHedged runs the cases for a client that hedges its reads.
func RunHedged(t *testing.T, start Start) {
	settings := Settings()
	settings.HedgeDelay, settings.RetryBudget, settings.MaxRetries = time.Millisecond, 0.99, 0
	runCases(t, start, settings, map[string]func(*fixture){
		"a hedge answers a read that hangs": hedgeAnswers,
		"a write is never hedged":           writeIsNotHedged,
		"hedges stop at the retry budget":   hedgesAreBudgeted,
	})
}

// hedgeAnswers makes more reads than the bulkhead has slots, so it fails if the slower of two hedged attempts leaks its slot.
func hedgeAnswers(t *fixture) {
	t.settings.BreakerFailures = 1
	t.begin()
	for range t.settings.MaxConcurrent + 1 {
		t.Server.Play(Hang, Answer)
		t.want(t.read(), nil)
		t.wantArrivals(2)
	}
}

func writeIsNotHedged(t *fixture) {
	t.begin(Hang)
	if t.Write == nil {
		t.Skip("this client has no write that is sent only once")
	}
	t.wantNoHedge(t.Write)
}

func hedgesAreBudgeted(t *fixture) {
	t.settings.MaxConcurrent, t.settings.RetryBudget = 2, 0.01 // room for one hedge
	t.begin(Hang, Answer)
	t.want(t.read(), nil)
	t.Server.Play(Hang)
	t.wantNoHedge(t.Read)
}

// wantNoHedge makes a call that hangs for many times the hedge's delay.
func (t *fixture) wantNoHedge(call func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(guard.WithoutFallback(t.Context()), Brief)
	defer cancel()
	err := call(ctx)
	if failure, ok := errors.AsType[*guard.Error](err); !ok || failure.Attempts > 1 {
		t.Fatalf("the call returned %v, want a timeout with no second attempt", err)
	}
}
