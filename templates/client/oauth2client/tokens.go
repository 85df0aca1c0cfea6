// Package oauth2client gets a dependency's access tokens with the client credentials grant. Token requests have their
// own guard.Guard, and so their own timeouts, retries and breaker.
//
// It doesn't use oauth2.TokenSource, which takes no context: one hung request would block every caller past its deadline.
package oauth2client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/resgen/resgen/templates/base/redact"
	"github.com/resgen/resgen/templates/base/tlsfiles"
	"github.com/resgen/resgen/templates/client/clientauth"
	"github.com/resgen/resgen/templates/client/guard"
)

// tokens implements clientauth.Tokens.
type tokens struct {
	endpoint   *endpoint
	guard      guard.Prerequisite
	dependency guard.Settings
	closed     context.Context
	close      context.CancelFunc

	mu       sync.Mutex
	current  token
	previous string // the previous token, which stays masked because calls in flight may still log it
	fetching *fetch // nil unless one is in flight
}

// token is an access token. Its times are zero if the endpoint gave no lifetime.
type token struct {
	secret, authorization string
	renewAt, usableUntil  time.Time
	// keepUntil is set when a newly fetched token got a 401 too. Until that time, another 401 doesn't discard the token.
	keepUntil time.Time
}

func (t token) isUsable() bool { return t.authorization != "" && !hasPassed(t.usableUntil) }

func hasPassed(at time.Time) bool { return !at.IsZero() && !time.Now().Before(at) }

// fetch is one call to the token endpoint, with its retries. All the callers that wait for it share its result.
type fetch struct {
	done          chan struct{}
	authorization string
	err           error
}

// New checks the settings, and makes no call. prefix starts the names of the environment variables, for error
// messages. files are the dependency's TLS files.
func New(dependency *guard.Guard, prefix string, s clientauth.OAuth2, files tlsfiles.Files) (clientauth.Tokens, error) {
	limits := dependency.Settings()
	endpoint, err := newEndpoint(s, files, prefix, limits.EnvPrefix)
	if err != nil {
		return nil, err
	}
	t := &tokens{endpoint: endpoint, dependency: limits, guard: guard.NewPrerequisite(dependency, "token", limitsFor(limits, s.TokenTimeout))}
	t.closed, t.close = context.WithCancel(context.Background())
	return t, nil
}

// limitsFor gives the token endpoint the dependency's retry and breaker settings, but not its rate limit or concurrency limit.
func limitsFor(s guard.Settings, timeout time.Duration) guard.Settings {
	timeout = cmp.Or(timeout, s.AttemptTimeout)
	return guard.Settings{
		EnvPrefix: s.EnvPrefix, AttemptTimeout: timeout,
		TotalTimeout: timeout + s.TotalTimeout, // longer than one attempt, so that a hang counts against the breaker
		MaxRetries:   s.MaxRetries, BackoffBase: s.BackoffBase, BackoffMax: s.BackoffMax, Jitter: s.Jitter,
		BreakerFailures: s.BreakerFailures, BreakerOpen: s.BreakerOpen, BreakerProbes: 1, // one token is all that is needed
		MaxConcurrent: 1,
	}
}

func (t *tokens) Guard() *guard.Guard { return t.guard.Guard }

func (t *tokens) Do(ctx context.Context, claim *guard.Claim, send func(string) (bool, error)) error {
	authorization, err := t.Authorization(ctx)
	if err != nil {
		return err
	}
	refused, err := send(authorization)
	if !refused || !t.discard(authorization) {
		return err
	}
	if authorization, err = t.Authorization(ctx); err == nil {
		if refused, err = send(authorization); refused {
			t.keepRefused(authorization)
		}
	}
	return t.guard.Resent(err, claim)
}

func (t *tokens) Refused(authorization string) { t.discard(authorization) }

// discard drops a refused token, unless another call has replaced it. It reports whether to try again.
func (t *tokens) discard(authorization string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current.authorization == authorization {
		if time.Now().Before(t.current.keepUntil) {
			return false
		}
		t.current.authorization = ""
	}
	return true
}

// keepRefused keeps a refused token for breaker-open. It is for when every token gets a 401, as with a wrong scope,
// and each call would otherwise fetch a new one.
func (t *tokens) keepRefused(authorization string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current.authorization == authorization {
		t.current.keepUntil = time.Now().Add(t.dependency.BreakerOpen)
	}
}

