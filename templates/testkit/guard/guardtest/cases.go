//resgen:optional

package guardtest

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
)

func hangTimesOut(t *fixture) {
	t.settings.AttemptTimeout = Brief
	if t.begin(Hang); t.settings.AttemptTimeout != Brief { // when a service mesh does the retries, the total timeout is the only deadline
		t.settings.TotalTimeout = Brief
		t.begin(Hang)
	}
	err := t.read()
	t.want(err, guard.ErrTimeout)
	t.wantFailure(err, t.settings.MaxRetries+1)
	// On a busy machine an attempt may time out before it arrives.
	if got := t.Server.Arrivals(); got > t.settings.MaxRetries+1 {
		t.Fatalf("%d calls arrived from %d attempts", got, t.settings.MaxRetries+1)
	}
}

func refusalRecovers(t *fixture) {
	t.settings.BreakerFailures = failuresNeverReached
	if t.begin(); t.Link == nil {
		t.Skip("this kind of dependency has no connection")
	}
	t.Link.Refuse()
	err := t.read()
	t.want(err, guard.ErrFailed)
	t.wantFailure(err, t.settings.MaxRetries+1)
	t.wantArrivals(0)
	t.Link.Accept()
	Eventually(t, t.read)
	t.wantArrivals(1)
}

func isRetried(fault Fault) func(*fixture) {
	return func(t *fixture) {
		t.begin(fault, Answer)
		if err := t.read(); t.settings.MaxRetries == 0 {
			t.wantFailure(err, 1)
			t.wantArrivals(1)
		} else {
			t.want(err, nil)
			t.wantArrivals(2)
		}
	}
}

func writeArrivesOnce(t *fixture) {
	if t.begin(); t.Write == nil {
		t.Skip("every call of this client is repeatable")
	}
	t.want(t.read(), nil) // leaves a pooled connection, on which libraries are most likely to resend
	t.Server.Play(Drop, Answer)
	t.wantFailure(t.Write(guard.WithoutFallback(t.Context())), 1)
	t.wantArrivals(1)
}

func declineIsAnAnswer(t *fixture) {
	t.begin(Decline)
	calls := Settings().BreakerFailures + 1
	for range calls {
		err := t.Read(t.Context())
		if guard.IsFailure(err) || err == nil {
			t.Fatalf("the call returned %v, want the dependency's own error", err)
		}
	}
	t.wantArrivals(calls)
}

func breakerOpens(t *fixture) {
	t.begin()
	t.Server.Play(t.failure())
	calls := 2 * Settings().BreakerFailures
	var err error
	for range calls {
		err = t.read()
	}
	if t.settings.BreakerFailures == 0 {
		t.wantArrivals(calls) // behind a mesh, every call must reach the mesh's breaker
		return
	}
	t.want(err, guard.ErrOpen)
	t.want(t.Client.Check(t.Context()), guard.ErrOpen)
	t.wantArrivals(t.settings.BreakerFailures)
}

func breakerRecovers(t *fixture) {
	t.settings.BreakerOpen, t.settings.MaxRetries = Brief, 0
	if t.begin(); t.settings.BreakerFailures == 0 {
		t.Skip("the breaker is the mesh's")
	}
	t.Server.Play(t.failure())
	var err error
	for range t.settings.BreakerFailures {
		err = t.read()
	}
	nextProbe, down := guard.Outage(err)
	if !down {
		t.Fatalf("failure %d was %v, want an outage", t.settings.BreakerFailures, err)
	}
	t.Server.Play(Answer)
	time.Sleep(nextProbe)
	t.want(t.read(), nil)
	t.want(t.read(), nil)
	t.wantArrivals(2)
	t.want(t.Client.Check(t.Context()), nil)
}

func bulkheadFills(t *fixture) {
	t.begin()
	cancel := t.hold(t.settings.MaxConcurrent)
	t.want(t.read(), guard.ErrFull)
	cancel()
	t.Server.Play(Answer)
	Eventually(t, t.read)
}

func cancelIsNoFailure(t *fixture) {
	t.begin()
	for range Settings().BreakerFailures + 1 {
		t.hold(1)()
	}
	t.Server.Play(Answer)
	t.want(t.read(), nil)
	t.wantArrivals(1)
}

func killSwitchStopsCalls(t *fixture) {
	t.begin()
	var off atomic.Bool
	t.Client.Guard().SetKillSwitch(func(context.Context) bool { return off.Load() })
	t.want(t.read(), nil)
	off.Store(true)
	t.want(t.read(), guard.ErrSwitchedOff)
	if t.Fallback != "" {
		t.wantDegraded(t.Context())
	}
	off.Store(false)
	t.want(t.read(), nil)
	t.wantArrivals(2)
}

func (t *fixture) wantDegraded(ctx context.Context) {
	t.Helper()
	ctx, degraded := guard.Watch(ctx)
	t.want(t.Read(ctx), nil)
	if seen := degraded(); len(seen) != 1 || seen[0].Fallback != t.Fallback {
		t.Fatalf("the caller was told of %v, want one %s answer", seen, t.Fallback)
	}
}

func fallbackAnswers(t *fixture) {
	t.settings.BreakerFailures = failuresNeverReached
	if t.begin(); t.Fallback == "" {
		t.Skip("this client has no fallback")
	}
	ctx, degraded := guard.Watch(t.Context())
	t.want(t.Read(ctx), nil)

	t.Server.Play(t.failure())
	t.wantDegraded(t.Context())
	if t.Fallback == guard.Stale && t.Read(context.WithValue(ctx, userKey{}, "another")) == nil {
		t.Fatal("one user got another's stale answer")
	}

	t.Server.Play(Decline)
	if t.Read(ctx) == nil {
		t.Fatal("the fallback masked the dependency's business error")
	}
	t.Server.Play(t.failure())
	if t.Fallback == guard.Stale && t.Read(ctx) == nil {
		t.Fatal("an answer that the dependency had withdrawn was served stale")
	}
	if seen := degraded(); len(seen) > 0 {
		t.Fatalf("the caller was told of %v, though no fallback answered", seen)
	}
}
