// Package guard applies timeouts, retries, limits and a circuit breaker to the calls to one dependency.
//
// From the outside in, a call passes the total deadline, the retry policy, the rate limiter, the bulkhead, the circuit
// breaker and the attempt deadline. The policies are failsafe-go's. All but retry are called directly, because
// failsafe-go's executor leaks a permit if the call panics, and counts a local rejection as a result from the dependency.
package guard

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/failsafe-go/failsafe-go/bulkhead"
	"github.com/failsafe-go/failsafe-go/ratelimiter"

	"github.com/resgen/resgen/templates/base/setting"
	"github.com/resgen/resgen/templates/client/overload"
)

// Settings are one dependency's timeouts and limits. New expects them to have been validated.
type Settings struct {
	EnvPrefix       string        // the prefix of its environment variables, such as PAYMENTS_, for error messages
	AttemptTimeout  time.Duration `env:"ATTEMPT_TIMEOUT"`
	TotalTimeout    time.Duration `env:"TOTAL_TIMEOUT"`
	MaxRetries      int           `env:"MAX_RETRIES"`
	BackoffBase     time.Duration `env:"BACKOFF_BASE"`
	BackoffMax      time.Duration `env:"BACKOFF_MAX"`
	Jitter          float64       `env:"JITTER"`
	BreakerFailures int           `env:"BREAKER_FAILURES"` // zero: no breaker
	BreakerOpen     time.Duration `env:"BREAKER_OPEN"`
	BreakerProbes   int           `env:"BREAKER_PROBES"`
	MaxConcurrent   int           `env:"MAX_CONCURRENT"`
	MaxWait         time.Duration `env:"MAX_WAIT"`     // zero: never queue
	RateLimit       setting.Rate  `env:"RATE_LIMIT"`   // zero: no limit
	RetryBudget     float64       `env:"RETRY_BUDGET"` // zero: max-retries alone bounds the retries

	//resgen:with fallback.go mesh.go FallbackTimeout
	FallbackTimeout time.Duration `env:"FALLBACK_TIMEOUT"`

	//resgen:with sharedlimit.go RateFallback
	RateFallback setting.Rate `env:"RATE_LIMIT_FALLBACK"` // while a rate-limit-store is down

	//resgen:with adaptive.go LatencyTarget
	MinConcurrent int           `env:"MIN_CONCURRENT"`
	LatencyTarget time.Duration `env:"LATENCY_TARGET"`

	//resgen:with hedge.go HedgeDelay
	HedgeDelay time.Duration `env:"HEDGE_DELAY"` // zero: no hedging

	//resgen:with failurerate.go
	BreakerFailureRate float64       `env:"BREAKER_FAILURE_RATE"` // zero: only failures in a row open the breaker
	BreakerWindow      time.Duration `env:"BREAKER_WINDOW"`
	BreakerMinCalls    int           `env:"BREAKER_MIN_CALLS"`

	//resgen:with throttle.go
	ThrottleFailureRate float64 `env:"THROTTLE_FAILURE_RATE"` // zero: no throttling
}

// Call says what kind of work the guard is asked to do.
type Call struct {
	// Repeatable says that the call has the same effect however often it is sent, so it may be retried.
	Repeatable bool
	// Held says that only the context's deadline applies, not the guard's timeouts, as for a message handler's transaction.
	Held bool
	// Write says that the call has side effects, so its failure may be ErrOutcomeUnknown. Claim is its idempotency key, or nil.
	Write bool
	Claim *Claim
	async bool // set by DoAsync: an attempt that starts releases its own bulkhead slot

	//resgen:with observer.go Operation
	// Operation names the call to an Observer. It is one of a small set, such as an HTTP method, and may be empty.
	Operation string

	//resgen:with peer.go
	// Peer describes the other end to an Observer, and may be nil.
	Peer Peer
}