func (t *tokens) Authorization(ctx context.Context) (string, error) {
	authorization, err := t.await(ctx)
	if err != nil {
		return "", t.guard.Unmet(err)
	}
	return authorization, nil
}

// Check passes while the kill switch is on, as the dependency's own check does.
func (t *tokens) Check(ctx context.Context) error {
	if _, err := t.await(ctx); !errors.Is(err, guard.ErrSwitchedOff) {
		return err
	}
	return nil
}

func (t *tokens) await(ctx context.Context) (string, error) {
	authorization, f := t.currentOrFetch(ctx)
	if authorization != "" {
		return authorization, nil
	}
	ctx, cancel := context.WithTimeout(ctx, t.dependency.TotalTimeout)
	defer cancel()
	select {
	case <-f.done:
		return f.authorization, f.err
	case <-ctx.Done():
		reason := ctx.Err()
		if errors.Is(reason, context.DeadlineExceeded) {
			reason = guard.ErrTimeout
		}
		return "", &guard.Error{Dependency: t.guard.Name(), Reason: reason, Cause: errors.New("the token endpoint has not answered yet")}
	}
}

// currentOrFetch returns a usable token, or else the fetch to wait for. If the token is close to expiry, it starts a
// renewal in the background while callers go on using it.
func (t *tokens) currentOrFetch(ctx context.Context) (string, *fetch) {
	t.mu.Lock()
	defer t.mu.Unlock()
	usable := t.current.isUsable()
	if t.fetching == nil && (!usable || hasPassed(t.current.renewAt)) {
		t.fetching = &fetch{done: make(chan struct{})}
		// One caller's deadline must not cancel a fetch that others share. The guard's own timeouts limit it.
		go t.run(context.WithoutCancel(ctx), t.fetching)
	}
	if usable {
		return t.current.authorization, nil
	}
	return "", t.fetching
}

func (t *tokens) run(ctx context.Context, f *fetch) {
	defer close(f.done)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.closed, cancel)()

	var issued token
	f.err = t.guard.Do(ctx, guard.Call{Operation: "POST", Repeatable: true}, func(ctx context.Context) error {
		asked := time.Now()
		answer, err := t.endpoint.request(ctx)
		if err == nil {
			issued = token{secret: answer.AccessToken, authorization: answer.Type() + " " + answer.AccessToken}
			issued.renewAt, issued.usableUntil = t.schedule(asked, answer.Expiry)
		}
		return err
	})

	t.mu.Lock()
	defer t.mu.Unlock()
	t.fetching = nil
	if f.err != nil {
		t.postponeRenewal(f.err)
		return
	}
	if issued.secret != t.current.secret { // some endpoints repeat a token until it expires
		redact.Forget(t.previous)
		redact.Add(issued.secret)
		t.previous = t.current.secret
	}
	t.current, f.authorization = issued, issued.authorization
}

// schedule returns when to renew a token and when to stop using it. Use stops one total-timeout before expiry, so
// that the token can't expire during a call. Renewal starts earlier still, by enough for one failed fetch plus
// breaker-open. A short-lived token is not renewed before half of its lifetime has passed.
func (t *tokens) schedule(asked, expiry time.Time) (renewAt, usableUntil time.Time) {
	if expiry.IsZero() {
		return time.Time{}, time.Time{}
	}
	lifetime, call := expiry.Sub(asked), t.dependency.TotalTimeout
	outage := t.guard.Settings().TotalTimeout + t.dependency.BreakerOpen
	return expiry.Add(-min(call+outage, lifetime/2)), expiry.Add(-min(call, lifetime/4))
}

// postponeRenewal delays the next renewal after a failed one, so that calls with a usable token don't each start a failing fetch.
func (t *tokens) postponeRenewal(err error) {
	if t.current.isUsable() {
		nextProbe, _ := guard.Outage(err)
		retryAfter, _ := guard.RetryAfter(err)
		t.current.renewAt = time.Now().Add(max(nextProbe, retryAfter, t.guard.Settings().AttemptTimeout))
	}
}

func (t *tokens) Close(ctx context.Context) error {
	t.close()
	t.mu.Lock()
	f := t.fetching
	t.mu.Unlock()
	if f == nil {
		return nil
	}
	select {
	case <-f.done:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%s: waiting for a fetch to end: %w", t.guard.Name(), ctx.Err())
	}
}
