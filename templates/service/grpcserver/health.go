package grpcserver

import (
	"context"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/resgen/resgen/templates/service/service"
)

// healthService is the gRPC health service. It reports the same readiness as /readyz, for the whole server and for each service.
type healthService struct {
	*health.Server
	svc      *service.Service
	services []string
	watchers atomic.Int64
}

// add sets a service's status at once, because none can be set after Shutdown, and a service with no status is NOT_FOUND.
func (h *healthService) add(name string) {
	h.services = append(h.services, name)
	h.SetServingStatus(name, healthpb.HealthCheckResponse_NOT_SERVING)
}

func (h *healthService) refresh() {
	state := healthpb.HealthCheckResponse_NOT_SERVING
	if h.svc.Health().Report().Status.TakesTraffic() {
		state = healthpb.HealthCheckResponse_SERVING
	}
	for _, name := range h.services {
		h.SetServingStatus(name, state)
	}
}

func (h *healthService) Check(ctx context.Context, request *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	h.refresh()
	return h.Server.Check(ctx, request)
}

func (h *healthService) List(ctx context.Context, request *healthpb.HealthListRequest) (*healthpb.HealthListResponse, error) {
	h.refresh()
	return h.Server.List(ctx, request)
}

func (h *healthService) Watch(request *healthpb.HealthCheckRequest, stream healthpb.Health_WatchServer) error {
	h.watchers.Add(1)
	defer h.watchers.Add(-1)
	h.refresh()
	return h.Server.Watch(request, stream)
}

// poll checks the dependencies once per CHECK_TIMEOUT, on behalf of all open Watch calls. It checks nothing while there are none.
func (h *healthService) poll(ctx context.Context) {
	ticker := time.NewTicker(h.svc.Settings().CheckTimeout)
	defer ticker.Stop()
	for ready := h.svc.Ready(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ready:
			ready = nil
		case <-ticker.C:
		}
		if h.watchers.Load() > 0 {
			h.refresh()
		}
	}
}
