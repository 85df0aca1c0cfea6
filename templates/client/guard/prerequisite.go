//resgen:optional guard.NewPrerequisite

package guard

import (
	"context"
	"errors"
)

// Prerequisite is the guard of a call that must succeed before a dependency can be called, such as one for a token.
type Prerequisite struct {
	*Guard
	dependency *Guard
}

// NewPrerequisite returns a guard that has its own policies, but obeys the dependency's kill switch. Its name is the
// dependency's name followed by noun, as in "payments token".
func NewPrerequisite(dependency *Guard, noun string, s Settings) Prerequisite {
	g := New(dependency.name+" "+noun, s, dependency.baseLog)
	g.SetKillSwitch(func(ctx context.Context) bool {
		off := dependency.killSwitch.Load()
		return off != nil && *off != nil && (*off)(ctx)
	})
	return Prerequisite{g, dependency}
}

// Unmet returns the error for a call to the dependency that wasn't sent, because the prerequisite failed with cause or
// the caller stopped waiting for it. The error triggers the dependency's fallback, but doesn't count against its breaker.
func (p Prerequisite) Unmet(cause error) error {
	err := &Error{Dependency: p.dependency.name, Reason: ErrFailed, Cause: cause}
	if failure, failed := errors.AsType[*Error](cause); failed {
		err.Reason, err.Cause = failure.Reason, prerequisiteError{failure}
	}
	return err
}

// prerequisiteError wraps the prerequisite's failure so that its text appears in the dependency's error. Error.Error
// omits a cause that equals the reason.
type prerequisiteError struct{ failure *Error }

func (u prerequisiteError) Error() string { return "not sent: " + u.failure.Error() }
func (u prerequisiteError) Unwrap() error { return u.failure }

// Resent adjusts err, the result of a call that was repeated after the dependency had refused its credentials. It
// adds the first call to Attempts, and sets ErrOutcomeUnknown if one of that call's attempts may have taken effect.
func (Prerequisite) Resent(err error, claim *Claim) error {
	failure, failed := err.(*Error) //nolint:errorlint // a wrapped one is another dependency's
	if !failed {
		return err
	}
	corrected := *failure
	corrected.Attempts++
	corrected.unknown = failure.unknown || claim != nil && claim.use.unknown.Load()
	return &corrected
}
