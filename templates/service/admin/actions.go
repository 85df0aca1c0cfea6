package admin

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/resgen/resgen/templates/base/redact"
	"github.com/resgen/resgen/templates/client/guard"
)

const scopeNote = "This applies only to this replica, and ends when its process does. Repeat it on each replica."

// pausable is a consumer that an operator can pause. consumers.go implements it, and is copied only into projects with a consumer.
type pausable interface {
	Pause(ctx context.Context) (changed bool)
	Resume() (changed bool)
	ProbeNow()
	status() *ConsumerStatus
}

// Outcome is the response body of an admin action: pause, resume or reset. It holds the new state of the consumer or dependency.
type Outcome struct {
	Action   string `json:"action"`
	Name     string `json:"name"`
	Changed  bool   `json:"changed"` // false if it was in that state already
	Instance string `json:"instance,omitempty"`
	Note     string `json:"note"`
	*ConsumerStatus
	*CallStatus
}

// refusal says why an action wasn't taken, and what to do about it.
type refusal struct {
	code   int
	reason string
}

type action func(ctx context.Context, name string) (Outcome, *refusal)

// handleAction registers the path for every HTTP method, so that a request that isn't a POST is logged and is told what to send.
func (a *API) handleAction(path, verb string, act action) {
	a.service.HandleAdmin(path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := r.PathValue("name")
		log := a.service.Log().With("action", verb, "name", name, "from", r.RemoteAddr)
		// A pause waits for the broker, whose timeout may be longer than the admin port's.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Time{})

		var outcome Outcome
		refused := a.checkRequest(r)
		if refused == nil {
			outcome, refused = act(r.Context(), name)
		}
		if refused != nil {
			log.Warn("admin action refused", "status", refused.code, "reason", refused.reason)
			refused.write(w)
			return
		}
		// The slog handler is called directly, so that the operator's action is logged whatever LOG_LEVEL is.
		_ = log.With("changed", outcome.Changed).Handler().Handle(r.Context(), slog.NewRecord(time.Now(), slog.LevelWarn, "admin action taken", 0))
		outcome.Action, outcome.Name, outcome.Instance, outcome.Note = verb, name, a.instance, scopeNote
		respond(w, http.StatusOK, outcome)
	}))
}

func (a *API) checkRequest(r *http.Request) *refusal {
	if r.Method != http.MethodPost {
		return &refusal{http.StatusMethodNotAllowed, "an action needs the method POST; with curl, add -X POST"}
	}
	return a.token.authorize(r)
}

func (r *refusal) write(w http.ResponseWriter) {
	switch r.code {
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", http.MethodPost)
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	respond(w, r.code, map[string]string{"error": redact.String(r.reason)})
}

func (a *API) pause(ctx context.Context, name string) (Outcome, *refusal) {
	return a.changeConsumer(name, func(c pausable) bool { return c.Pause(ctx) })
}

func (a *API) resume(_ context.Context, name string) (Outcome, *refusal) {
	return a.changeConsumer(name, pausable.Resume)
}

func (a *API) changeConsumer(name string, change func(pausable) bool) (Outcome, *refusal) {
	c, known := a.consumers[name]
	if !known {
		refused := unknown("consumer", name, a.consumers)
		if role := a.service.Settings().Role; role != "" {
			refused.reason += fmt.Sprintf(". ROLE is %q here, so other replicas may run other consumers", role)
		}
		return Outcome{}, refused
	}
	changed := change(c)
	return Outcome{Changed: changed, ConsumerStatus: c.status()}, nil
}

func (a *API) reset(_ context.Context, name string) (Outcome, *refusal) {
	breakers := maps.Clone(a.guards)
	maps.DeleteFunc(breakers, func(_ string, g *guard.Control) bool { return g.Snapshot().Breaker == "" })
	g, known := breakers[name]
	if !known {
		return Outcome{}, unknown("breaker", name, breakers)
	}
	changed := g.ResetBreaker()
	if g.Endpoint != nil && g.Endpoint.ResetBreaker() {
		changed = true
	}
	if changed {
		// A consumer that paused because this breaker opened would otherwise wait out the breaker-open setting, so make it retry
		// now. A consumer that paused for another dependency just fails its probe again.
		for _, c := range a.consumers {
			c.ProbeNow()
		}
	}
	return Outcome{Changed: changed, CallStatus: callStatus(g)}, nil
}

func unknown[T any](noun, name string, known map[string]T) *refusal {
	remedy := "it has none"
	if len(known) > 0 {
		remedy = "choose from " + strings.Join(slices.Sorted(maps.Keys(known)), ", ")
	}
	return &refusal{http.StatusNotFound, fmt.Sprintf("this process has no %s named %q; %s", noun, name, remedy)}
}
