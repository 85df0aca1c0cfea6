// Package idempotency lets a caller repeat an unsafe request without repeating its effect.
//
// It follows the IETF's draft-ietf-httpapi-idempotency-key-header. The first request with a key is handled, and its
// response is stored. A repeat gets that response, or 409 while the first is in flight, or 422 if its payload differs.
// Keys belong to their caller, so nobody can be given another's response.
package idempotency

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/worker/sweep"
)

const (
	// Header carries the key.
	Header = "Idempotency-Key"
	// ReplayedHeader is "true" on a response that comes from the store.
	ReplayedHeader = "Idempotent-Replayed"
)

// ErrUnwritten is what a newly generated Caller returns. Keyed requests get 501 until it is written.
var ErrUnwritten = errors.New("the service doesn't yet say who a request's caller is; write Caller in caller.go")

// Spec names a set of keys. Its names are part of every stored and derived key.
type Spec struct{ Service, Name string }

// Settings are the middleware's variables.
type Settings struct {
	Sweep         sweep.Settings
	MaxAnswerSize int64         `env:"MAX_ANSWER_SIZE"`
	RetryAfter    time.Duration `env:"RETRY_AFTER"`
	// RequestTimeout is zero in a service, which has one for its whole API.
	RequestTimeout time.Duration `env:"REQUEST_TIMEOUT"`
}

// Caller says whose request this is, in a way that stays the same when it is repeated. An error or "" gives 401.
type Caller = func(*http.Request) (string, error)

// TxHandler writes a request's effects through tx, or through the store under r.Context(). The middleware commits.
// An error or a status from 400 up rolls back. An error gets the status of guard.HTTPStatus, in place of what was written.
type TxHandler = func(w http.ResponseWriter, r *http.Request, tx *sql.Tx) error

// Keys is the middleware. Routes that it wraps share one set of keys.
type Keys struct {
	spec           Spec
	settings       Settings
	requestTimeout time.Duration
	callerOf       Caller
	store          *sqlstore.Store
	now            string
	log            *slog.Logger
}

// New returns the middleware, and has the store create its table.
func New(store *sqlstore.Store, spec Spec, settings Settings, requestTimeout time.Duration, caller Caller, log *slog.Logger) *Keys {
	store.UseTable(sqlstore.RequestsTable)
	return &Keys{
		spec: spec, settings: settings, requestTimeout: requestTimeout, callerOf: caller,
		store: store, now: store.Dialect().NowMillis, log: log.With("idempotency", spec.Name),
	}
}

// safeMethods are those of RFC 9110, section 9.2.1.
var safeMethods = []string{http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace}

// heldKey is the context's key for the idempotency key that a request has claimed.
type heldKey struct{ keys *Keys }

// holds reports that a wrapper further out has claimed the request's key. A second claim would get 409 for ever.
func (k *Keys) holds(r *http.Request) bool {
	key, err := parseKey(r.Header.Values(Header))
	return err == nil && r.Context().Value(heldKey{k}) == key
}

// Require refuses an unsafe request that has no key. Safe methods pass, so it can wrap a whole router.
//
// If the process dies between next's effect and the storing of its response, a repeat runs next again. Calls that it
// makes then carry the same keys, so name each with guard.WithOperation. For writes to the store, use RequireTx.
func (k *Keys) Require(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if slices.Contains(safeMethods, r.Method) || k.holds(r) {
			next.ServeHTTP(w, r)
		} else {
			k.serve(w, r, func(e *exchange) { e.handle(next) })
		}
	})
}

// Allow is Require for a route whose callers may do without a key, and without the protection.
func (k *Keys) Allow(next http.Handler) http.Handler {
	keyed := k.Require(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(r.Header.Values(Header)) == 0 {
			next.ServeHTTP(w, r)
		} else {
			keyed.ServeHTTP(w, r)
		}
	})
}

// RequireTx commits the handler's writes and its response in one transaction, so they happen once whatever crashes.
// The response is sent after the commit. Every request needs a key, whatever its method. It can't be inside Require or Allow.
func (k *Keys) RequireTx(handle TxHandler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if k.holds(r) || k.store.InTx(r.Context()) {
			k.log.ErrorContext(r.Context(), "a RequireTx route is inside Require, Allow or a transaction, where it can't commit before it responds; "+
				"mount it outside them", "method", r.Method, "path", r.URL.Path)
			problem{Status: http.StatusInternalServerError, Detail: "this route is set up wrongly; the service's log says how"}.send(w)
			return
		}
		k.serve(w, r, func(e *exchange) { e.handleInTx(handle) })
	})
}

var table = sweep.Table{Name: "resgen_requests", Owner: "component", Key: "caller, request_key", Since: "recorded_at"}

// Run deletes expired keys until intake ends. It makes Keys a service.Worker.
func (k *Keys) Run(intake, _ context.Context) error {
	sweep.New(k.store, table, k.spec.Service, k.spec.Name, k.settings.Sweep, k.log).Maintain(intake)
	return nil
}

// takeover is how long a key stays with a request that may have crashed: its own deadline, and then the time to record it.
func (k *Keys) takeover() time.Duration { return k.requestTimeout + k.store.Settings().TotalTimeout }