// Guard holds one dependency's policies. It is safe for concurrent use.
type Guard struct {
	name       string
	settings   Settings
	log        *slog.Logger
	limiter    ratelimiter.RateLimiter[any] // nil without a rate limit
	bulkhead   bulkhead.Bulkhead[any]
	breaker    *breaker
	budget     retryBudget
	logLimiter logLimiter
	killSwitch atomic.Pointer[func(context.Context) bool]

	//resgen:with sharedlimit.go
	shared      SharedLimit // replaces limiter if there is a rate-limit-store
	neverQueues bool        // set for a fallback endpoint, where even background work doesn't wait for a shared permit

	//resgen:with adaptive.go
	adaptive *overload.Limiter // nil without an adaptive limit

	//resgen:with observer.go
	observer *atomic.Pointer[Observer] // shared with the guard of a fallback endpoint

	//resgen:with hedge.go
	onHedge atomic.Pointer[func(context.Context, HedgeOutcome)]

	//resgen:with fallback.go prerequisite.go
	baseLog *slog.Logger // without the dependency's name

	//resgen:with fallback.go control.go sharedlimit.go
	endpoint *Guard // of the fallback endpoint, if there is one
}

// New returns the guard of the dependency that errors and logs will call name.
func New(name string, s Settings, log *slog.Logger) *Guard {
	g := &Guard{
		name:       name,
		settings:   s,
		log:        log.With("dependency", name),
		bulkhead:   bulkhead.New[any](uint(s.MaxConcurrent)),
		logLimiter: logLimiter{period: s.BreakerOpen, byReason: map[error]unloggedCalls{}},
		// Enough for every call in flight to retry once, or for a single call to use all its retries.
		budget: retryBudget{perCall: s.RetryBudget, size: float64(max(s.MaxConcurrent, s.MaxRetries))},
	}
	//resgen:with observer.go
	g.observer = new(atomic.Pointer[Observer])
	//resgen:with fallback.go prerequisite.go
	g.baseLog = log
	g.breaker = newBreaker(s, g.breakerChanged)
	switch rate := s.RateLimit; {
	case rate.Count == 0:
	case s.MaxWait > 0:
		// Don't use the bursty limiter here: once a caller has waited, it accumulates unlimited permits while idle.
		g.limiter = ratelimiter.NewSmooth[any](uint(rate.Count), rate.Per)
	default:
		// Calls that may not wait can't be spaced out: a smooth limiter would reject the second of two that coincide.
		g.limiter = ratelimiter.NewBursty[any](uint(rate.Count), rate.Per)
	}
	return g
}

// SetKillSwitch sets off, a function that is called before each attempt and must be quick. While it returns true
// nothing is sent: calls go straight to the fallback, or fail with ErrSwitchedOff. nil removes the kill switch.
func (g *Guard) SetKillSwitch(off func(context.Context) bool) { g.killSwitch.Store(&off) }

// Name is the dependency's name.
func (g *Guard) Name() string { return g.name }

// Settings returns the settings in force.
func (g *Guard) Settings() Settings { return g.settings }

// Do runs attempt on the caller's goroutine, and again while the failure is transient and the call is repeatable.
//
// The attempt must obey its context and finish all its I/O before it returns. It wraps the dependency's failures with Transient,
// Throttled or InFlight, which are retried, or Broken or Unusable, which aren't. Do returns those, timeouts and rejections as an
// *Error. Any other error is an application error, such as "no rows": Do returns it unchanged, and the breaker counts a success.
func (g *Guard) Do(ctx context.Context, call Call, attempt func(context.Context) error) error {
	r := g.beginCall(ctx, call)
	r.try(ctx, attempt)
	return g.finish(ctx, r, attempt)
}

func (g *Guard) beginCall(ctx context.Context, call Call) callState {
	g.budget.creditCall()
	deadline, _ := ctx.Deadline()
	if !call.Held {
		deadline = earlier(deadline, time.Now().Add(g.settings.TotalTimeout))
	}
	return callState{guard: g, call: call, deadline: deadline}
}

// finish retries a call whose first attempt failed, and returns its result. Most calls succeed at once, so the retry
// policy is set up only here.
func (g *Guard) finish(ctx context.Context, r callState, attempt func(context.Context) error) error {
	if r.retryable && r.call.Repeatable && g.settings.MaxRetries > 0 && !InWork(ctx) {
		r = retry(ctx, r, attempt)
	}
	if r.reason == nil {
		return r.cause
	}
	err := &Error{
		Dependency: g.name, Reason: r.reason, Cause: r.cause, Attempts: r.attempts,
		notBefore: r.notBefore, nextProbe: r.nextProbe, unknown: r.unknown,
	}
	//resgen:with fallback.go
	err.answered = r.answered
	switch {
	case errors.Is(err.Reason, context.Canceled), err.Timeout() && (r.call.Held || err.Attempts == 0):
		// The caller stopped waiting, and knows better than the guard whether that is worth logging.
	case err.Attempts > 0:
		g.log.ErrorContext(ctx, "call failed", "attempts", err.Attempts, "error", err)
	default:
		if calls := g.logLimiter.count(err.Reason); calls > 0 {
			g.log.ErrorContext(ctx, "calls rejected", "calls", calls, "error", err)
		}
	}
	return err
}

