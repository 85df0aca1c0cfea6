package lease

import (
	"errors"
	"slices"
	"time"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/client/guard"
)

// ErrKeepsCrashing is the error of work that is not started again, since its attempts keep ending in a crash.
var ErrKeepsCrashing = errors.New("attempts were started twice as often as max-attempts allows, and the last one never finished; it may be crashing the process")

// Settings are the lease and retry settings of a job or a saga, read from environment variables.
type Settings struct {
	Lease       time.Duration `env:"LEASE"`
	MaxAttempts int           `env:"MAX_ATTEMPTS"`
	BackoffBase time.Duration `env:"BACKOFF_BASE"`
	BackoffMax  time.Duration `env:"BACKOFF_MAX"`
	Jitter      float64       `env:"JITTER"`
}

// Tries counts the attempts at a job's run or a saga's step. Begun is incremented at the start, so that an attempt that
// crashes is counted. Excused is how many of those don't count against max-attempts, such as one that a shutdown interrupted.
type Tries struct{ Begun, Excused int }

// Attempt numbers the current attempt from 1, among those that count.
func (t Tries) Attempt() int { return t.Begun - t.Excused }

// Uncounted returns the column values that keep the current attempt from counting against max-attempts.
func (t Tries) Uncounted() Columns { return Columns{"excused": t.Excused + 1} }

// Fresh returns the column values that reset the attempt counts and the last error.
func Fresh() Columns { return Columns{"tries": 0, "excused": 0, "last_error": nil} }

// KeepsCrashing reports that work should be given up, since it may be killing its process.
// The limit is twice max-attempts. Otherwise, with max-attempts of 1, another replica could never take over after a crash.
func (s Settings) KeepsCrashing(t Tries) bool { return t.Attempt() > 2*s.MaxAttempts }

// Retry returns the column values that schedule another attempt, or nil if none is left. An attempt doesn't count if a call
// was rejected before it was sent, as by an open circuit breaker, so an outage doesn't fail the whole backlog.
func (s Settings) Retry(t Tries, err error) (changes Columns, wait time.Duration) {
	changes = Columns{"last_error": Reason(err)}
	if wasShed(err) {
		changes = changes.With(t.Uncounted())
	} else if t.Attempt() >= s.MaxAttempts {
		return nil, 0
	}
	nextProbe, _ := guard.Outage(err)
	retryAfter, _ := guard.RetryAfter(err)
	// Retry-After is capped. A mistaken one could leave a saga half done for years, or outlast the time for which the called
	// service remembers an idempotency key.
	backoff := budget.Backoff{Base: s.BackoffBase, Max: s.BackoffMax, Jitter: s.Jitter}
	wait = max(backoff.Delay(t.Attempt()), nextProbe, min(retryAfter, s.BackoffMax))
	return changes.With(Released(wait)), wait
}

func wasShed(err error) bool {
	reasons := []error{guard.ErrOpen, guard.ErrFull, guard.ErrRateLimited, guard.ErrUnavailable, guard.ErrSwitchedOff}
	return slices.ContainsFunc(reasons, func(reason error) bool { return errors.Is(err, reason) })
}
