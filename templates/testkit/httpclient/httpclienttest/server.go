// Package httpclienttest has a server that injects faults, for testing your own typed methods, and the HTTP client's
// conformance suite.
package httpclienttest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
)

// Server is a fake dependency on loopback that follows a script, and records its requests.
type Server struct {
	URL string

	mu       sync.Mutex
	script   []http.HandlerFunc
	arrivals []Arrival
}

// Arrival is a request that the server received completely.
type Arrival struct {
	At     time.Time
	Method string
	URI    string
	Header http.Header
	Body   string
}

// NewServer starts a server that follows the script, and stops it when the test ends.
func NewServer(t testing.TB, script ...http.HandlerFunc) *Server {
	s := &Server{}
	s.Play(script...)
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// Play clears the recorded requests. The next requests get the script's answers in turn, and the last one repeats.
// An empty script answers OK.
func (s *Server) Play(script ...http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(script) == 0 {
		script = []http.HandlerFunc{OK}
	}
	s.script, s.arrivals = script, nil
}

// Arrivals lists the requests since the script was set.
func (s *Server) Arrivals() []Arrival {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.arrivals)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	s.mu.Lock()
	answer := s.script[min(len(s.arrivals), len(s.script)-1)]
	s.arrivals = append(s.arrivals, Arrival{At: time.Now(), Method: r.Method, URI: r.RequestURI, Header: r.Header, Body: string(body)})
	s.mu.Unlock()
	answer(w, r)
}

const okBody = `{"ok":true}`

// OK answers 200 with {"ok":true}.
func OK(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, okBody)
}

// Status answers with the code and its name, and with headers given as name, value, name, value.
func Status(code int, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Add(pair[0], pair[1])
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, http.StatusText(code))
	}
}

// Hang sends nothing until the client disconnects.
func Hang(_ http.ResponseWriter, r *http.Request) {
	<-r.Context().Done()
	panic(http.ErrAbortHandler)
}

// Drop closes the connection without an answer.
func Drop(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// CutBody closes the connection halfway through a 200.
func CutBody(w http.ResponseWriter, r *http.Request) {
	startBody(w)
	Drop(w, r)
}

// StallBody hangs halfway through a 200.
func StallBody(w http.ResponseWriter, r *http.Request) {
	startBody(w)
	Hang(w, r)
}

func startBody(w http.ResponseWriter) {
	_, _ = io.WriteString(w, okBody[:len(okBody)/2])
	_ = http.NewResponseController(w).Flush()
}
