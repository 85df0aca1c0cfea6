package grpcserver

import (
	"log/slog"
	"strings"
	"sync"
	"time"
)

// Slots is a concurrency limit. When it is full, it rejects a call instead of waiting.
type Slots struct {
	noun, variable string
	limit          int
	log            *slog.Logger
	warnEvery      time.Duration // the least time between warnings; logging every rejection would add to the overload

	mu             sync.Mutex
	taken, refused int
	lastWarning    time.Time
}

// InFlight returns the MAX_IN_FLIGHT limit on unary calls. Pass it to httpserver.ShareLimit to count HTTP requests against it too.
func (s *Server) InFlight() *Slots { return s.calls }

// Take takes a slot, and reports whether one was free.
func (s *Slots) Take() bool {
	s.mu.Lock()
	if s.taken < s.limit {
		s.taken++
		s.mu.Unlock()
		return true
	}
	s.refused++
	refused, warn := s.refused, time.Since(s.lastWarning) >= s.warnEvery
	if warn {
		s.refused, s.lastWarning = 0, time.Now()
	}
	s.mu.Unlock() // a log that blocks mustn't hold up other calls
	if warn {
		s.log.Warn("refusing "+s.noun+" past "+s.variable, strings.ToLower(s.variable), s.limit, "refused", refused)
	}
	return false
}

// Release frees a slot that Take gave.
func (s *Slots) Release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken--
}
