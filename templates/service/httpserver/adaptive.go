//resgen:optional

package httpserver

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/overload"
	"github.com/resgen/resgen/templates/service/service"
)

// LimitAdaptively puts handler behind an adaptive concurrency limit of at most MAX_IN_FLIGHT. Pass the result to Attach. It panics
// unless 0 < MIN_IN_FLIGHT <= MAX_IN_FLIGHT and LATENCY_TARGET > 0.
//
// While requests are being shed, each background worker of the service takes new work only once per REQUEST_TIMEOUT. The health
// endpoints are on the admin port, and are never shed.
func LimitAdaptively(svc *service.Service, handler http.Handler) (http.Handler, *overload.Limiter) {
	s := svc.Settings()
	if s.MinInFlight <= 0 || s.MinInFlight > s.MaxInFlight || s.LatencyTarget <= 0 {
		panic("httpserver: an adaptive limit needs a LATENCY_TARGET, and a MIN_IN_FLIGHT from 1 to MAX_IN_FLIGHT")
	}
	limiter := overload.New(overload.Settings{
		Min: s.MinInFlight, Max: s.MaxInFlight, LatencyTarget: s.LatencyTarget, ReportEvery: s.RequestTimeout,
	}, svc.Log().With("server", service.API))
	if v := reflect.ValueOf(handler); handler == nil || (v.Kind() == reflect.Pointer || v.Kind() == reflect.Func) && v.IsNil() {
		return nil, limiter // New panics on a nil handler, and says how to fix it
	}
	svc.SetIntakeValue(guard.YieldKey{}, func(intake context.Context) { limiter.AwaitSpareCapacity(intake, s.RequestTimeout) })

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e, _ := w.(*exchange)
		if e == nil {
			panic("httpserver: pass the result of LimitAdaptively straight to Attach, and put any middleware inside it")
		}
		isStream, isRoute := e.ctx.request.Value(routeKey{}).(bool)
		if isStream {
			handler.ServeHTTP(w, r)
			return
		}
		permit := limiter.Acquire(e.ctx.request, overload.Request, 0)
		if permit == nil {
			e.shed = e.ctx.request.Err() == nil // a request whose client disconnected isn't counted as shed
			e.sendError(http.StatusServiceUnavailable)
			return
		}
		outcome := overload.Unmeasured // if the handler panics
		defer func() { permit.Release(e.ctx.request, outcome) }()
		handler.ServeHTTP(w, r)
		if !isRoute { // a route with its own timeout is slow by design
			outcome = e.outcomeForLimit(r)
		}
	}), limiter
}

// outcomeForLimit classifies a finished request for the adaptive limit. An Unmeasured one isn't used to judge the load.
func (e *exchange) outcomeForLimit(r *http.Request) overload.Outcome {
	upgraded := r.Header.Get("Upgrade") != "" && e.begun && (e.status == 0 || e.status == http.StatusSwitchingProtocols)
	switch {
	case upgraded, strings.HasPrefix(e.Header().Get("Content-Type"), "text/event-stream"):
		return overload.Unmeasured // a stream lasts as long as its caller wants
	case !time.Now().Before(e.ctx.deadline):
		return overload.Overloaded
	case errors.Is(e.ctx.request.Err(), context.Canceled):
		return overload.Abandoned
	case e.status == http.StatusGatewayTimeout:
		return overload.Overloaded
	case e.status >= http.StatusInternalServerError:
		return overload.Unmeasured // a request that fails fast because a dependency is down doesn't show spare capacity
	}
	return overload.Served
}
