package explain

import (
	"container/heap"
	"math"
	"math/rand/v2"
)

// model holds a client's retry, breaker and throttling settings. Times are in seconds, and zero turns a policy off.
//
// The simulation assumes that calls are evenly spaced, that an attempt takes no time, and that no bulkhead, rate limit or deadline
// stops a call. It is used because no formula covers a breaker whose threshold is near the failure rate.
type model struct {
	rate                             float64
	retries, backoffBase, backoffMax float64
	retryBudget, retryBurst          float64
	failures, open, probes           float64
	failureRate, window, minCalls    float64
	throttleRate                     float64
}

const (
	// A simulation ends at either limit. That takes a few milliseconds, and comes within a few percentage
	// points of the long-run result.
	simulatedAttempts = 100_000
	simulatedOpenings = 2000
	// The number of buckets into which failsafe-go divides a breaker's window.
	windowBuckets = 10
)

// simulation is the state of a client and its calls at one moment.
type simulation struct {
	model
	random  *rand.Rand
	failing float64

	now, calls, sent, succeeded float64
	waiting                     retryQueue
	retriesSpent                float64

	probesLeft           float64 // zero while the breaker is closed
	inARow, failingSince float64
	recent               slidingWindow
	openings             int
}

func (m model) simulate(failing float64) Failure {
	s := simulation{model: m, failing: failing, random: rand.New(rand.NewPCG(1, 1))} // seeded, so that a chart never varies
	for attempts := 0; attempts < simulatedAttempts && s.openings < simulatedOpenings; attempts++ {
		next := retry{at: s.calls / s.rate}
		if len(s.waiting) > 0 && s.waiting[0].at <= next.at {
			next = heap.Pop(&s.waiting).(retry)
		} else {
			s.calls++
			s.retriesSpent = max(0, s.retriesSpent-s.retryBudget)
		}
		s.now = next.at
		s.attempt(next.number)
	}
	ended := max(1, s.calls-float64(len(s.waiting)))
	return Failure{Failing: failing, Succeeding: thousandths(s.succeeded / ended), Load: thousandths(s.sent / s.calls)}
}

func (s *simulation) attempt(retries float64) {
	if s.random.Float64() < s.shedding() {
		return
	}
	s.sent++
	failed := s.random.Float64() < s.failing
	if !failed {
		s.succeeded++
	}
	switch {
	case s.opens(failed):
		// The breaker has opened. Pending retries fail, and so does every new call until the first probe.
		s.openings++
		refused := max(0, math.Ceil((s.now+s.open)*s.rate)-s.calls)
		s.calls, s.retriesSpent = s.calls+refused, max(0, s.retriesSpent-refused*s.retryBudget)
		s.waiting, s.probesLeft, s.recent = s.waiting[:0], s.probes, slidingWindow{}
	case failed && retries < s.retries && (s.retryBudget == 0 || s.retriesSpent+1 <= s.retryBurst):
		s.retriesSpent++
		heap.Push(&s.waiting, retry{at: s.now + min(math.Ldexp(s.backoffBase, int(retries)), s.backoffMax), number: retries + 1})
	}
}

// shedding returns the probability that client-side throttling drops an attempt.
func (s *simulation) shedding() float64 {
	all, failed := s.recent.sum.all, s.recent.sum.failed
	if s.throttleRate == 0 || all < s.minCalls || s.now-s.recent.latest >= s.window {
		return 0
	}
	return min((all-(all-failed)/(1-s.throttleRate))/(all+1), s.failureRate)
}

// opens records an attempt's result, and reports whether it opens the breaker.
func (s *simulation) opens(failed bool) bool {
	if !failed {
		s.inARow = 0
	} else if s.inARow++; s.inARow == 1 {
		s.failingSince = s.now
	}
	if s.probesLeft > 0 {
		s.probesLeft--
		return failed
	}
	if s.inARow >= s.failures && s.now-s.failingSince >= s.window {
		return true
	}
	if s.failureRate == 0 {
		return false
	}
	s.recent.record(s.now, s.window, failed)
	// failsafe-go rounds the rate to a whole percent.
	return s.recent.sum.all >= s.minCalls && math.Round(100*s.recent.sum.failed/s.recent.sum.all)/100 >= s.failureRate
}

type results struct{ all, failed float64 }

type slidingWindow struct {
	buckets [windowBuckets]results
	sum     results
	current int     // an index of buckets
	latest  float64 // the time of the latest result
}

func (w *slidingWindow) record(now, length float64, failed bool) {
	bucketAt := func(at float64) float64 { return math.Floor(at / length * windowBuckets) }
	for range int(min(bucketAt(now)-bucketAt(w.latest), windowBuckets)) {
		w.current = (w.current + 1) % windowBuckets
		expired := &w.buckets[w.current]
		w.sum, *expired = results{w.sum.all - expired.all, w.sum.failed - expired.failed}, results{}
	}
	w.latest = now
	for _, r := range []*results{&w.sum, &w.buckets[w.current]} {
		if r.all++; failed {
			r.failed++
		}
	}
}

// retry is an attempt that is scheduled for the time at. A call's first attempt has the number zero.
type retry struct{ at, number float64 }

// retryQueue is a heap, with the earliest first.
type retryQueue []retry

func (q retryQueue) Len() int           { return len(q) }
func (q retryQueue) Less(i, j int) bool { return q[i].at < q[j].at }
func (q retryQueue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *retryQueue) Push(r any)        { *q = append(*q, r.(retry)) }

func (q *retryQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
