// Package idempotency lets a client repeat a request, such as a POST, without repeating its effect.
//
// It follows the IETF's draft-ietf-httpapi-idempotency-key-header. The first request with a key is handled, and its response is
// stored. A repeat gets that response, or 409 while the first is in flight, or 422 if its payload differs. Keys are scoped to the
// caller (see Caller), so one caller can never get another's response.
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

// ErrUnwritten is returned by the Caller stub that resgen generates. Requests with a key get 501 until you implement that function.
var ErrUnwritten = errors.New("the service doesn't yet say who a request's caller is; write Caller in caller.go")

// Spec names the service and this middleware. Both names are part of stored keys, and of the idempotency keys on outgoing calls.
type Spec struct{ Service, Name string }

// Settings are read from the middleware's environment variables.
type Settings struct {
	Sweep         sweep.Settings
	MaxAnswerSize int64         `env:"MAX_ANSWER_SIZE"`
	RetryAfter    time.Duration `env:"RETRY_AFTER"`
	// RequestTimeout is zero if resgen generates the API server, since the process's REQUEST_TIMEOUT then applies.
	RequestTimeout time.Duration `env:"REQUEST_TIMEOUT"`
}

// Caller identifies who sent a request, such as by a user id. It must return the same string for a repeat of the request. If it
// returns an error or "", the response is 401.
type Caller = func(*http.Request) (string, error)

// TxHandler writes to the database through tx, or through the store with r.Context(). The middleware commits, or rolls back after
// an error or a status of 400 or above. After an error, the client gets guard.HTTPStatus(err) instead of what the handler wrote.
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

// New returns the middleware, and tells the store to create the table of keys.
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

// holds reports whether an outer use of this middleware has already claimed the request's key. Claiming it again
// would always give 409.
func (k *Keys) holds(r *http.Request) bool {
	key, err := parseKey(r.Header.Values(Header))
	return err == nil && r.Context().Value(heldKey{k}) == key
}

// Require rejects a request that has no key, unless its method is GET, HEAD, OPTIONS or TRACE. So it can wrap a whole router.
//
// If the process dies after next has had its effect but before the response is stored, a repeat runs next again. Its outgoing calls
// then carry the same idempotency keys as before, so name each call with guard.WithOperation. For writes to the store, use RequireTx.
func (k *Keys) Require(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if slices.Contains(safeMethods, r.Method) || k.holds(r) {
			next.ServeHTTP(w, r)
		} else {
			k.serve(w, r, func(e *exchange) { e.handle(next) })
		}
	})
}

// Allow is like Require, but the key is optional. A request without one goes straight to next, and isn't deduplicated.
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

// RequireTx commits the handler's writes and its response in one transaction, so the writes happen once even after a crash. The
// response is sent after the commit. Every request needs a key, whatever its method. Don't wrap it in Require or Allow.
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

// Run deletes expired keys until intake is canceled at shutdown. It implements service.Worker.
func (k *Keys) Run(intake, _ context.Context) error {
	sweep.New(k.store, table, k.spec.Service, k.spec.Name, k.settings.Sweep, k.log).Maintain(intake)
	return nil
}

// claimPeriod is how long a request holds its key before a repeat may assume that it crashed, and take the key over. It is the
// request timeout plus the time allowed for storing the response.
func (k *Keys) claimPeriod() time.Duration { return k.requestTimeout + k.store.Settings().TotalTimeout }
