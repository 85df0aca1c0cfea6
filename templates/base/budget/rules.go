package budget

import (
	"fmt"
	"maps"
	"slices"
	"sort"

	"github.com/resgen/resgen/templates/base/setting"
)

// sharedRules apply to every service. The rules of an optional feature are in that feature's file, and are passed to Check as extra.
var sharedRules = []Rule{checkProcess, checkClients, checkConsumers, poolsOutnumberHandlers, keyLifetimesCoverRedelivery}

func (s *Sheet) requireDistinctPorts(key, otherKey string) {
	if a, b := s.Term(s.Process(), key, setting.Port), s.Term(s.Process(), otherKey, setting.Port); Known(a, b) && a.Value == b.Value {
		problem := fmt.Sprintf("%s and %s are the same, and each needs its own listener", a, b)
		s.Report(Finding{Rule: "distinct-ports", Settings: Refs(a, b), Problem: problem, Remedy: "give one of them another port"})
	}
}

func checkProcess(s *Sheet) {
	s.requireDistinctPorts(setting.KeyAdminPort, setting.KeyPort)
	s.Require(Order{
		Rule: "request-within-grace", MayEqual: true, Otherwise: "a shutdown cuts off requests in flight",
		Low: s.Duration(s.Process(), setting.KeyRequestTimeout), High: s.Duration(s.Process(), setting.KeyShutdownGrace),
	})
	phases, _ := s.Shutdown()
	s.requireBeforeKill(Finding{
		Rule:    "shutdown-within-kill-deadline",
		Problem: "shutdown can take %s = %s, which must be below %s to leave time to return work and close pools",
	}, phases...)
	for _, c := range s.All() {
		s.Require(Order{
			Rule: "backoff-order", MayEqual: true, Otherwise: "the first delay exceeds the cap",
			Low: s.Duration(c, setting.KeyBackoffBase), High: s.Duration(c, setting.KeyBackoffMax),
		})
	}
}

// Shutdown returns the durations of the shutdown phases that must end before kill-deadline, if they have values, and their sum.
func (s *Sheet) Shutdown() (phases []Term, total float64) {
	phases = []Term{s.Duration(s.Process(), setting.KeyDrainDelay), s.Duration(s.Process(), setting.KeyShutdownGrace), s.longest(s.Section(Brokers), setting.KeyTimeout)}
	total, _ = sum(phases...)
	return slices.DeleteFunc(phases, func(phase Term) bool { return !phase.Known }), total
}

// requireBeforeKill reports f unless the phases end before kill-deadline. f.Problem is a format for phases, sum and deadline.
func (s *Sheet) requireBeforeKill(f Finding, phases ...Term) {
	kill := s.Duration(s.Process(), setting.KeyKillDeadline)
	if total, written := sum(phases...); kill.Known && total >= kill.Value {
		f.Settings = append(Refs(kill), Refs(phases...)...)
		f.Problem = fmt.Sprintf(f.Problem, written, setting.FormatDuration(total), kill)
		f.Remedy = fmt.Sprintf("make %s above %s, or shorten the rest by more than %s",
			kill.Name, setting.FormatDuration(total), setting.FormatDuration(total-kill.Value))
		s.Report(f)
	}
}

