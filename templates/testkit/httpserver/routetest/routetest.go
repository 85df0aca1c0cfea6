// Package routetest tests a route: a URL pattern whose requests have their own limits in place of the API's. It runs a real server,
// with its own handlers, timeouts and limits.
package routetest

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/resgen/resgen/templates/service/httpserver"
	"github.com/resgen/resgen/templates/service/service"
	"github.com/resgen/resgen/templates/testkit/servicetest"
)

// These values are for tests only.
const (
	shortTimeout = 300 * time.Millisecond
	longWait     = time.Minute
)

var wildcard = regexp.MustCompile(`\{.*?\}`)

// api is a running server with one route.
type api struct {
	*servicetest.Process
	t            *testing.T
	method, path string
}

func start(t *testing.T, settings service.Settings, route httpserver.Route, handler http.HandlerFunc) api {
	svc := service.New("test", settings)
	httpserver.Routed{Routes: []httpserver.Route{route}}.Attach(svc, handler)
	words := append([]string{http.MethodGet}, strings.Fields(route.Pattern)...)
	path := wildcard.ReplaceAllString(strings.TrimSuffix(words[len(words)-1], "{$}"), "any")
	return api{Process: servicetest.Start(t, svc).AwaitReady(), t: t, method: words[len(words)-2], path: path}
}

// open sends a request to the route, and returns once the response has begun.
func (a api) open(body io.Reader, status int) *bufio.Reader {
	a.t.Helper()
	ctx, cancel := context.WithTimeout(a.t.Context(), longWait)
	a.t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, a.method, "http://"+a.Service.Address(service.API).String()+a.path, body)
	if err != nil {
		a.t.Fatal(err)
	}
	response, err := new(http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		a.t.Fatal(err)
	}
	a.t.Cleanup(func() { _ = response.Body.Close() })
	if response.StatusCode != status {
		a.t.Fatalf("got %s, want %d", response.Status, status)
	}
	return bufio.NewReader(response.Body)
}

// Request tests a route with its own timeout and body limit.
func Request(t *testing.T, pattern string) {
	settings := servicetest.Settings()
	size := int(settings.MaxRequestSize)
	route := httpserver.Route{Pattern: pattern, Settings: httpserver.RouteSettings{RequestTimeout: longWait, MaxRequestSize: 2 * int64(size)}}
	read := func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	}
	t.Run("its body limit replaces the API's", func(t *testing.T) {
		a := start(t, settings, route, read)
		a.open(strings.NewReader(strings.Repeat("x", 2*size)), http.StatusOK)
		a.open(strings.NewReader(strings.Repeat("x", 2*size+1)), http.StatusRequestEntityTooLarge)
		a.open(io.MultiReader(strings.NewReader(strings.Repeat("x", 2*size+1))), http.StatusRequestEntityTooLarge) // of unknown length
	})
	t.Run("a slow body outlasts the API's timeout", func(t *testing.T) {
		shortened := settings
		shortened.RequestTimeout = shortTimeout
		start(t, shortened, route, read).open(io.MultiReader(strings.NewReader("x"), pause(2*shortTimeout), strings.NewReader("x")), http.StatusOK)
	})
	t.Run("a request ends at the route's timeout", func(t *testing.T) {
		shortened := route
		shortened.Settings.RequestTimeout = 2 * time.Second // the last quarter must be enough to write the answer on a busy machine
		start(t, settings, shortened, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }).open(nil, http.StatusGatewayTimeout)
	})
}

// pause is a reader that sleeps for its duration, and then returns io.EOF.
type pause time.Duration

func (p pause) Read([]byte) (int, error) {
	time.Sleep(time.Duration(p))
	return 0, io.EOF
}

// Stream tests a route whose responses stay open as streams.
func Stream(t *testing.T, pattern string) {
	if strings.HasPrefix(pattern, http.MethodHead) {
		t.Skip("a response to HEAD has no body to stream")
	}
	settings := servicetest.Settings()
	settings.MaxInFlight = 1
	route := httpserver.Route{Pattern: pattern, Settings: httpserver.RouteSettings{EnvPrefix: "FEED_", MaxStreams: 2, WriteTimeout: longWait}}
	shortWriteRoute := route
	shortWriteRoute.Settings.WriteTimeout = shortTimeout

	t.Run("it outlives the API's timeout", func(t *testing.T) {
		shortened := settings
		shortened.RequestTimeout = shortTimeout
		wantLine(t, start(t, shortened, route, func(w http.ResponseWriter, r *http.Request) {
			_ = send(w, "")
			if time.Sleep(2 * shortTimeout); r.Context().Err() == nil {
				_ = send(w, "late\n")
			}
		}).open(nil, http.StatusOK), "late\n")
	})
	t.Run("streams have their own limit, and are told of the drain", func(t *testing.T) {
		withLongDrain := settings
		withLongDrain.DrainDelay, withLongDrain.KillDeadline = longWait, settings.KillDeadline+longWait
		a := start(t, withLongDrain, route, streamUntilDrain)
		streams := []*bufio.Reader{a.open(nil, http.StatusOK), a.open(nil, http.StatusOK)} // more than MaxInFlight
		a.open(nil, http.StatusServiceUnavailable)
		a.Terminate()
		for _, stream := range streams {
			wantLine(t, stream, "draining\n")
		}
		a.Terminate()
		a.WantExit(service.ExitInterrupted, "FEED_MAX_STREAMS")
	})
	t.Run("a handler that ignores the drain doesn't hold it up", func(t *testing.T) {
		a := start(t, settings, shortWriteRoute, func(w http.ResponseWriter, _ *http.Request) {
			_ = send(w, "")
			<-t.Context().Done()
		})
		stream, began := a.open(nil, http.StatusOK), time.Now()
		a.Terminate()
		a.WantExit(service.ExitOK, "was closed")
		if _, err := io.ReadAll(stream); err == nil || time.Since(began) >= settings.ShutdownGrace {
			t.Errorf("the stream ended after %s with %v", time.Since(began), err)
		}
	})
	t.Run("a client that stops reading is dropped", func(t *testing.T) {
		dropped := make(chan error, 1)
		start(t, settings, shortWriteRoute, func(w http.ResponseWriter, _ *http.Request) {
			err := send(w, "")
			for event := strings.Repeat("x", 1<<16); err == nil; {
				err = send(w, event)
			}
			dropped <- err
		}).open(nil, http.StatusOK)
		_ = servicetest.Receive(t, "a write to fail", dropped)
	})
}

func streamUntilDrain(w http.ResponseWriter, r *http.Request) {
	_ = send(w, "")
	if <-r.Context().Done(); errors.Is(context.Cause(r.Context()), httpserver.ErrDraining) {
		_ = send(w, "draining\n") // the test reports a line that doesn't arrive
	}
}

func send(w http.ResponseWriter, text string) error {
	_, err := io.WriteString(w, text)
	return errors.Join(err, http.NewResponseController(w).Flush())
}

func wantLine(t *testing.T, stream *bufio.Reader, want string) {
	t.Helper()
	if got, err := stream.ReadString('\n'); got != want {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}
