//resgen:optional

package stale

import (
	"context"
	"sync"
	"time"
)

// shared is the backend that keeps entries in a Store, such as Redis. It writes in the background, so that a slow
// store never delays a successful call. The store's bulkhead limits how many writes are in progress.
type shared struct {
	store    Store
	lifetime time.Duration
	writers  sync.WaitGroup

	mu sync.Mutex
	// latest holds the newest value of each key that is being written. Each key has one writer, which keeps its writes in order.
	latest map[Key]*[]byte
	closed bool
}

func newShared(store Store, lifetime time.Duration) *shared {
	return &shared{store: store, lifetime: lifetime, latest: map[Key]*[]byte{}}
}

func (s *shared) get(ctx context.Context, key Key) []byte {
	if entry := s.pending(key); entry != nil {
		return *entry
	}
	entry, err := s.store.Load(ctx, key.String())
	if err != nil {
		return nil
	}
	return entry
}

func (s *shared) pending(key Key) *[]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest[key]
}

func (s *shared) put(key Key, entry []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	if s.latest[key] == nil {
		s.writers.Go(func() { s.write(key) })
	}
	s.latest[key] = &entry
}

func (s *shared) write(key Key) {
	for entry := s.pending(key); entry != nil; entry = s.nextPending(key, entry) {
		// A failure only loses one cache update, and the store has logged it.
		if *entry == nil {
			_ = s.store.Forget(context.Background(), key.String())
		} else {
			_ = s.store.Save(context.Background(), key.String(), *entry, s.lifetime)
		}
	}
}

// nextPending returns the value, if any, that was put while written was being stored.
func (s *shared) nextPending(key Key, written *[]byte) *[]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest[key] == written {
		delete(s.latest, key)
	}
	return s.latest[key]
}

func (s *shared) flush(ctx context.Context) {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	flushed := make(chan struct{})
	go func() {
		s.writers.Wait()
		close(flushed)
	}()
	select {
	case <-flushed:
	case <-ctx.Done(): // this is only a cache, so unfinished writes aren't reported
	}
}
