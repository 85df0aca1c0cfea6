//resgen:optional

package guardtest

import (
	"errors"
	"testing"

	"github.com/resgen/resgen/templates/client/guard"
)

// Throttling returns settings under which client-side throttling sheds nearly half of the calls to a dependency that fails every
// second attempt.
func Throttling(s guard.Settings) guard.Settings {
	s = ByFailureRate(s)
	s.ThrottleFailureRate = 0.01
	return s
}

// WantSomeShed makes calls through a client that has the settings of Throttling, and checks that some are shed but not all. The
// argument of call says whether the dependency must fail that call. It returns how many calls were sent.
func WantSomeShed(t testing.TB, call func(fail bool) error) (sent int) {
	t.Helper()
	const calls = 100 // the chance that none or all of them are shed is below one in a trillion
	for range calls {
		err := call(sent%2 == 1)
		if !errors.Is(err, guard.ErrClientThrottled) {
			sent++
		} else if _, outage := guard.Outage(err); !outage {
			t.Fatalf("the call returned %v, which wouldn't pause a consumer", err)
		}
	}
	if sent == calls || sent <= Throttling(Settings()).BreakerMinCalls {
		t.Fatalf("%d of %d calls were sent, want some and not all", sent, calls)
	}
	return sent
}

// RunThrottled runs the case for a client that throttles.
func RunThrottled(t *testing.T, start Start) {
	runCases(t, start, Throttling(Settings()), map[string]func(*fixture){"a throttled call sends nothing": throttledCallIsNotSent})
}

func throttledCallIsNotSent(t *fixture) {
	t.begin()
	var arrivals int
	sent := WantSomeShed(t, func(fail bool) error {
		if t.Server.Play(Answer); fail {
			t.Server.Play(t.failure())
		}
		err := t.read()
		arrivals += t.Server.Arrivals()
		return err
	})
	if arrivals != sent {
		t.Fatalf("%d calls arrived, and %d weren't shed", arrivals, sent)
	}
	t.want(t.Client.Check(t.Context()), nil)
}
