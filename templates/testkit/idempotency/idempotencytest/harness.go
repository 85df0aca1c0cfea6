// Package idempotencytest tests the Idempotency-Key HTTP middleware with repeated requests, races, crashes and a database that fails.
package idempotencytest

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/resgen/resgen/templates/service/idempotency"
	"github.com/resgen/resgen/templates/testkit/sqlstore/sqlstoretest"
	"github.com/resgen/resgen/templates/worker/sweep"
)

// These settings are for tests only, and the service never sees them.
const (
	requestTimeout = time.Minute
	maxAnswerSize  = 1000
)

func settings() idempotency.Settings {
	return idempotency.Settings{
		MaxAnswerSize: maxAnswerSize, RetryAfter: 1500 * time.Millisecond,
		Sweep: sweep.Settings{Retention: time.Hour, Interval: time.Second, Batch: 10},
	}
}

// Run tests the middleware on SQLite, with handlers and callers of its own.
func Run(t *testing.T, spec idempotency.Spec) { RunOn(t, sqlstoretest.SQLiteOnTestClock(), spec) }

// RunOn tests the middleware on any database.
func RunOn(t *testing.T, db sqlstoretest.Database, spec idempotency.Spec) {
	db.Run(t, sqlstoretest.Bare, sqlstoretest.WithSetup(cases, func(t *testing.T, f *sqlstoretest.Fixture) *harness {
		h := &harness{Fixture: f, t: t, spec: spec}
		h.keys = h.keysOn(f)
		f.Must("CREATE TABLE effects (body TEXT)")
		return h
	}))
}

type harness struct {
	*sqlstoretest.Fixture
	t    *testing.T
	spec idempotency.Spec
	keys *idempotency.Keys
	runs atomic.Int64
}

func (h *harness) keysOn(f *sqlstoretest.Fixture) *idempotency.Keys {
	caller := func(request *http.Request) (string, error) { return request.Header.Get("From"), nil }
	keys := idempotency.New(f.Store, h.spec, settings(), requestTimeout, caller, f.Log)
	f.AwaitHealthy()
	return keys
}

// create responds 201 with the body that it was sent, and with a count of the handler's runs as the Location header.
func (h *harness) create(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("Location", fmt.Sprint("/", h.runs.Add(1)))
	w.WriteHeader(http.StatusCreated)
	_, _ = io.Copy(w, request.Body) // too large a response fails here, which one test case relies on
}

// insert writes a row to the table effects, and then responds as create does.
func (h *harness) insert(w http.ResponseWriter, request *http.Request, tx *sql.Tx) error {
	_, err := tx.ExecContext(request.Context(), "INSERT INTO effects VALUES ('one')")
	h.create(w, request)
	return err
}

// call describes a request. An empty field gets a fixed default, so two empty calls are duplicates.
type call struct {
	ctx                       context.Context
	method, target, body, key string
	from                      string
}

func (c call) to(handler http.Handler) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(cmp.Or(c.ctx, context.Background()),
		cmp.Or(c.method, http.MethodPost), cmp.Or(c.target, "/orders"), strings.NewReader(cmp.Or(c.body, "order")))
	request.Header.Set("From", cmp.Or(c.from, "account-1"))
	request.Header.Set(idempotency.Header, cmp.Or(c.key, "key-1"))
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, request)
	return response
}

func (h *harness) want(response *httptest.ResponseRecorder, status int, replayed bool) {
	h.t.Helper()
	if response.Code != status || (response.Header().Get(idempotency.ReplayedHeader) == "true") != replayed {
		h.t.Errorf("got %d %v %.200q; want %d, replayed %v", response.Code, response.Header(), response.Body, status, replayed)
	}
}

func (h *harness) wantRuns(want int64) {
	h.t.Helper()
	if got := h.runs.Load(); got != want {
		h.t.Errorf("the handler ran %d times, want %d", got, want)
	}
}

const (
	fresh    = false
	replayed = true
)
