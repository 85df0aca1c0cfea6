//resgen:optional

package ordering

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"log/slog"
	"sync"
	"time"

	"github.com/resgen/resgen/templates/worker/broker"
)

// Source is a subscription to a queue that has at most one message in flight across all replicas. Release or Close leaves
// that message at the head of the queue. This package never calls Pause on a Source, or Retry on its deliveries.
type Source interface {
	broker.Subscription
	broker.Counter
}

// Partitions keeps order on a broker that has no ordering keys. The consumer's queue is read one message at a time, and each
// message is moved to one of several partitions, chosen by its key. The partitions are queues too, and are read
// concurrently. With one partition nothing is moved, and the consumer's queue is that partition.
//
// So producers needn't know the number of partitions, and a dead letter that is sent back to the queue reaches the right one.
type Partitions struct {
	Queue    broker.Queue
	Settings broker.Settings
	Log      *slog.Logger

	// OpenQueue and OpenPartition are called again after a Source fails. Partitions are numbered from zero.
	OpenQueue     func(ctx context.Context) (Source, error)
	OpenPartition func(ctx context.Context, partition int) (Source, error)
	// Copy stores a message from the queue in a partition, and doesn't acknowledge the original.
	Copy func(ctx context.Context, d broker.Delivery, partition int) error
	// SetCount sets the delivery count to record when a Source's delivery is dead-lettered. Retries happen in this process, so
	// the broker hasn't counted them.
	SetCount func(d broker.Delivery, count int)
}

// partitionOf must never change, or replicas of two versions would put one key in two partitions.
func partitionOf(key string, partitions int) int {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(key)) // it never fails
	return int(hash.Sum32() % uint32(partitions))
}

// Subscribe opens the queue and then every partition.
func (p Partitions) Subscribe(ctx context.Context) (broker.Subscription, error) {
	if p.Queue.Partitions < 1 {
		return nil, broker.Misconfiguredf("an ordered consumer of %q needs partitions; set %sPARTITIONS to 1 or more", p.Queue.Name, p.Queue.EnvPrefix)
	}
	s := &subscription{Partitions: p, arrivals: make(chan *delivery), fatal: make(chan error, 1), paused: true, resumed: make(chan struct{})}
	s.open, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.readers = []*reader{{from: s, subscribe: p.OpenQueue, forwards: p.Queue.Partitions > 1, log: p.Log.With("queue", p.Queue.Name)}}
	for i := 0; i < p.Queue.Partitions && p.Queue.Partitions > 1; i++ {
		open := func(ctx context.Context) (Source, error) { return p.OpenPartition(ctx, i) }
		s.readers = append(s.readers, &reader{from: s, subscribe: open, log: p.Log.With("queue", p.Queue.Name, "partition", i)})
	}
	for _, r := range s.readers {
		if err := r.connect(ctx); err != nil {
			return nil, errors.Join(err, s.Close(ctx))
		}
	}
	s.lease = s.readers[0].latest().Lease()
	for _, r := range s.readers { // with declare: false, an operator created the queues, so their leases may differ
		s.lease = min(s.lease, r.latest().Lease())
	}
	return s, nil
}

// subscription collects the first message of each partition. Each reader reconnects by itself, so one partition's failure
// doesn't stop the handlers of the others, and Fetch returns only errors that need an operator.
type subscription struct {
	Partitions
	lease   time.Duration
	readers []*reader

	open        context.Context // ends at Close
	cancel      context.CancelFunc
	start       sync.Once
	reading     sync.WaitGroup
	arrivals    chan *delivery
	fatal       chan error
	warnOfNoKey sync.Once

	mu      sync.Mutex
	paused  bool          // true until the first Fetch
	resumed chan struct{} // closed when the pause ends
}

func (s *subscription) Lease() time.Duration { return s.lease }

func (s *subscription) Fetch(ctx context.Context, _ int, take func(broker.Delivery)) error {
	s.setPaused(false)
	s.start.Do(func() {
		for _, r := range s.readers {
			s.reading.Go(r.run)
		}
	})
	wait, cancel := s.Settings.Bound(ctx)
	defer cancel()
	for {
		select {
		case d := <-s.arrivals: // senders are served in turn, so no partition starves
			if d.head.expired() { // the process was frozen, and another replica may have gone past this message
				d.settled <- settlement{err: errLeaseEnded}
				continue
			}
			take(d)
			return nil
		case err := <-s.fatal:
			return err
		case <-wait.Done():
			return ctx.Err()
		}
	}
}

// Pause keeps the messages that the readers hold, since the broker would count each requeue as a delivery.
func (s *subscription) Pause(context.Context) error {
	s.setPaused(true)
	return nil
}

func (s *subscription) setPaused(paused bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if paused && !s.paused {
		s.resumed = make(chan struct{})
	} else if !paused && s.paused {
		close(s.resumed)
	}
	s.paused = paused
}

func (s *subscription) awaitResume() error {
	s.mu.Lock()
	resumed := s.resumed
	s.mu.Unlock()
	select {
	case <-resumed:
	case <-s.open.Done():
	}
	return s.open.Err()
}

func (s *subscription) Close(ctx context.Context) error {
	s.cancel()
	err := broker.Await(ctx, func() { // runs even if ctx has ended, since an open Source would keep its message
		s.reading.Wait()
		var closing sync.WaitGroup
		for _, r := range s.readers {
			closing.Go(r.disconnect)
		}
		closing.Wait()
	})
	if err != nil {
		return fmt.Errorf("close the partitions: %w", err)
	}
	return nil
}

// Depth adds up the queue and its partitions.
func (s *subscription) Depth(ctx context.Context) (total int64, err error) {
	for _, r := range s.readers {
		depth, err := r.latest().Depth(ctx)
		if err != nil {
			return 0, err
		}
		total += depth
	}
	return total, nil
}

// OldestAge is the longest wait in the queue or in any partition.
func (s *subscription) OldestAge(ctx context.Context) (oldest time.Duration, err error) {
	for _, r := range s.readers {
		reporter, ok := r.latest().(broker.AgeReporter)
		if !ok {
			return 0, errors.ErrUnsupported
		}
		age, err := reporter.OldestAge(ctx)
		if err != nil {
			return 0, err
		}
		oldest = max(oldest, age)
	}
	return oldest, nil
}
