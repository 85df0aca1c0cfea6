//resgen:optional

package guardtest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"

	"github.com/resgen/resgen/templates/client/guard"
)

// Subject is the client under test, newly built, with its own fake server.
type Subject struct {
	Client interface {
		Guard() *guard.Guard
		Check(context.Context) error
		Close(context.Context) error
	}
	Server Server
	// Link is the TCP proxy between client and server, or nil if they use no network. Lacks lists the faults that the server can't
	// inject.
	Link  *Link
	Lacks []Fault

	// Read makes a call that is safe to retry, on behalf of User(ctx). Write makes one that isn't safe to retry, and may be nil.
	Read, Write func(context.Context) error
	// Fallback is the client's kind of fallback, which must have been set up to answer a Read.
	Fallback guard.Fallback
	// DeafToCancel says that the library ignores cancellation, so a cancelled call keeps waiting until its attempt's deadline or its connection's end.
	DeafToCancel bool
}

// Start builds a Subject with the settings. The suite closes its client.
type Start func(*testing.T, guard.Settings) Subject

// Open builds a client with a project's constructor, and stops the test if that fails.
func Open[S, C any](t testing.TB, open func(S, *slog.Logger) (C, error), settings S, log *slog.Logger) C {
	t.Helper()
	client, err := open(settings, log)
	if err != nil {
		t.Fatalf("opening the client: %v", err)
	}
	return client
}

type userKey struct{}

// User returns the user that a Read is for. A client that can fall back to cached (stale) answers must send it with the call, as it
// would send a user's token. The suite checks that one user never gets another's cached answer.
func User(ctx context.Context) string {
	user, _ := ctx.Value(userKey{}).(string)
	return user
}

// Run runs the suite. Its expectations follow the client's settings: if a service mesh does the retries, the client has no retry
// and no breaker.
func Run(t *testing.T, start Start) {
	runCases(t, start, Settings(), map[string]func(*fixture){
		"a hang times out":                         hangTimesOut,
		"a refused connection fails and recovers":  refusalRecovers,
		"a dropped connection is retried":          isRetried(Drop),
		"throttling is retried":                    isRetried(Throttle),
		"a write whose reply is lost arrives once": writeArrivesOnce,
		"a business error is not a failure":        declineIsAnAnswer,
		"an open breaker sends nothing":            breakerOpens,
		"the breaker closes on recovery":           breakerRecovers,
		"a full bulkhead sends nothing":            bulkheadFills,
		"cancelled calls leave the breaker closed": cancelIsNoFailure,
		"the kill switch sends nothing":            killSwitchStopsCalls,
		"the fallback answers only in an outage":   fallbackAnswers,
	})
}

// runCases runs the cases in parallel, each with its own copy of the settings.
func runCases(t *testing.T, start Start, settings guard.Settings, cases map[string]func(*fixture)) {
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(&fixture{T: t, start: start, settings: settings})
		})
	}
}

// fixture is the state of one case. A case may change settings before it calls begin. begin builds the client, and replaces
// settings with those that the client really uses.
type fixture struct {
	*testing.T
	Subject
	start    Start
	settings guard.Settings
}

func (t *fixture) begin(script ...Fault) {
	t.Helper()
	subject := t.start(t.T, t.settings)
	t.Cleanup(func() {
		if err := subject.Client.Close(context.Background()); err != nil {
			t.Errorf("closing the client: %v", err)
		}
	})
	t.Subject, t.settings = subject, subject.Client.Guard().Settings()
	if slices.ContainsFunc(script, t.lacks) {
		t.Skip("this kind of dependency has no such fault")
	}
	t.Server.Play(script...)
}

func (t *fixture) lacks(fault Fault) bool { return slices.Contains(t.Lacks, fault) }

// failure is a fault that counts against the breaker.
func (t *fixture) failure() Fault {
	if t.lacks(Throttle) {
		return Drop
	}
	return Throttle
}

func (t *fixture) read() error { return t.Read(guard.WithoutFallback(t.Context())) }

// want stops the test unless err matches reason. A nil reason requires success.
func (t *fixture) want(err, reason error) {
	t.Helper()
	if !errors.Is(err, reason) {
		t.Fatalf("the call returned %v, want %v", err, reason)
	}
}

func (t *fixture) wantFailure(err error, attempts int) {
	t.Helper()
	if failure, ok := errors.AsType[*guard.Error](err); !ok || failure.Attempts != attempts {
		t.Fatalf("the call returned %v, want a failure after %d attempts", err, attempts)
	}
}

func (t *fixture) arrived(count int) error {
	if got := t.Server.Arrivals(); got != count {
		return fmt.Errorf("%d calls arrived, want %d", got, count)
	}
	return nil
}

func (t *fixture) wantArrivals(count int) {
	t.Helper()
	if err := t.arrived(count); err != nil {
		t.Fatal(err)
	}
}

// hold starts calls that the server hangs on. cancel ends them, and checks that they return context.Canceled.
func (t *fixture) hold(calls int) (cancel func()) {
	t.Helper()
	t.Server.Play(Hang)
	ctx, cancelCalls := context.WithCancel(t.Context())
	results := make(chan error, calls)
	for range calls {
		go func() { results <- t.Read(ctx) }()
	}
	Eventually(t, func() error { return t.arrived(calls) })
	return func() {
		t.Helper()
		cancelCalls()
		if t.DeafToCancel {
			t.Link.Sever()
		}
		for range calls {
			t.want(<-results, context.Canceled)
		}
		t.wantArrivals(calls)
	}
}
