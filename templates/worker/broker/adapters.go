//resgen:optional

package broker

import (
	"cmp"
	"context"
	"fmt"
)

// This file holds what only some adapters need.

// HeaderID carries Message.ID on a broker that has no field for a producer's id.
const HeaderID = "Message-Id"

// Lost marks err as ErrLost. Nil stays nil.
func Lost(err error) error { return mark(err, ErrLost) }

// Rejectedf is Rejected(fmt.Errorf(format, args...)).
func Rejectedf(format string, args ...any) error { return Rejected(fmt.Errorf(format, args...)) }

// Refusal adds advice on the fix (remedy) to the error of a refused request. The result is ErrMisconfigured only if such a
// request has never succeeded. After a success, the likelier cause is a server or a policy that is being reconfigured,
// which shouldn't stop the process.
func Refusal(err error, remedy string, hasSucceeded bool) error {
	if err = fmt.Errorf("%w; %s", err, remedy); hasSucceeded {
		return err
	}
	return Misconfigured(err)
}

// BadName wraps the error from a name check, such as kafkalimits.CheckTopic, as ErrMisconfigured. It returns nil if problem is nil.
func BadName(kind, name string, problem error) error {
	if problem == nil {
		return nil
	}
	return Misconfiguredf("the %s %q %w", kind, name, problem)
}

// CheckQueueNames checks a queue's name and any name given to its dead-letter queue, which must differ. check isn't
// called for the default dead-letter name, so it should leave room for the suffix.
func CheckQueueNames(q Queue, check func(name string) error) error {
	switch q.DeadLetter {
	case "":
		return check(q.Name)
	case q.Name:
		return Misconfiguredf("%q is its own dead-letter queue; give %sDEAD_LETTER another name, or unset it", q.Name, q.EnvPrefix)
	}
	return cmp.Or(check(q.Name), check(q.DeadLetter))
}

// Call runs a call that may ignore its context, and stops waiting for it when ctx ends. The call starts even if ctx has
// ended, and may outlive the wait. So read the variables that it writes only if Call returns nil.
func Call(ctx context.Context, call func(context.Context) error) error {
	result := make(chan error, 1)
	go func() { result <- call(ctx) }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Await is Call for work that can't fail.
func Await(ctx context.Context, work func()) error {
	return Call(ctx, func(context.Context) error { work(); return nil })
}
