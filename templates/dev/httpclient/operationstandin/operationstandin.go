// Package operationstandin fakes an HTTP dependency that has an OpenAPI document, under `make run` and in tests.
package operationstandin

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"

	"github.com/resgen/resgen/templates/client/httpclient"
	"github.com/resgen/resgen/templates/dev/dev"
)

// Answer is an operation's successful response. Its body has the documented shape, and placeholder values.
type Answer struct {
	Status            int
	ContentType, Body string
}

// API holds a dependency's OpenAPI operations, and the canned response for each operation's name.
type API struct {
	Operations *httpclient.OperationTable
	Answers    map[string]Answer
}

// ServeHTTP answers 404 to a request that matches no operation.
func (a API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	operation, found := a.Operations.Find(r.Method, r.URL.EscapedPath())
	if !found {
		http.Error(w, "this is a fake, and the client's OpenAPI operations don't include this method and path", http.StatusNotFound)
		return
	}
	answer := a.Answers[operation.Name]
	if w.Header().Del("Content-Type"); answer.ContentType != "" {
		w.Header().Set("Content-Type", answer.ContentType)
	}
	w.WriteHeader(answer.Status)
	_, _ = io.WriteString(w, answer.Body) // fails only if the client has disconnected
}

// New returns a fake server that logs every request, and sends the canned responses in api.
func New(component, variable string, api API) dev.Fake {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		operation, _ := api.Operations.Find(r.Method, r.URL.EscapedPath())
		slog.Info("a fake received a request", "fake", component, "operation", operation.Name,
			"method", r.Method, "path", r.URL.Path, "idempotency_key", r.Header.Get(operation.KeyHeader))
		api.ServeHTTP(w, r)
	})
	return dev.Fake{
		Component: component,
		Variable:  variable,
		Label:     "an HTTP server that answers each operation with placeholders",
		Start: func(string) (string, func(), error) {
			server := httptest.NewServer(handler)
			return server.URL, server.Close, nil
		},
	}
}
