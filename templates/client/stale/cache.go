//resgen:optional

package stale

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// backend is where a Cache stores its entries. Calling put with a nil entry removes the key.
type backend interface {
	get(ctx context.Context, key Key) []byte
	put(key Key, entry []byte)
	flush(ctx context.Context)
}

// Cache holds the last successful response to each read, for a client's stale fallback. It is safe for concurrent use.
type Cache struct {
	settings Settings
	owner    []string
	backend  backend
}

// New returns a cache that is kept in store, or in memory if store is nil. owner becomes part of every key, to separate
// this client from others that share the store: pass the service's name, the client's name and its TLS certificate.
func New(s Settings, store Store, owner ...string) *Cache {
	if store == nil {
		return &Cache{settings: s, owner: owner, backend: newMemory(s.MaxSize)}
	}
	return &Cache{settings: s, owner: owner, backend: newShared(store, s.MaxAge)}
}

// Key identifies one read by one caller. It is a hash, so it reveals neither the request nor the caller's credentials.
type Key [sha256.Size]byte

func (k Key) String() string { return "stale:" + hex.EncodeToString(k[:]) }

// perRequestHeaders differ on every request and don't identify the caller, so keys leave them out.
var perRequestHeaders = []string{"traceparent", "tracestate", "grpc-trace-bin", "x-request-id", "x-correlation-id"}

// Key hashes the request and all its headers, except tracing headers. Any header may identify the user or hold a
// credential. Including them all can cause a cache miss, but never shows one user another user's response.
func (c *Cache) Key(headers map[string][]string, request ...string) Key {
	digest := sha256.New()
	write := func(parts ...string) { // with lengths, so that no two lists encode the same
		_, _ = fmt.Fprintf(digest, "%d;", len(parts)) // writing to a hash never fails
		for _, part := range parts {
			_, _ = fmt.Fprintf(digest, "%d:%s", len(part), part)
		}
	}
	write(c.owner...)
	write(request...)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if lower := strings.ToLower(name); !slices.Contains(perRequestHeaders, lower) {
			write(lower)
			write(headers[name]...)
		}
	}
	return Key(digest.Sum(nil))
}

// Keep stores a copy of a response. If the response is too large to store, Keep removes the outdated one instead.
func (c *Cache) Keep(key Key, answer []byte) {
	if int64(len(answer)) > c.settings.MaxSize {
		c.Forget(key)
		return
	}
	c.backend.put(key, slices.Concat(binary.AppendVarint(nil, time.Now().UnixNano()), answer))
}

// Forget removes a cached response that is no longer valid.
func (c *Cache) Forget(key Key) { c.backend.put(key, nil) }

// Recall returns the cached response if it is no older than stale-max-age. The caller must not modify it.
func (c *Cache) Recall(ctx context.Context, key Key) (answer []byte, age time.Duration, ok bool) {
	entry := c.backend.get(ctx, key)
	keptAt, stamp := binary.Varint(entry)
	if stamp <= 0 {
		return nil, 0, false
	}
	age = max(0, time.Since(time.Unix(0, keptAt))) // another replica's clock may be ahead
	if age > c.settings.MaxAge {
		return nil, 0, false
	}
	return entry[stamp:], age, true
}

// Close waits for pending writes to the store. It does nothing on a nil Cache.
func (c *Cache) Close(ctx context.Context) {
	if c != nil {
		c.backend.flush(ctx)
	}
}
