// Package httpstandin fakes an HTTP dependency under `make run`.
package httpstandin

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"

	"github.com/resgen/resgen/templates/dev/dev"
)

// New returns a fake server that logs every request, and responds with 200 and a JSON body that identifies it as a fake.
func New(component, variable string) dev.Fake {
	note := fmt.Sprintf("Nothing was done. Set %s in .env to call the real dependency.", variable)
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body) // fails only if the client has disconnected
		received := map[string]any{"method": r.Method, "path": r.URL.Path, "body_bytes": size}
		if key := r.Header.Get("Idempotency-Key"); key != "" {
			received["idempotency_key"] = key
		}
		slog.Info("a fake received a request", "fake", component, "request", received)
		w.Header().Set("Content-Type", "application/json")
		// The names avoid common fields, such as "id" and "status", so the answer decodes into most structs and fills in none of them.
		_ = json.NewEncoder(w).Encode(map[string]any{"stand_in": true, "stand_in_for": component, "stand_in_note": note, "stand_in_received": received})
	})
	return dev.Fake{
		Component: component, Variable: variable, Label: "an HTTP server that answers 200 to everything",
		Start: func(string) (string, func(), error) {
			server := httptest.NewServer(handler)
			return server.URL, server.Close, nil
		},
	}
}
