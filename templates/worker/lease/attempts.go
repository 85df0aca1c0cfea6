package lease

import (
	"errors"
	"slices"
	"time"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/client/guard"
)

// ErrKeepsCrashing is the error of work that is not started again, since its attempts keep ending in a crash.
var ErrKeepsCrashing = errors.New("twice max-attempts were begun and the last never ended; it may be crashing the process")

// Settings are the variables that jobs and sagas share.
type Settings struct {
	Lease       time.Duration `env:"LEASE"`
	MaxAttempts int           `env:"MAX_ATTEMPTS"`
	BackoffBase time.Duration `env:"BACKOFF_BASE"`
	BackoffMax  time.Duration `env:"BACKOFF_MAX"`
	Jitter      float64       `env:"JITTER"`
}

// Tries is a row's count of attempts. One is counted when it begins, so that a crash can't hide it.
// Excused are those that don't count against max-attempts, such as one that a shutdown interrupted.
type Tries struct{ Begun, Excused int }

// Attempt numbers the current attempt from 1, among those that count.
func (t Tries) Attempt() int { return t.Begun - t.Excused }

// Uncounted returns the columns that keep the current attempt from counting.
func (t Tries) Uncounted() Columns { return Columns{"excused": t.Excused + 1} }

// Fresh returns the columns of work that has not been tried.
func Fresh() Columns { return Columns{"tries": 0, "excused": 0, "last_error": nil} }

// KeepsCrashing reports that work should be given up, since it may be killing its process.
// The limit is twice max-attempts, or work with a single attempt would never be taken over.
func (s Settings) KeepsCrashing(t Tries) bool { return t.Attempt() > 2*s.MaxAttempts }

// Retry returns the columns that schedule another attempt, or nil if none is left.
// A call that was shed before it was sent isn't counted, so an outage doesn't fail the whole backlog.
func (s Settings) Retry(t Tries, err error) (changes Columns, wait time.Duration) {
	changes = Columns{"last_error": Reason(err)}
	if wasShed(err) {
		changes = changes.With(t.Uncounted())
	} else if t.Attempt() >= s.MaxAttempts {
		return nil, 0
	}
	nextProbe, _ := guard.Outage(err)
	retryAfter, _ := guard.RetryAfter(err)
	// Uncapped, one mistaken Retry-After could leave a saga half done for years, or outlast the provider's memory of a key.
	backoff := budget.Backoff{Base: s.BackoffBase, Max: s.BackoffMax, Jitter: s.Jitter}
	wait = max(backoff.Delay(t.Attempt()), nextProbe, min(retryAfter, s.BackoffMax))
	return changes.With(Released(wait)), wait
}

func wasShed(err error) bool {
	reasons := []error{guard.ErrOpen, guard.ErrFull, guard.ErrRateLimited, guard.ErrUnavailable, guard.ErrSwitchedOff}
	return slices.ContainsFunc(reasons, func(reason error) bool { return errors.Is(err, reason) })
}
