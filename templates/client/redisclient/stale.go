package redisclient

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/resgen/resgen/templates/client/guard"
)

// StaleStore keeps other clients' last successful responses on this server, for their stale fallback. It implements stale.Store.
type StaleStore struct{ client *Client }

// StaleStore returns a store that shares this client's bulkhead and breaker, but not its fallback.
func (c *Client) StaleStore() StaleStore { return StaleStore{c} }

// Load returns nil if there is no value.
func (s StaleStore) Load(ctx context.Context, key string) ([]byte, error) {
	value, err := s.client.Get(guard.WithoutFallback(ctx), key).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	return value, err
}

// Save stores a value that the server drops after its lifetime.
func (s StaleStore) Save(ctx context.Context, key string, value []byte, lifetime time.Duration) error {
	return s.client.Set(guard.WithoutFallback(ctx), key, value, lifetime).Err()
}

// Forget removes a value.
func (s StaleStore) Forget(ctx context.Context, key string) error {
	return s.client.Del(Repeatable(guard.WithoutFallback(ctx)), key).Err()
}
