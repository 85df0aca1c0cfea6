package guardtest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

// Fault is what a server does with a call that has arrived.
type Fault int

// The faults, which the fake server for each kind of dependency expresses in its own protocol.
const (
	Answer   Fault = iota // no fault
	Hang                  // no reply, until the client disconnects
	Drop                  // a closed connection
	Throttle              // a request to retry later, such as HTTP 503
	Decline               // a business error, such as "not found"
)

// Server is a fake dependency that injects faults.
type Server interface {
	// Play resets Arrivals, the count of calls that have reached the server. The next calls get the faults in turn, and the last one
	// repeats.
	Play(...Fault)
	Arrivals() int
}

// Script implements Server for a server that calls Next for each arrival. The zero Script injects no fault.
type Script struct {
	mu            sync.Mutex
	faults        []Fault
	arrivals      int
	totalArrivals int
}

// Play implements Server.
func (s *Script) Play(faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults, s.arrivals = faults, 0
}

// Arrivals implements Server.
func (s *Script) Arrivals() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.arrivals
}

// Ever returns the total number of arrivals. Unlike Arrivals, it isn't reset by Play.
func (s *Script) Ever() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.totalArrivals
}

// Next counts an arrival, and returns its fault.
func (s *Script) Next() Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.arrivals++
	s.totalArrivals++
	if len(s.faults) == 0 {
		return Answer
	}
	return s.faults[min(s.arrivals, len(s.faults))-1]
}

// ServeHTTP starts an HTTP server that follows the script and answers {"ok":true}, and returns a TCP proxy to it.
func ServeHTTP(t testing.TB, script *Script) *Link {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // only then does net/http notice a client that disconnects
		switch script.Next() {
		case Answer:
			_, _ = io.WriteString(w, `{"ok":true}`)
		case Hang:
			<-r.Context().Done()
			panic(http.ErrAbortHandler)
		case Drop:
			panic(http.ErrAbortHandler)
		case Throttle:
			w.WriteHeader(http.StatusServiceUnavailable)
		case Decline:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(server.Close)
	return NewLink(t, server.Listener.Addr().String(), nil)
}
