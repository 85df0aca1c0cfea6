//resgen:optional

package httpclienttest

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/httpclient"
	"github.com/resgen/resgen/templates/testkit/guard/guardtest"
)

const (
	retryAfter  = time.Second // the least that the header can ask for
	manyRetries = 200
	testPath    = "/things//any" // the empty segment keeps this path from matching any OpenAPI operation
)

// Constructor builds a client, as a project's generated constructor does.
type Constructor func(httpclient.Settings, *slog.Logger) (*httpclient.Client, error)

// Run tests the client that open builds, with guardtest's suite and then with what is particular to HTTP.
// Each case gets its own server and client.
func Run(t *testing.T, open Constructor) {
	guardtest.Run(t, open.subject)
	for name, test := range map[string]func(*fixture){
		"a stalled body times out":               stalledBodyTimesOut,
		"a cut body is retried":                  cutBodyIsRetried,
		"a 429's Retry-After is waited out":      retryAfterIsKept,
		"a Retry-After too long ends the call":   retryAfterCannotFit,
		"a POST is repeated only under a key":    postIsSafe,
		"a handler's call is left to redelivery": handlerCallsOnce,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := NewServer(t)
			test(&fixture{T: t, server: server, settings: Settings(server.URL), open: open})
		})
	}
}

// fixture is the state of one case. It may change the settings until it calls start.
type fixture struct {
	*testing.T
	server   *Server
	settings httpclient.Settings
	open     Constructor
	client   *httpclient.Client
}

func (t *fixture) start(script ...http.HandlerFunc) {
	t.Helper()
	t.server.Play(script...)
	client := guardtest.Open(t, t.open, t.settings, guardtest.Log(t))
	t.client = client
	t.Cleanup(func() {
		if err := client.Close(context.Background()); err != nil {
			t.Errorf("closing the client: %v", err)
		}
	})
}

func (t *fixture) get() error {
	var answer struct{ OK bool }
	err := t.client.JSON(guard.WithoutFallback(t.Context()), http.MethodGet, testPath, nil, &answer)
	if err == nil && !answer.OK {
		t.Error("the call succeeded without the server's answer")
	}
	return err
}

func (t *fixture) post(ctx context.Context) error {
	return t.client.JSON(guard.WithoutFallback(ctx), http.MethodPost, testPath, map[string]string{"name": "one"}, nil)
}

// want stops the test unless err matches reason. A nil reason requires success.
func (t *fixture) want(err, reason error) {
	t.Helper()
	if !errors.Is(err, reason) {
		t.Fatalf("the call returned %v, want %v", err, reason)
	}
}

func (t *fixture) wantArrivals(count int) []Arrival {
	t.Helper()
	arrivals := t.server.Arrivals()
	if len(arrivals) != count {
		t.Fatalf("%d requests arrived, want %d", len(arrivals), count)
	}
	return arrivals
}

func (t *fixture) wantOneKey(arrivals []Arrival) {
	t.Helper()
	header := cmp.Or(t.client.Spec().KeyHeader, "Idempotency-Key")
	for _, arrival := range arrivals {
		key, firstKey := arrival.Header.Get(header), arrivals[0].Header.Get(header)
		if key == "" || key != firstKey || arrival.Body == "" || arrival.Body != arrivals[0].Body {
			t.Fatalf("key %q came with %q, after key %q with %q", key, arrival.Body, firstKey, arrivals[0].Body)
		}
	}
}

// stalledBodyTimesOut counts attempts at the client: on a busy machine one may time out before it arrives.
func stalledBodyTimesOut(t *fixture) {
	t.settings.AttemptTimeout = guardtest.Brief
	t.start(StallBody)
	t.skipBehindMesh()
	err := t.get()
	if failure, ok := errors.AsType[*guard.Error](err); !ok || failure.Attempts != t.settings.MaxRetries+1 {
		t.Fatalf("the call returned %v, want a failure after %d attempts", err, t.settings.MaxRetries+1)
	}
	t.want(err, guard.ErrTimeout)
}

