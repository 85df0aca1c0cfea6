package overloadtest

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
)

// Dependency is a simulated server with a few workers and an unbounded queue. It finishes work even if the caller has given up.
type Dependency struct {
	serviceTime func() time.Duration

	mu     sync.Mutex
	freeAt []time.Time // for each worker
}

// NewDependency returns a Dependency with that many workers, each of which takes serviceTime for a call.
func NewDependency(workers int, serviceTime func() time.Duration) *Dependency {
	return &Dependency{serviceTime: serviceTime, freeAt: make([]time.Time, workers)}
}

// Call makes one call, which queues for the next free worker.
func (d *Dependency) Call(ctx context.Context) error {
	d.mu.Lock()
	next := slices.Index(d.freeAt, slices.MinFunc(d.freeAt, time.Time.Compare))
	wait := max(0, time.Until(d.freeAt[next])) + d.serviceTime()
	d.freeAt[next] = time.Now().Add(wait)
	d.mu.Unlock()
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return guard.Transient(ctx.Err())
	}
}

// Load is an open-loop load: calls arrive at random, without waiting for earlier ones to end.
type Load struct {
	PerSecond float64
	For       time.Duration
	// Patience is how long each caller waits before it cancels its call. Zero means no limit.
	Patience time.Duration
}

// Result measures the calls of a Load.
type Result struct {
	Offered, Succeeded int
	// Goodput is the calls a second that succeeded before the load ended, and P99 the latency of all that succeeded.
	Goodput float64
	P99     time.Duration
}

// Offer makes the calls, and returns when all have ended.
func (l Load) Offer(ctx context.Context, call func(context.Context) error) (result Result) {
	var (
		calls     sync.WaitGroup
		mu        sync.Mutex
		latencies []time.Duration
	)
	random, end := rand.New(rand.NewPCG(1, uint64(l.PerSecond))), time.Now().Add(l.For)
	for at := time.Now(); at.Before(end); at = at.Add(time.Duration(random.ExpFloat64() / l.PerSecond * float64(time.Second))) {
		time.Sleep(time.Until(at))
		result.Offered++
		calls.Go(func() {
			ctx, began := ctx, time.Now()
			if l.Patience > 0 {
				var leave context.CancelFunc
				ctx, leave = context.WithCancel(ctx)
				defer leave()
				defer time.AfterFunc(l.Patience, leave).Stop()
			}
			if call(ctx) != nil {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			if latencies = append(latencies, time.Since(began)); time.Now().Before(end) {
				result.Goodput += 1 / l.For.Seconds()
			}
		})
	}
	calls.Wait()
	if result.Succeeded = len(latencies); result.Succeeded > 0 {
		slices.Sort(latencies)
		result.P99 = latencies[(len(latencies)-1)*99/100]
	}
	return result
}
