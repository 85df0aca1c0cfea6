// Package admin serves a status page on the admin port, and lets an operator pause a consumer or reset a breaker.
//
// Anyone who can reach the port can read the page, which holds no secret. The actions are disabled unless ADMIN_TOKEN or
// ADMIN_TOKEN_FILE is set. An action affects only this process, and doesn't survive a restart.
package admin

import (
	"encoding/json"
	"net/http"
	"os"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/service/service"
)

// API holds the parts of the service that the admin routes report on and change. Add them all before the service runs.
type API struct {
	service   *service.Service
	token     token
	instance  string
	started   time.Time
	roles     []string
	guards    map[string]*guard.Control
	consumers map[string]pausable
}

// Attach adds the routes to the admin port. Call it after the last Service.AddRole, and pass the guard (the timeouts, retries and
// breaker) of each client and publisher. It fails if ADMIN_TOKEN or ADMIN_TOKEN_FILE is invalid.
func Attach(svc *service.Service, guards ...*guard.Guard) (*API, error) {
	a := &API{
		service: svc, token: token{svc.Settings().AdminToken, svc.Settings().AdminTokenFile},
		started: time.Now(), roles: service.InventoryOf(svc).Roles,
		guards: map[string]*guard.Control{}, consumers: map[string]pausable{},
	}
	if _, err := a.token.read(); err != nil {
		return nil, err
	}
	a.instance, _ = os.Hostname() // if this fails, responses omit the instance field
	for _, g := range guards {
		a.guards[g.Name()] = guard.ControlOf(g)
	}
	svc.HandleAdmin("GET /status", http.HandlerFunc(a.serveStatus))
	a.handleAction("/consumers/{name}/pause", "pause", a.pause)
	a.handleAction("/consumers/{name}/resume", "resume", a.resume)
	a.handleAction("/breakers/{name}/reset", "reset", a.reset)
	return a, nil
}

func respond(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(code)
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ") // a person reads it in a terminal
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body) // fails only if the caller has gone
}