func checkClients(s *Sheet) {
	var shortestHandler Term
	for _, consumer := range s.consumers {
		if handler := s.Duration(consumer, setting.KeyHandlerTimeout); handler.Known && (!shortestHandler.Known || handler.Value < shortestHandler.Value) {
			shortestHandler = handler
		}
	}
	for _, c := range slices.Concat(s.Section(Clients), s.Section(Publishers)) {
		attempt, total := s.Duration(c, setting.KeyAttemptTimeout), s.Duration(c, setting.KeyTotalTimeout)
		s.Require(Order{Rule: "attempt-within-total", Low: attempt, High: total, Otherwise: "a hung dependency never opens its breaker"})
		retriesFitTotal(s, c)
		waitCoversRateLimit(s, c)
		//resgen:with outbox
		if c.Choices[setting.KeyOutbox] != "" {
			continue // no handler or request waits for it: the outbox relay calls it in the background
		}
		if c.Choices[setting.KeyBackground] != "true" {
			s.Require(Order{
				Rule: "total-within-request", Low: total, High: s.Duration(s.Process(), setting.KeyRequestTimeout),
				Otherwise: "the API's caller is gone before the answer (a client that no request waits for can be marked background)",
			})
		}
		s.Require(Order{
			Rule: "breaker-outlasts-one-call", Warning: true, Otherwise: "one failing call opens the breaker",
			Low: s.Count(c, setting.KeyMaxRetries), High: s.Count(c, setting.KeyBreakerFailures),
		})
		s.Require(Order{
			Rule: "attempt-within-handler", Warning: true, Low: attempt, High: shortestHandler,
			Otherwise: "a hang inside that handler never opens the breaker",
		})
	}
}

func waitCoversRateLimit(s *Sheet, c *Component) {
	rate, wait := s.Term(c, setting.KeyRateLimit, setting.PerPeriod), s.Duration(c, setting.KeyMaxWait)
	if spacing := setting.Spacing(rate.Value); Known(rate, wait) && wait.Value < spacing {
		s.Report(Finding{
			Rule: "wait-covers-pace", Warning: true, Settings: Refs(wait, rate),
			Problem: fmt.Sprintf("%s spaces calls %s apart, so with %s the second of two at once is refused", rate, setting.FormatDuration(spacing), wait),
			Remedy:  fmt.Sprintf("make %s at least %s", wait.Name, setting.FormatDuration(spacing)),
		})
	}
}

func retriesFitTotal(s *Sheet, c *Component) {
	total, retries, attempt := s.Duration(c, setting.KeyTotalTimeout), s.Count(c, setting.KeyMaxRetries), s.Duration(c, setting.KeyAttemptTimeout)
	worst, known := c.Call()
	// If a single attempt is too long, the rule attempt-within-total reports it.
	if !known || !total.Known || worst.Total() <= total.Value || worst.Total() == attempt.Value {
		return
	}
	remedy := fmt.Sprintf("make %s at least %s", total.Name, setting.FormatDuration(worst.Total()))
	tooMany := sort.Search(int(retries.Value), func(n int) bool {
		fewer := Component{Numbers: maps.Clone(c.Numbers), Choices: c.Choices}
		fewer.Numbers[setting.KeyMaxRetries] = float64(n)
		worst, _ := fewer.Call()
		return worst.Total() > total.Value
	})
	if tooMany > 0 {
		remedy += fmt.Sprintf(", or %s at most %d", retries.Name, tooMany-1)
	}
	if wait := worst.EachTry - attempt.Value; wait > 0 {
		remedy += fmt.Sprintf(" (each attempt can first wait %s: max-wait, or twice that with a rate-limit)", setting.FormatDuration(wait))
	}
	s.Report(Finding{
		Rule: "retries-within-total", Settings: slices.Concat(Refs(total, retries, attempt), s.backoffRefs(c), Refs(s.Duration(c, setting.KeyMaxWait))),
		Problem: fmt.Sprintf("the attempts can take %s, which is more than %s", worst, total), Remedy: remedy,
	})
}

func (s *Sheet) backoffRefs(c *Component) []Ref {
	return Refs(s.Duration(c, setting.KeyBackoffBase), s.Duration(c, setting.KeyBackoffMax), s.Term(c, setting.KeyJitter, setting.Fraction))
}

