//resgen:optional

package httpserver

import "github.com/resgen/resgen/templates/service/service"

// SharedLimit is a concurrency limit. When it is full, Take returns false at once, and the limit itself logs the rejection.
type SharedLimit interface {
	Take() bool
	Release()
}

// ShareLimit makes the API take its MAX_IN_FLIGHT slots from another server's limit, so that the two together stay
// within it. Call it after Attach, and before the service runs.
func ShareLimit(svc *service.Service, limit SharedLimit) {
	server, ok := svc.FindServer(service.API).(interface{ share(SharedLimit) })
	if !ok {
		panic("httpserver: the service has no API to share a limit with; call ShareLimit after Attach")
	}
	server.share(limit)
}

func (s *Server) share(limit SharedLimit) { s.shared = limit }

func (s *Server) admitShared(e *exchange) bool {
	if !s.shared.Take() {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlight[e] = struct{}{}
	return true
}
