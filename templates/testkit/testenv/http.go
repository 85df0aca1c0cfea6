package testenv

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/resgen/resgen/templates/service/service"
)

// API sends requests to the service's own API, through its real server.
type API struct {
	URL string
	env *Env
}

// API returns the API of a service that is running.
func (e *Env) API(svc *service.Service) *API {
	if svc.Address(service.API) == nil { // the ROLE variable excludes the API from this process
		return nil
	}
	return &API{URL: "http://" + svc.Address(service.API).String(), env: e}
}

// Response is an answer of the API.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// Do sends a request, with each header written as "Name: value".
func (a *API) Do(method, path, body string, headers ...string) Response {
	a.env.Helper()
	request, err := http.NewRequestWithContext(a.env.Context(), method, a.URL+path, strings.NewReader(body))
	if err != nil {
		a.env.Fatal(err)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ":")
		request.Header.Add(name, strings.TrimSpace(value))
	}
	response, err := new(http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		a.env.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		a.env.Fatal(err)
	}
	return Response{Status: response.StatusCode, Header: response.Header, Body: string(text)}
}

// Server is the fake of an HTTP dependency. It records requests, and answers 200 with {} until Handle is called.
type Server struct {
	keyHeader string
	mu        sync.Mutex
	handler   http.HandlerFunc
	requests  []Request
}

// Request is a request that a Server received.
type Request struct {
	Method, Path, Query, Body string
	Header                    http.Header
	// Key is its idempotency key, if it has one.
	Key string
}

// Server starts a fake, and puts its address in the named environment variable, unless the test has already set that variable.
func (e *Env) Server(variable, keyHeader string) *Server {
	s := &Server{keyHeader: keyHeader, handler: func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	e.Cleanup(server.Close)
	if e.Variables[variable] == "" {
		e.Variables[variable] = server.URL
	}
	return s
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // if the caller disconnects, record the part that it sent
	r.Body = io.NopCloser(bytes.NewReader(body))
	s.mu.Lock()
	s.requests = append(s.requests, Request{r.Method, r.URL.EscapedPath(), r.URL.RawQuery, string(body), r.Header, r.Header.Get(s.keyHeader)})
	handler := s.handler
	s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	handler(w, r)
}

// Handle sets how the fake answers from now on.
func (s *Server) Handle(handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handler = handler
}

// Requests returns every request so far, in the order of arrival.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// UniqueRequests returns the requests without those that repeat an earlier one's idempotency key, which a real API would ignore.
func (s *Server) UniqueRequests() []Request {
	seen := map[string]bool{}
	return slices.DeleteFunc(s.Requests(), func(r Request) bool {
		defer func() { seen[r.Key] = true }()
		return r.Key != "" && seen[r.Key]
	})
}