func cutBodyIsRetried(t *fixture) {
	t.start(CutBody, OK)
	t.skipBehindMesh()
	t.want(t.get(), nil)
	t.wantArrivals(2)
}

func (t *fixture) skipBehindMesh() {
	if t.client.Spec().BehindMesh {
		t.Skip("the retries are the mesh's")
	}
}

func tooManyRequests(wait time.Duration) http.HandlerFunc {
	return Status(http.StatusTooManyRequests, "Retry-After", strconv.Itoa(int(wait.Seconds())))
}

func retryAfterIsKept(t *fixture) {
	t.start(tooManyRequests(retryAfter), OK)
	t.skipBehindMesh()
	t.want(t.get(), nil)
	arrivals := t.wantArrivals(2)
	if waited := arrivals[1].At.Sub(arrivals[0].At); waited < retryAfter {
		t.Fatalf("the retry came after %v, want at least %v", waited, retryAfter)
	}
}

func retryAfterCannotFit(t *fixture) {
	t.start(tooManyRequests(2*guardtest.Never), OK)
	t.want(t.get(), guard.ErrThrottled)
	t.wantArrivals(1)
}

func postIsSafe(t *fixture) {
	t.start()
	repeated := t.client.Keyed() && !t.client.Spec().BehindMesh
	for _, fault := range []http.HandlerFunc{Status(http.StatusServiceUnavailable), Drop} {
		t.server.Play(OK)
		t.want(t.get(), nil) // leaves a pooled connection, on which net/http is most likely to resend
		t.server.Play(fault, OK)
		err := t.post(t.Context())
		if repeated {
			t.want(err, nil)
			t.wantOneKey(t.wantArrivals(2))
			continue
		}
		t.wantArrivals(1)
		if err == nil {
			t.Fatal("a POST that failed was reported as a success")
		}
	}
	if !repeated {
		return
	}

	// On a busy machine more attempts than the first may time out.
	t.settings.AttemptTimeout, t.settings.MaxRetries, t.settings.BreakerFailures = guardtest.Brief, manyRetries, 2*manyRetries
	t.start(Hang, OK)
	t.want(t.post(t.Context()), nil)
	t.wantOneKey(t.server.Arrivals())
}

func handlerCallsOnce(t *fixture) {
	t.start(Status(http.StatusServiceUnavailable), OK)
	delivery := func() context.Context {
		return guard.WithWork(t.Context(), guard.Work{Service: "test", Component: "test", Key: "message"})
	}
	t.want(t.post(guard.WithOperation(delivery(), "create")), guard.ErrThrottled)
	t.wantArrivals(1)
	t.want(t.post(guard.WithOperation(delivery(), "create")), nil)
	if t.client.Keyed() {
		t.want(t.post(delivery()), guard.ErrNoKey)
		t.wantOneKey(t.wantArrivals(2))
	}
}

// subject adapts the client to the conformance suite.
func (open Constructor) subject(t *testing.T, limits guard.Settings) guardtest.Subject {
	script := new(guardtest.Script)
	link := guardtest.ServeHTTP(t, script)
	settings := Settings("http://" + link.Address)
	settings.Settings, settings.FallbackURL = limits, NewServer(t).URL
	client := guardtest.Open(t, open, settings, guardtest.Log(t))
	if client.Spec().Fallback == guard.Custom {
		client.SetFallback(func(*http.Request, *guard.Error) (*http.Response, error) {
			return httpclient.JSONResponse(map[string]bool{"ok": true})
		})
	}
	send := func(method string) func(context.Context) error {
		return func(ctx context.Context) error {
			req, err := client.NewJSONRequest(ctx, method, testPath, nil)
			if err != nil {
				return err
			}
			req.Header.Set("X-User", guardtest.User(ctx))
			var answer struct{ OK bool }
			if err = client.DoJSON(req, &answer); err == nil && !answer.OK {
				t.Error("the call succeeded without an answer")
			}
			return err
		}
	}
	subject := guardtest.Subject{Client: client, Server: script, Link: link, Read: send(http.MethodGet), Fallback: client.Spec().Fallback}
	if !client.Keyed() {
		subject.Write = send(http.MethodPost)
	}
	return subject
}
