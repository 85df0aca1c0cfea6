package flagstest

import (
	"encoding/pem"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

// Server is a fake feature flag server on a loopback port, with TLS. It implements Store.
type Server struct {
	URL, CAFile string

	mu     sync.Mutex
	values map[string]any
	fault  string
}

// Answer writes a successful response in the protocol of the flag service that is being faked.
type Answer func(w http.ResponseWriter, r *http.Request, values map[string]any)

var faults = map[string]http.HandlerFunc{
	"a hang": func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // the server notices a closed connection only after the body
		<-r.Context().Done()
	},
	"a dropped connection": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	"a 401":                status(http.StatusUnauthorized),
	"a 429":                status(http.StatusTooManyRequests),
	"a 503":                status(http.StatusServiceUnavailable),
	"a proxy's page":       func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<h1>Sign in</h1>") },
	"other JSON":           func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") },
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

// ServerFaults lists the faults that a Server can simulate.
func ServerFaults() []string { return slices.Sorted(maps.Keys(faults)) }

// StartServer returns a server that stops when the test ends.
func StartServer(t *testing.T, answer Answer) *Server {
	t.Helper()
	s := &Server{CAFile: filepath.Join(t.TempDir(), "ca.pem"), values: map[string]any{}}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		fault, values := faults[s.fault], maps.Clone(s.values)
		s.mu.Unlock()
		if fault != nil {
			fault(w, r)
		} else {
			answer(w, r, values)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // a source that closes can cut a handshake short
	server.StartTLS()
	t.Cleanup(server.Close)
	s.URL = server.URL
	if err := os.WriteFile(s.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	return s
}

// Set implements Store.
func (s *Server) Set(key string, value any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values[key] = value; value == nil {
		delete(s.values, key)
	}
}

// Break implements Store.
func (s *Server) Break(fault string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}
