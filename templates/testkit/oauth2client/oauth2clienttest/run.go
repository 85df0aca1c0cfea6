package oauth2clienttest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/resgen/resgen/templates/client/clientauth"
	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/testkit/guard/guardtest"
)

const callers = 16

// Subject is a client with OAuth2, and its dependency.
type Subject struct {
	Guard  *guard.Guard
	Tokens clientauth.Tokens
	// Write makes a call that is never retried.
	Write func(context.Context) error
}

// Start builds a client, and a dependency that answers a call only if accepts approves its Authorization header.
type Start func(t *testing.T, limits guard.Settings, s clientauth.OAuth2, log *slog.Logger, accepts func(string) bool) Subject

// Run tests how a client gets its tokens. Each case has its own servers and client.
func Run(t *testing.T, start Start) {
	for name, test := range map[string]func(*fixture){
		"concurrent calls share one token":                 callsShareOneToken,
		"a hung token endpoint ends with the deadline":     hangEndsWithTheDeadline,
		"a caller that leaves doesn't end a shared fetch":  fetchOutlivesItsFirstCaller,
		"a failing token endpoint opens its own breaker":   endpointHasItsOwnBreaker,
		"a 401 refreshes the token once for all its calls": refusalRefreshesOnce,
		"a 401 that a new token doesn't cure is returned":  repeatedRefusalIsReturned,
		"no secret reaches an error or the log":            secretsStayOut,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			issuer := NewIssuer(t)
			limits := guardtest.Settings()
			limits.MaxConcurrent = callers
			test(&fixture{T: t, issuer: issuer, limits: limits, oauth2: issuer.Settings(), open: start})
		})
	}
}

// fixture is the state of one case. It may change the settings until it calls start.
type fixture struct {
	*testing.T
	issuer *Issuer
	limits guard.Settings
	oauth2 clientauth.OAuth2
	open   Start
	client Subject

	arrived, accepted atomic.Int64
	refuseAll         atomic.Bool
	log               logBuffer
}

type logBuffer struct {
	sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(line)
}

func (t *fixture) start(script ...http.HandlerFunc) {
	t.issuer.Play(script...)
	t.client = t.open(t.T, t.limits, t.oauth2, slog.New(slog.NewTextHandler(&t.log, nil)), func(authorization string) bool {
		t.arrived.Add(1)
		accepts := t.issuer.Accepts(authorization) && !t.refuseAll.Load()
		if accepts {
			t.accepted.Add(1)
		}
		return accepts
	})
	t.Cleanup(func() { t.want(t.client.Tokens.Close(context.Background()), nil) })
}

func (t *fixture) write(ctx context.Context) error { return t.client.Write(guard.WithoutFallback(ctx)) }

func (t *fixture) want(err, reason error) {
	t.Helper()
	if !errors.Is(err, reason) {
		t.Errorf("got %v, want %v", err, reason)
	}
}

func (t *fixture) wantCounts(tokenRequests, arrived int) {
	t.Helper()
	if t.issuer.Requests() != tokenRequests || t.arrived.Load() != int64(arrived) {
		t.Errorf("%d token requests and %d calls arrived, want %d and %d", t.issuer.Requests(), t.arrived.Load(), tokenRequests, arrived)
	}
}

func (t *fixture) allWrite() {
	var all sync.WaitGroup
	for range callers {
		all.Go(func() { t.want(t.write(t.Context()), nil) })
	}
	all.Wait()
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func callsShareOneToken(t *fixture) {
	t.start()
	t.allWrite()
	t.wantCounts(1, callers)
}

func hangEndsWithTheDeadline(t *fixture) {
	t.start(hang)
	ctx, cancel := context.WithTimeout(t.Context(), guardtest.Brief)
	defer cancel()
	t.want(t.write(ctx), guard.ErrTimeout)

	t.limits.AttemptTimeout, t.limits.TotalTimeout = guardtest.Brief/2, guardtest.Brief
	t.start(hang)
	err := t.write(t.Context())
	t.want(err, guard.ErrTimeout)
	if errors.Is(err, guard.ErrOutcomeUnknown) || t.arrived.Load() > 0 {
		t.Errorf("got %v and %d calls, want a call that wasn't sent", err, t.arrived.Load())
	}
}

func fetchOutlivesItsFirstCaller(t *fixture) {
	ctx, leave := context.WithCancel(t.Context())
	left := make(chan struct{})
	t.start(func(w http.ResponseWriter, r *http.Request) {
		leave()
		<-left
		t.issuer.Issue(w, r)
	})
	t.want(t.write(ctx), context.Canceled)
	close(left)
	t.want(t.write(t.Context()), nil)
	t.wantCounts(1, 1)
}

func endpointHasItsOwnBreaker(t *fixture) {
	t.start(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	if t.client.Guard.Settings().BreakerFailures == 0 {
		t.Skip("the breaker is the mesh's")
	}
	var err error
	for range t.limits.BreakerFailures + 1 {
		err = t.write(t.Context())
	}
	if _, outage := guard.Outage(err); !outage || !errors.Is(err, guard.ErrOpen) {
		t.Errorf("got %v, want an open breaker, at which a consumer pauses", err)
	}
	t.wantCounts(t.limits.BreakerFailures, 0)
	t.want(t.client.Tokens.Check(t.Context()), guard.ErrOpen)
	t.want(t.client.Guard.Check(t.Context(), nil), nil)
}

func refusalRefreshesOnce(t *fixture) {
	t.start()
	t.want(t.write(t.Context()), nil)
	t.issuer.Revoke()
	t.allWrite()
	if t.issuer.Requests() != 2 || t.accepted.Load() != 1+callers {
		t.Errorf("%d token requests and %d effects, want 2 and %d", t.issuer.Requests(), t.accepted.Load(), 1+callers)
	}
}

func repeatedRefusalIsReturned(t *fixture) {
	t.refuseAll.Store(true)
	t.start()
	for range callers {
		if err := t.write(t.Context()); err == nil || guard.IsFailure(err) {
			t.Errorf("got %v, want the dependency's refusal", err)
		}
	}
	t.wantCounts(2, callers+1) // only the first call was sent twice
}

// secretsStayOut uses a logger that redacts nothing, so the client itself must keep secrets out of its errors and logs.
func secretsStayOut(t *fixture) {
	const token = "a-token-in-a-broken-answer"
	var sent atomic.Value
	echo := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if authorization, isBasic := strings.CutPrefix(r.Header.Get("Authorization"), "Basic "); isBasic {
				sent.Store(authorization)
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_, _ = fmt.Fprintf(w, `{"error":%q,"error_description":"%s %s","access_token":%q}`, ClientSecret, r.PostForm.Encode(), sent.Load(), token)
		}
	}
	t.limits.BreakerFailures = callers
	t.start()
	for _, status := range []int{http.StatusUnauthorized, http.StatusInternalServerError, http.StatusOK} {
		t.issuer.Play(echo(status))
		err := t.write(t.Context())
		t.want(err, guard.ErrFailed)
		_, _ = fmt.Fprintf(&t.log, "%+v\n", err)
	}
	for _, secret := range []string{ClientSecret, url.QueryEscape(ClientSecret), sent.Load().(string), token} {
		if strings.Contains(t.log.text.String(), secret) {
			t.Errorf("%q is in:\n%s", secret, &t.log.text)
		}
	}
}
