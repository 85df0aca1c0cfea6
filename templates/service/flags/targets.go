package flags

import (
	"container/list"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"sync"
	"time"
)

// targetCache is an LRU cache of the flags that a Remote backend evaluated for each target (a user or tenant). One request fetches
// all of a target's flags, and a target has at most one request in flight, so MaxTargets limits requests as well as memory.
type targetCache struct {
	source *Source
	remote Remote

	mu       sync.Mutex
	byID     map[targetID]*list.Element
	byUse    list.List // of *cacheEntry, most recently used first
	warnedAt time.Time
}

type targetID [sha256.Size]byte

type cacheEntry struct {
	id          targetID
	definitions Definitions
	triedAt     time.Time
	// loaded is closed, and cancel is called, when the request in flight ends. Both are nil if there is none.
	loaded chan struct{}
	cancel context.CancelFunc
}

func newTargetCache(source *Source, remote Remote) *targetCache {
	return &targetCache{source: source, remote: remote, byID: map[targetID]*list.Element{}}
}

// definitions returns the target's flags, and waits for the server if they are stale. It returns nil if the server has
// never answered for this target.
func (t *targetCache) definitions(ctx context.Context, target Target) Definitions {
	encoded, err := json.Marshal(target) // keys are sorted, so equal targets get the same id
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		t.warn(err)
		return nil
	}
	id := targetID(sha256.Sum256(encoded))
	// While the source is down, reads don't wait for it, and a new target doesn't evict a cached one.
	isDown := t.source.state.Load().err != nil || t.source.isThrottled()
	if isDown && t.byID[id] == nil {
		return nil
	}
	entry := t.entryFor(id)
	if isDown {
		return entry.definitions
	}
	if entry.loaded == nil && time.Since(entry.triedAt) >= t.source.limits.RefreshInterval {
		t.fetch(entry, encoded)
	}
	if loaded := entry.loaded; loaded != nil {
		t.mu.Unlock()
		select {
		case <-loaded:
		case <-ctx.Done():
		}
		t.mu.Lock()
	}
	return entry.definitions
}

// entryFor finds or creates a target's entry, evicting the least recently used one if the cache is full.
func (t *targetCache) entryFor(id targetID) *cacheEntry {
	if element := t.byID[id]; element != nil {
		t.byUse.MoveToFront(element)
		return element.Value.(*cacheEntry)
	}
	if t.byUse.Len() >= t.source.limits.MaxTargets {
		oldest := t.byUse.Remove(t.byUse.Back()).(*cacheEntry)
		delete(t.byID, oldest.id)
		if oldest.cancel != nil {
			oldest.cancel()
		}
	}
	entry := &cacheEntry{id: id}
	t.byID[id] = t.byUse.PushFront(entry)
	return entry
}

// fetch starts a request that continues even if the read that started it is canceled, since other reads share its result. It takes
// the target as JSON, because the caller may change the original map while the request runs.
func (t *targetCache) fetch(entry *cacheEntry, target json.RawMessage) {
	ctx, cancel := context.WithCancel(t.source.running)
	entry.loaded, entry.cancel = make(chan struct{}), cancel
	go func() {
		defer cancel()
		fresh, err := t.source.load(ctx, t.source.declaredFlags(), func(ctx context.Context, wanted []Declared) (Definitions, error) {
			return t.remote.LoadFor(ctx, target, wanted)
		})
		t.mu.Lock()
		defer t.mu.Unlock()
		if err == nil {
			entry.definitions = keepLastValid(fresh, entry.definitions)
		} else if t.source.running.Err() == nil {
			if ctx.Err() != nil {
				err = errors.New("flags were read for more targets at once than the cache holds; raise " + t.source.limits.EnvPrefix + "MAX_TARGETS")
			}
			t.warn(err)
		}
		close(entry.loaded)
		entry.triedAt, entry.loaded, entry.cancel = time.Now(), nil, nil
	}()
}

// warn logs at most once per refresh interval, since every request could hit the same error.
func (t *targetCache) warn(err error) {
	if time.Since(t.warnedAt) >= t.source.limits.RefreshInterval {
		t.warnedAt = time.Now()
		t.source.log.Warn("a target's flags couldn't be fetched, so it has its last values or the service's", "error", err)
	}
}
