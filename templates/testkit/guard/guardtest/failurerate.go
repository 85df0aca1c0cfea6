//resgen:optional

package guardtest

import (
	"testing"

	"github.com/resgen/resgen/templates/client/guard"
)

// ByFailureRate returns the settings with no retries, and with a breaker that opens when 8 of 10 attempts fail.
func ByFailureRate(s guard.Settings) guard.Settings {
	s.MaxRetries, s.BreakerFailureRate, s.BreakerMinCalls, s.BreakerWindow = 0, 0.8, 10, Never
	return s
}

// RunFailureRate runs the cases for a client whose breaker opens on failure rate.
func RunFailureRate(t *testing.T, start Start) {
	runCases(t, start, ByFailureRate(Settings()), map[string]func(*fixture){
		"four failures in five open the breaker":      fourInFiveOpen,
		"a burst of failures leaves a breaker closed": burstLeavesClosed,
	})
}

// send makes that many calls while the server injects the fault, and checks that each one reaches the server.
func (t *fixture) send(calls int, fault Fault) {
	t.Helper()
	t.Server.Play(fault)
	for range calls {
		if err := t.read(); fault == Answer {
			t.want(err, nil)
		} else {
			t.wantFailure(err, 1)
		}
	}
	t.wantArrivals(calls)
}

func fourInFiveOpen(t *fixture) {
	t.begin()
	for range 2 {
		t.send(1, Answer)
		t.send(4, t.failure())
	}
	t.Server.Play(Answer)
	t.want(t.read(), guard.ErrOpen)
	t.wantArrivals(0)
}

func burstLeavesClosed(t *fixture) {
	t.begin()
	t.send(t.settings.BreakerMinCalls, Answer)
	t.send(2*t.settings.BreakerFailures, t.failure())
	t.send(1, Answer)
}
