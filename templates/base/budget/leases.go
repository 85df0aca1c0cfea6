//resgen:optional budget.LeaseRules

package budget

import (
	"fmt"
	"slices"
	"strings"

	"github.com/resgen/resgen/templates/base/setting"
)

// RenewalsPerLease is how many times a job's or saga's lease is renewed within its duration. With three, one renewal
// can fail and the next is still in time.
const RenewalsPerLease = 3

// LeaseRules apply to a service that has a job or a saga.
var LeaseRules = []Rule{checkLeases, poolsOutnumberLeases}

func checkLeases(s *Sheet) {
	var stores []*Component
	for _, c := range slices.Concat(s.Section(Jobs), s.Section(Sagas)) {
		store, timeout := s.Linked(c, setting.KeyStore), s.Duration(c, setting.KeyRunTimeout)
		if c.Section == Sagas {
			timeout = s.Duration(c, setting.KeyStepTimeout)
		}
		stores = append(stores, store)
		leaseOutlastsRenewals(s, s.Duration(c, setting.KeyLease), s.Duration(store, setting.KeyTotalTimeout))
		// Only saga steps are checked. A job's run may exceed shutdown-grace, since it is told of a shutdown and can save its
		// progress.
		s.Require(Order{
			Rule: "step-within-grace", Warning: true, MayEqual: true, Otherwise: "a rollout cuts steps short",
			Low: s.Duration(c, setting.KeyStepTimeout), High: s.Duration(s.Process(), setting.KeyShutdownGrace),
		})
		for _, client := range s.Section(Clients) {
			s.Require(Order{
				Rule: "attempt-within-handler", Warning: true, Low: s.Duration(client, setting.KeyAttemptTimeout), High: timeout,
				Otherwise: "a hang inside that work never opens the breaker",
			})
			keyLifetimeCoversAttempts(s, c, s.Duration(client, setting.KeyKeyLifetime), timeout)
		}
	}
	if grace, release := s.Duration(s.Process(), setting.KeyShutdownGrace), s.longest(stores, setting.KeyTotalTimeout); Known(grace, release) {
		s.requireBeforeKill(Finding{
			Rule:    "release-within-kill-deadline",
			Problem: "a lease is released after the shutdown grace, by %s = %s at the latest, which must be below %s",
		}, s.Duration(s.Process(), setting.KeyDrainDelay), grace, release)
	}
}

func leaseOutlastsRenewals(s *Sheet, lease, renewal Term) {
	least := RenewalsPerLease * renewal.Value
	if !Known(lease, renewal) || lease.Value >= least {
		return
	}
	s.Report(Finding{
		Rule: "lease-covers-renewals", Settings: Refs(lease, renewal),
		Problem: fmt.Sprintf("%s is renewed %d times before it ends, and a renewal can take %s, so one slow call could lose it",
			lease, RenewalsPerLease, renewal),
		Remedy: fmt.Sprintf("make %s at least %s", lease.Name, setting.FormatDuration(least)),
	})
}

// keyLifetimeCoversAttempts warns if a job or saga can still be retrying after a dependency has forgotten its idempotency key.
func keyLifetimeCoversAttempts(s *Sheet, c *Component, lifetime, timeout Term) {
	if worst, known := c.Attempts(); known && lifetime.Known && lifetime.Value <= worst.Total() {
		s.Report(Finding{
			Rule: "key-covers-attempts", Warning: true, Settings: Refs(lifetime, s.Count(c, setting.KeyMaxAttempts), timeout),
			Problem: fmt.Sprintf("the attempts of %s can take %s; %s is not longer, so the provider may have forgotten the key", c.Name, worst, lifetime),
			Remedy:  fmt.Sprintf("allow fewer attempts or less backoff, so that they end within %s", lifetime.Amount()),
		})
	}
}

// poolsOutnumberLeases requires that a database has a connection left for renewing leases while every message
// handler, saga step and job is using one.
func poolsOutnumberLeases(s *Sheet) {
	for _, store := range s.Section(Clients) {
		workers, jobs, hasLeases := s.handlersOn(store), 0.0, false
		for _, c := range slices.Concat(s.Section(Jobs), s.Section(Sagas)) {
			switch {
			case s.Linked(c, setting.KeyStore) != store:
			case c.Section == Jobs:
				jobs, hasLeases = jobs+1, true
			default:
				workers, hasLeases = append(workers, s.Count(c, setting.KeyConcurrency)), true
			}
		}
		pool := s.Count(store, setting.KeyMaxConcurrent)
		held, written := sum(workers...)
		if held += jobs; !hasLeases || !pool.Known || pool.Value > held {
			continue
		}
		if jobs > 0 {
			written = strings.TrimPrefix(written+" + one for each job", " + ")
		}
		s.Report(Finding{
			Rule: "pool-above-leases", Settings: Refs(append([]Term{pool}, workers...)...),
			Problem: fmt.Sprintf("background work can hold %s = %.0f connections, which leaves nothing of %s to renew leases with", written, held, pool),
			Remedy:  fmt.Sprintf("make %s at least %.0f, or lower the concurrency", pool.Name, held+1),
		})
	}
}

// Attempts is the worst case from the first attempt at a job's run or a saga's step until its final failure.
func (c *Component) Attempts() (WorstCase, bool) {
	if c.Section == Sagas {
		return c.worstCase(setting.KeyMaxAttempts, setting.KeyStepTimeout)
	}
	return c.worstCase(setting.KeyMaxAttempts, setting.KeyRunTimeout)
}
