//resgen:optional

package httpserver

import (
	"net/http"

	"github.com/resgen/resgen/templates/service/service"
)

// AttachWithHealthCheck is like AttachObserved, but also serves GET /readyz on PORT, for a platform that reaches only one port,
// such as Azure App Service. The response has no body, since that port may be public. The observer may be nil.
func AttachWithHealthCheck(svc *service.Service, handler http.Handler, observer Observer) {
	server := newObserved(svc, handler, observer)
	server.answerHealthCheck(svc)
	svc.AddServer(service.API, svc.Settings().Port, server)
}

func (s *Server) answerHealthCheck(svc *service.Service) {
	api := s.http.Handler
	// The check doesn't count towards MAX_IN_FLIGHT, so that a busy instance isn't mistaken for a broken one.
	s.http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || r.URL.Path != "/readyz" {
			api.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		if !svc.Health().Report().Status.TakesTraffic() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
}
