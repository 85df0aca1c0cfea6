//resgen:optional

package httpserver

import (
	"cmp"
	"context"
	"net/http"

	"github.com/resgen/resgen/templates/service/service"
)

// Observer is notified of every request, including rejected ones, for metrics and traces. It must be quick.
type Observer interface {
	// Request is called as one arrives. The handler's context derives from the one returned, and then done is called.
	Request(r *http.Request) (_ context.Context, done func(Answer))
}

// Answer is how a request ended.
type Answer struct {
	Status  int
	Pattern string // as the router set it on the request; may be empty
	Shed    bool   // refused for MAX_IN_FLIGHT
	Aborted bool   // cut off by a panic
}

// AttachObserved is Attach with an observer.
func AttachObserved(svc *service.Service, handler http.Handler, observer Observer) {
	svc.AddServer(service.API, svc.Settings().Port, newObserved(svc, handler, observer))
}

func newObserved(svc *service.Service, handler http.Handler, observer Observer) *Server {
	server := New(svc.Settings(), handler, svc.Log())
	server.observer = observer
	return server
}

func (e *exchange) answer(r *http.Request) Answer {
	return Answer{Status: cmp.Or(int(e.status), http.StatusOK), Pattern: r.Pattern, Shed: e.shed, Aborted: e.aborted}
}
