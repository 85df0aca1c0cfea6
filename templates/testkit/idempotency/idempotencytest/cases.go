package idempotencytest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/resgen/resgen/templates/client/guard"
)

var errFault = errors.New("an injected failure")

var cases = map[string]func(*testing.T, *harness){
	"a repeat gets the stored response, on any replica": func(t *testing.T, h *harness) {
		handler := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			w.Header().Set("Set-Cookie", "session=secret")
			h.create(w, request)
		})
		first := call{body: "\x00\xff"}.to(h.keys.Require(handler))
		repeat := call{body: "\x00\xff", key: `"key-1"`}.to(h.keysOn(h.Replica()).Require(handler))
		h.want(first, http.StatusCreated, fresh)
		h.want(repeat, http.StatusCreated, replayed)
		if repeat.Body.String() != "\x00\xff" || repeat.Header().Get("Location") != "/1" || first.Header().Get("Set-Cookie") == "" {
			t.Errorf("the first got %v, and the repeat %v %q", first.Header(), repeat.Header(), repeat.Body)
		}
		h.WantRows("resgen_requests WHERE headers LIKE '%secret%' OR caller LIKE '%account%'", 0)
	},
	"another payload gets 422, and another caller has keys of its own": func(_ *testing.T, h *harness) {
		handler := h.keys.Require(http.HandlerFunc(h.create))
		h.want(call{}.to(handler), http.StatusCreated, fresh)
		for _, other := range []call{{body: "another"}, {target: "/refunds"}, {target: "/orders?rush"}, {method: http.MethodPatch}} {
			h.want(other.to(handler), http.StatusUnprocessableEntity, fresh)
		}
		h.want(call{from: "account-2"}.to(handler), http.StatusCreated, fresh)
		h.wantRuns(2)
	},
	"a repeat gets 409 while the first is in flight, which continues though its caller has left": func(t *testing.T, h *harness) {
		connection, hangUp := context.WithCancel(t.Context())
		var handler http.Handler
		handler = h.keys.RequireTx(func(w http.ResponseWriter, request *http.Request, tx *sql.Tx) error {
			hangUp()
			repeat := call{}.to(handler)
			h.want(repeat, http.StatusConflict, fresh)
			if wait := repeat.Header().Get("Retry-After"); wait != "2" {
				t.Errorf("Retry-After is %q, want 1.5s rounded up", wait)
			}
			return h.insert(w, request, tx)
		})
		call{ctx: connection}.to(handler)
		h.want(call{}.to(handler), http.StatusCreated, replayed)
	},
	"duplicates that race over two replicas have one effect": func(t *testing.T, h *harness) {
		var racing sync.WaitGroup
		for _, handler := range []http.Handler{h.keys.RequireTx(h.insert), h.keysOn(h.Replica()).RequireTx(h.insert)} {
			for range 10 {
				racing.Go(func() {
					// SQLite's one writer may keep a duplicate waiting for too long, which is a 503.
					if code := (call{}).to(handler).Code; !slices.Contains([]int{http.StatusCreated, http.StatusConflict, http.StatusServiceUnavailable}, code) {
						t.Errorf("a duplicate got %d", code)
					}
				})
			}
		}
		racing.Wait()
		h.want(call{}.to(h.keys.RequireTx(h.insert)), http.StatusCreated, replayed)
		h.WantRows("effects", 1)
		h.WantHealthy()
	},
	"after a 503, a 429 or a panic a repeat runs, and its calls have the same key": func(t *testing.T, h *harness) {
		var keys []string
		handler := h.keys.Require(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			key, _ := guard.Key(guard.WithOperation(request.Context(), "charge"))
			switch keys = append(keys, key); len(keys) {
			case 1:
				w.WriteHeader(http.StatusServiceUnavailable)
			case 2:
				w.WriteHeader(http.StatusTooManyRequests)
			case 3:
				panic(errFault)
			}
		}))
		h.want(call{}.to(handler), http.StatusServiceUnavailable, fresh)
		h.want(call{}.to(handler), http.StatusTooManyRequests, fresh)
		func() {
			defer func() {
				if recover() == nil {
					t.Error("the panic didn't reach the server")
				}
			}()
			call{}.to(handler)
		}()
		h.want(call{}.to(handler), http.StatusOK, fresh)
		h.want(call{}.to(handler), http.StatusOK, replayed)
		h.want(call{from: "account-2"}.to(handler), http.StatusOK, fresh)
		if distinct := slices.Compact(keys); len(distinct) != 2 {
			t.Errorf("want one key for each caller, have %q", distinct)
		}
	},
	"an error rolls back and frees the key, and a refusal rolls back and is stored": func(_ *testing.T, h *harness) {
		then := func(status int, err error) http.Handler {
			return h.keys.RequireTx(func(w http.ResponseWriter, request *http.Request, tx *sql.Tx) error {
				w.WriteHeader(status)
				return errors.Join(h.insert(w, request, tx), err)
			})
		}
		h.want(call{}.to(then(http.StatusCreated, errFault)), http.StatusInternalServerError, fresh)
		h.want(call{}.to(then(http.StatusCreated, &guard.Error{Reason: guard.ErrTimeout})), http.StatusGatewayTimeout, fresh)
		h.want(call{}.to(then(http.StatusPaymentRequired, nil)), http.StatusPaymentRequired, fresh)
		h.want(call{}.to(then(http.StatusCreated, nil)), http.StatusPaymentRequired, replayed)
		h.WantRows("effects", 0)
	},
	"the store joins the request's transaction, which can't be inside another": func(t *testing.T, h *harness) {
		then := func(result error) http.Handler {
			return h.keys.RequireTx(func(_ http.ResponseWriter, request *http.Request, _ *sql.Tx) error {
				_, err := h.Exec(request.Context(), "INSERT INTO effects VALUES ('joined')")
				return errors.Join(err, result)
			})
		}
		h.want(call{}.to(then(errFault)), http.StatusInternalServerError, fresh)
		h.want(call{}.to(then(nil)), http.StatusOK, fresh)
		_ = h.Hold(t.Context(), func(ctx context.Context, _ *sql.Tx) error {
			h.want(call{ctx: ctx, key: "key-2"}.to(then(nil)), http.StatusInternalServerError, fresh)
			return nil
		})
		h.WantRows("effects", 1)
	},
	"after a 504 a provider's 409 means in flight, and another payload may use the key": func(t *testing.T, h *harness) {
		var inFlight []bool
		handler := h.keys.Require(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			charge, _ := h.Guard().ClaimKey(guard.WithOperation(request.Context(), "charge"), guard.Effect{})
			_, is := errors.AsType[*guard.InFlightError](charge.Conflict(errFault, 0))
			inFlight = append(inFlight, is)
			w.WriteHeader(http.StatusGatewayTimeout)
		}))
		for _, body := range []string{"order", "order", "another"} {
			h.want(call{body: body}.to(handler), http.StatusGatewayTimeout, fresh)
		}
		if inFlight[0] || !inFlight[1] {
			t.Errorf("in flight is %v", inFlight)
		}
	},
	"an ignored key collision is not reported as a success": func(_ *testing.T, h *harness) {
		collide := func(_ http.ResponseWriter, request *http.Request) {
			for range 2 {
				_, _ = h.Guard().ClaimKey(guard.WithOperation(request.Context(), "charge"), guard.Effect{})
			}
		}
		h.want(call{}.to(h.keys.Require(http.HandlerFunc(collide))), http.StatusInternalServerError, fresh)
		h.want(call{}.to(h.keys.RequireTx(func(w http.ResponseWriter, request *http.Request, tx *sql.Tx) error {
			collide(w, request)
			return h.insert(w, request, tx)
		})), http.StatusInternalServerError, fresh)
		h.WantRows("effects", 0)
	},
	"a crashed request is taken over in time, by the same payload only": func(_ *testing.T, h *harness) {
		crashing := h.Replica()
		h.want(call{}.to(h.keysOn(crashing).RequireTx(func(w http.ResponseWriter, request *http.Request, tx *sql.Tx) error {
			defer crashing.Link.Cut()
			return h.insert(w, request, tx)
		})), http.StatusServiceUnavailable, fresh)
		handler := h.keys.RequireTx(h.insert)
		h.want(call{}.to(handler), http.StatusConflict, fresh)
		h.Must("UPDATE resgen_requests SET takeover_at = takeover_at - $1", (requestTimeout + h.Settings().TotalTimeout).Milliseconds())
		h.want(call{body: "another"}.to(handler), http.StatusUnprocessableEntity, fresh)
		h.want(call{}.to(handler), http.StatusCreated, fresh)
		h.WantRows("effects", 1)
	},
	"a request that was taken over can't commit": func(_ *testing.T, h *harness) {
		h.want(call{}.to(h.keys.RequireTx(func(w http.ResponseWriter, request *http.Request, tx *sql.Tx) error {
			// Through tx, since SQLite admits no second writer.
			_, err := tx.ExecContext(request.Context(), "UPDATE resgen_requests SET attempt = 'another'")
			return errors.Join(err, h.insert(w, request, tx))
		})), http.StatusConflict, fresh)
		h.WantRows("effects", 0)
	},
	"a commit that loses its reply is replayed, not repeated": func(_ *testing.T, h *harness) {
		handler := h.keys.RequireTx(h.insert)
		h.Link.LoseReplyOnce("commit")
		h.want(call{}.to(handler), http.StatusServiceUnavailable, fresh)
		h.want(call{}.to(handler), http.StatusCreated, replayed)
		h.WantRows("effects", 1)
	},
	"without its store a request is refused, and not handled": func(t *testing.T, h *harness) {
		handler := h.keys.Require(http.HandlerFunc(h.create))
		h.Link.LoseReplyOnce("INSERT INTO resgen_requests")
		h.want(call{}.to(handler), http.StatusServiceUnavailable, fresh)
		h.Link.Cut()
		for range h.Settings().BreakerFailures + 1 {
			refusal := call{}.to(handler)
			h.want(refusal, http.StatusServiceUnavailable, fresh)
			if refusal.Header().Get("Retry-After") == "" {
				t.Error("the 503 has no Retry-After")
			}
		}
		h.wantRuns(0)
		h.Link.Heal()
		h.AwaitHealthy()
		h.want(call{}.to(handler), http.StatusCreated, fresh)
	},
	"too large a response is sent once and not stored, or else rolls back": func(t *testing.T, h *harness) {
		large := call{body: strings.Repeat("x", 100*maxAnswerSize)}
		handler := h.keys.Require(http.HandlerFunc(h.create))
		first := large.to(handler)
		h.want(first, http.StatusCreated, fresh)
		if first.Body.String() != large.body {
			t.Errorf("the first caller got %d bytes of %d", first.Body.Len(), len(large.body))
		}
		h.want(large.to(handler), http.StatusGone, fresh)
		h.wantRuns(1)
		large.key = "key-2"
		h.want(large.to(h.keys.RequireTx(h.insert)), http.StatusInternalServerError, fresh)
		h.WantRows("effects", 0)
		h.WantRows("resgen_requests WHERE length(body) > 0", 0)
	},
	"a bad key gets 400, and no caller 401": func(_ *testing.T, h *harness) {
		handler := h.keys.Require(http.HandlerFunc(h.create))
		for _, key := range []string{" ", `""`, `"open`, "a\x00b", "café", strings.Repeat("k", 256)} {
			h.want(call{key: key}.to(handler), http.StatusBadRequest, fresh)
		}
		send := func(handler http.Handler, method string, header http.Header) *httptest.ResponseRecorder {
			request, response := httptest.NewRequest(method, "/", nil), httptest.NewRecorder()
			request.Header = header
			handler.ServeHTTP(response, request)
			return response
		}
		h.want(send(handler, http.MethodPost, http.Header{"From": {"a"}}), http.StatusBadRequest, fresh)
		h.want(send(handler, http.MethodPost, http.Header{"From": {"a"}, "Idempotency-Key": {"1", "2"}}), http.StatusBadRequest, fresh)
		h.want(send(handler, http.MethodPost, http.Header{"Idempotency-Key": {"1"}}), http.StatusUnauthorized, fresh)
		h.wantRuns(0)

		optional := h.keys.Allow(http.HandlerFunc(h.create))
		h.want(send(handler, http.MethodGet, http.Header{}), http.StatusCreated, fresh)
		h.want(send(optional, http.MethodPost, http.Header{}), http.StatusCreated, fresh)
		h.want(call{}.to(optional), http.StatusCreated, fresh)
		h.want(call{}.to(optional), http.StatusCreated, replayed)
	},
	"a route inside a wrapped router doesn't conflict with itself": func(_ *testing.T, h *harness) {
		twice := h.keys.Allow(h.keys.Require(http.HandlerFunc(h.create)))
		h.want(call{}.to(twice), http.StatusCreated, fresh)
		h.want(call{}.to(twice), http.StatusCreated, replayed)
		h.want(call{key: "key-2"}.to(h.keys.Require(h.keys.RequireTx(h.insert))), http.StatusInternalServerError, fresh)
		h.wantRuns(1)
	},
	"expired keys are swept, and no others": func(_ *testing.T, h *harness) {
		handler := h.keys.Require(http.HandlerFunc(h.create))
		call{key: "old"}.to(handler)
		h.Must("UPDATE resgen_requests SET recorded_at = recorded_at - $1", 2*settings().Sweep.Retention.Milliseconds())
		call{key: "recent"}.to(handler)
		h.StartProcess(h.keys.Run)
		h.Eventually(func() error {
			if response := (call{key: "old"}).to(handler); h.runs.Load() != 3 {
				return fmt.Errorf("the old key still gets %v", response.Header())
			}
			return nil
		})
		h.want(call{key: "recent"}.to(handler), http.StatusCreated, replayed)
	},
}
