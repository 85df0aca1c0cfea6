// Package stale caches the last successful response to each read, to serve as a fallback when the dependency is down.
//
// Anything in the cache may be lost at any time, and no call waits for the cache while the dependency is healthy.
package stale

import (
	"context"
	"time"
)

// Settings limit the age and size of cached responses.
type Settings struct {
	MaxAge  time.Duration `env:"STALE_MAX_AGE"`
	MaxSize int64         `env:"STALE_MAX_SIZE"` // bytes: for the whole cache in memory, or for one response in a Store
}

// Store keeps cached responses outside the process. It applies its own timeouts, and logs its own failures.
type Store interface {
	// Load returns nil if there is no value.
	Load(ctx context.Context, key string) ([]byte, error)
	Save(ctx context.Context, key string, value []byte, lifetime time.Duration) error
	Forget(ctx context.Context, key string) error
}
