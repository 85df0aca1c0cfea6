//resgen:optional

package redisclient

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/resgen/resgen/templates/client/fleetlimit"
	"github.com/resgen/resgen/templates/client/guard"
)

// RateLimitStore returns a store that keeps other components' shared rate limits on this server. Its commands use the
// client's pool, but bypass its bulkhead, breaker, rate limit, kill switch and fallback.
func (c *Client) RateLimitStore() fleetlimit.Store { return rateLimitStore{c} }

type rateLimitStore struct{ client *Client }

func (s rateLimitStore) Guard() *guard.Guard { return s.client.guard }

// reserveScript updates a leaky bucket. It returns the bucket's level in millionths, since a script's numbers reach
// the client as integers, and the number of permits granted. If the clock has been set back, nothing drains. The key
// expires once the bucket is empty.
var reserveScript = redis.NewScript(`
local rate, max_level, permits = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local bucket = redis.call('HMGET', KEYS[1], 'level', 'updated')
local level = math.max(0, tonumber(bucket[1] or 0) - rate * math.max(0, now - tonumber(bucket[2] or now)) / 1e6)
local granted = math.max(0, math.min(permits, math.floor(max_level - level) + 1))
redis.call('HSET', KEYS[1], 'level', string.format('%.9f', level + granted), 'updated', string.format('%.0f', now))
redis.call('EXPIRE', KEYS[1], string.format('%.0f', math.ceil((level + granted) / rate) + 1))
return {math.floor(level * 1e6), granted}`)

func (s rateLimitStore) Reserve(ctx context.Context, r fleetlimit.Request) (fleetlimit.Reservation, error) {
	key := "resgen:rate-limit:" + r.Service + ":" + r.Component
	reply, err := reserveScript.Run(s.client.unguarded(ctx), s.client.redis, []string{key}, r.PerSecond, r.MaxLevel, r.Permits).Int64Slice()
	if err != nil {
		return fleetlimit.Reservation{}, err
	}
	if len(reply) != 2 {
		return fleetlimit.Reservation{}, fmt.Errorf("the script returned %d values instead of 2", len(reply))
	}
	return fleetlimit.Reservation{Level: float64(reply[0]) / 1e6, Granted: int(reply[1])}, nil
}
