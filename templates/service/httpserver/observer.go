//resgen:optional

package httpserver

import (
	"cmp"
	"context"
	"net/http"

	"github.com/resgen/resgen/templates/service/service"
)

// Observer is notified of every request, including rejected ones, for metrics and traces. It must return quickly.
type Observer interface {
	// Request is called when a request arrives. The handler's context derives from the returned one. done is called
	// when the request has finished.
	Request(r *http.Request) (_ context.Context, done func(Answer))
}

// Answer summarizes a finished request for metrics and traces. It is not the response, and is never sent to the client.
type Answer struct {
	Status  int
	Pattern string // the route, from Request.Pattern; empty if the router set none
	Shed    bool   // rejected because a concurrency limit was reached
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

func (e *exchange) summarize(r *http.Request) Answer {
	return Answer{Status: cmp.Or(int(e.status), http.StatusOK), Pattern: r.Pattern, Shed: e.shed, Aborted: e.aborted}
}
