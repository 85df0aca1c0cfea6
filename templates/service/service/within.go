//resgen:optional

package service

import (
	"context"
	"fmt"
)

// RunWithin runs the service inside a program that has its own main. It binds no port and catches no signal. Cancel ctx to start
// the shutdown, and serve /livez and /readyz yourself with the handlers from s.Health().
//
// Each of shutdowns, such as an http.Server's Shutdown method, is called after DRAIN_DELAY and given SHUTDOWN_GRACE,
// and dependencies stay open until it returns. The error is nil only if there was no failure and nothing was abandoned.
func (s *Service) RunWithin(ctx context.Context, shutdowns ...func(context.Context) error) error {
	if len(s.servers) > 0 {
		return fmt.Errorf("server %q needs a port, and RunWithin binds none; serve it yourself, or use Main", s.servers[0].name)
	}
	for _, shutdown := range shutdowns {
		s.requireNonNil("a shutdown function", shutdown)
	}
	if err := s.markRunning(); err != nil {
		return err
	}
	return (&run{Service: s, external: shutdowns}).supervise(ctx)
}