func checkConsumers(s *Sheet) {
	for _, c := range s.consumers {
		s.Require(Order{
			Rule: "handler-within-grace", Warning: true, MayEqual: true, Otherwise: "a rollout cancels handlers, and their messages are redelivered",
			Low: s.Duration(c, setting.KeyHandlerTimeout), High: s.Duration(s.Process(), setting.KeyShutdownGrace),
		})
		s.Require(Order{
			Rule: "delivery-limit-is-backstop", Low: s.Count(c, setting.KeyMaxDeliveries), High: s.Count(c, setting.KeyDeliveryLimit),
			Otherwise: "the broker dead-letters a message that was only returned, and gives no reason",
		})
		retentionCoversRedelivery(s, c, s.Duration(c, setting.KeyDedupRetention), Finding{Rule: "retention-covers-redrive"}, "a late duplicate is handled again")
		if concurrency := s.Count(c, setting.KeyConcurrency); holdsTransaction(c) && s.Linked(c, setting.KeyStore).Kind == "sqlite" && concurrency.Value > 1 {
			s.Report(Finding{
				Rule: "sqlite-one-writer", Warning: true, Settings: Refs(concurrency),
				Problem: fmt.Sprintf("%s gains nothing: SQLite has one writer, so inbox handlers take turns while their timeouts run", concurrency),
				Remedy:  fmt.Sprintf("set %s to 1", concurrency.Name),
			})
		}
	}
}

// retentionCoversRedelivery requires that deduplication or idempotency keys are kept for longer than a message can be redelivered.
func retentionCoversRedelivery(s *Sheet, consumer *Component, retention Term, f Finding, otherwise string) {
	redrive := s.Duration(consumer, setting.KeyRedriveWindow)
	worst, known := consumer.Redeliveries()
	span := worst.Total() + redrive.Value
	if !known || !Known(retention, redrive) || retention.Value > span {
		return
	}
	f.Settings = append(Refs(retention, redrive, s.Count(consumer, setting.KeyMaxDeliveries), s.Duration(consumer, setting.KeyHandlerTimeout)), s.backoffRefs(consumer)...)
	f.Problem = fmt.Sprintf("a message can come back for %s, counting its deliveries (%s) and %s; %s is not longer, so %s",
		setting.FormatDuration(span), worst, redrive, retention, otherwise)
	f.Remedy = fmt.Sprintf("make %s above %s", retention.Name, setting.FormatDuration(span))
	if room := retention.Value - worst.Total(); room > 0 {
		f.Remedy += fmt.Sprintf(", or %s below %s", redrive.Name, setting.FormatDuration(room))
	}
	s.Report(f)
}

func holdsTransaction(consumer *Component) bool {
	return consumer.Choices[setting.KeyIdempotency] == "inbox"
}

// handlersOn lists the concurrency of each consumer whose handlers hold a transaction on the store.
func (s *Sheet) handlersOn(store *Component) (handlers []Term) {
	for _, c := range s.consumers {
		if holdsTransaction(c) && s.Linked(c, setting.KeyStore) == store {
			handlers = append(handlers, s.Count(c, setting.KeyConcurrency))
		}
	}
	return handlers
}

func poolsOutnumberHandlers(s *Sheet) {
	for _, store := range s.Section(Clients) {
		pool, handlers := s.Count(store, setting.KeyMaxConcurrent), s.handlersOn(store)
		if held, written := sum(handlers...); pool.Known && pool.Value <= held {
			s.Report(Finding{
				Rule: "pool-above-handlers", Settings: append(Refs(pool), Refs(handlers...)...),
				Problem: fmt.Sprintf("handlers can hold %s = %.0f transactions, which leaves nothing of %s for other work", written, held, pool),
				Remedy:  fmt.Sprintf("make %s at least %.0f, or lower the concurrency", pool.Name, held+1),
			})
		}
	}
}

// keyLifetimesCoverRedelivery checks that each dependency remembers idempotency keys for as long as any message can be redelivered.
func keyLifetimesCoverRedelivery(s *Sheet) {
	slowest, longest := &Component{}, 0.0
	for _, c := range s.consumers {
		worst, known := c.Redeliveries()
		if redrive, hasRedrive := c.Numbers[setting.KeyRedriveWindow]; known && hasRedrive && worst.Total()+redrive > longest {
			slowest, longest = c, worst.Total()+redrive
		}
	}
	for _, client := range s.Section(Clients) {
		retentionCoversRedelivery(s, slowest, s.Duration(client, setting.KeyKeyLifetime), Finding{Rule: "key-covers-redrive", Warning: true},
			"the provider may have forgotten the key")
	}
}