// Check reports the dependency's health: an error while the breaker is open, and otherwise what probe finds within
// the attempt timeout. The probe may be nil. It takes no permit, so a busy dependency isn't reported as down, and its
// result doesn't count for the breaker.
func (g *Guard) Check(ctx context.Context, probe func(context.Context) error) error {
	if g.breaker.isOpen() {
		return &Error{Dependency: g.name, Reason: ErrOpen, nextProbe: g.breaker.nextProbe()}
	}
	if probe == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, g.settings.AttemptTimeout)
	defer cancel()
	err := probe(ctx)
	if err == nil {
		return nil
	}
	reason := ErrFailed
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		reason = ErrTimeout
	}
	return &Error{Dependency: g.name, Reason: reason, Cause: err, Attempts: 1}
}

// earlier treats the zero time as no deadline.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}

// DoAsync is Do for work that can continue after its attempt returns. An attempt keeps its bulkhead slot until it has
// both returned and called finished, which it must eventually do whatever its outcome.
func (g *Guard) DoAsync(ctx context.Context, call Call, attempt func(ctx context.Context, finished func()) error) error {
	call.async = true
	return g.Do(ctx, call, func(ctx context.Context) error {
		var oneIsDone atomic.Bool
		done := func() {
			if oneIsDone.Swap(true) {
				g.bulkhead.ReleasePermit()
			}
		}
		defer done()
		return attempt(ctx, sync.OnceFunc(done))
	})
}

// Stream is passed to each attempt of Open.
type Stream struct {
	// Context is for the stream's I/O. The guard's deadlines end it only while the stream is being opened.
	Context context.Context
	// Headers are the trace headers to send, as returned by Guard.Headers.
	Headers []string
	// End ends Context and frees the bulkhead slot. So does the end of the caller's context.
	End func()
}

// Open is Do for the opening of a stream, which then keeps its bulkhead slot until it ends. What happens to it
// after open has returned is neither retried nor counted by the breaker.
func (g *Guard) Open(ctx context.Context, call Call, open func(Stream) error) error {
	return g.DoAsync(ctx, call, func(attempt context.Context, finished func()) error {
		streamCtx, cancel := context.WithCancel(ctx)
		end := func() { cancel(); finished() }
		context.AfterFunc(streamCtx, finished)
		opened := false
		defer func() {
			if !opened {
				end()
			}
		}()

		detach := context.AfterFunc(attempt, cancel)
		err := open(Stream{Context: streamCtx, Headers: g.Headers(attempt), End: end})
		if !detach() {
			return attempt.Err()
		}
		opened = err == nil
		return err
	})
}

// Headers returns the Observer's trace headers for an attempt, as name, value, name, value. Without an Observer there are none.
func (g *Guard) Headers(attempt context.Context) []string {
	//resgen:with observer.go
	if observer := g.observer.Load(); observer != nil {
		var pairs []string
		(*observer).Inject(attempt, func(name, value string) { pairs = append(pairs, name, value) })
		return pairs
	}
	return nil
}

func (g *Guard) breakerChanged(from, to string, details ...any) {
	g.log.Warn("circuit breaker changed", append([]any{"from", from, "to", to}, details...)...)
	//resgen:with observer.go
	if observer := g.observer.Load(); observer != nil {
		(*observer).BreakerChanged(g.name, to)
	}
}

// logLimiter limits the log lines about rejected calls, which fail as fast as callers can make them.
type logLimiter struct {
	period   time.Duration
	mu       sync.Mutex
	byReason map[error]unloggedCalls
}

type unloggedCalls struct {
	calls   int
	nextLog time.Time
}

// count records one call. Once per period for each reason, it returns the number of calls since the last log line, and otherwise 0.
func (l *logLimiter) count(reason error) (calls int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	u := l.byReason[reason]
	u.calls++
	if now := time.Now(); !now.Before(u.nextLog) {
		calls, u = u.calls, unloggedCalls{nextLog: now.Add(l.period)}
	}
	l.byReason[reason] = u
	return calls
}
