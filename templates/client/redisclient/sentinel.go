//resgen:optional

package redisclient

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/url"

	"github.com/redis/go-redis/v9"
)

// Sentinel is the Topology of a primary that Sentinels monitor and replace.
var Sentinel Topology = sentinelTopology{}

type sentinelTopology struct{}

// stepsPerDial is the largest number of network waits in one dial, each of up to attempt-timeout. go-redis asks an
// unresponsive Sentinel twice, then asks all of them, subscribes to one, and connects to the primary. With less time
// it may never move on from the unresponsive one. A call waits for a dial only until its own deadline.
const stepsPerDial = 5

func (sentinelTopology) open(c *Client, s Settings, log *slog.Logger) error {
	address := normalizeAddress(s.URL)
	if u, err := url.Parse(address); err == nil && !u.Query().Has("master_name") {
		if u.Port() == "26379" || u.Query().Has("addr") {
			return errors.New(s.EnvPrefix + "URL lists Sentinels, but not the primary that they monitor; add ?master_name=NAME")
		}
		log.Warn(s.EnvPrefix + "URL has no master_name, so it is used as the address of one server, with no failover")
		return c.openServer(s)
	}
	options, err := redis.ParseFailoverURL(address)
	if err != nil || !hasOneHost(address) || options.MasterName == "" {
		return malformed(s, "redis://USER:PASSWORD@SENTINEL:26379/DB?master_name=NAME&addr=SENTINEL2:26379")
	}
	if options.ReplicaOnly || options.RouteByLatency || options.RouteRandomly {
		return errors.New(s.EnvPrefix + "URL asks for replicas, and this client uses only the primary; remove replica_only and route_*")
	}
	if options.Username == "" && options.Password == "" { // go-redis would give the URL's user to the Sentinels alone
		options.Username, options.Password = options.SentinelUsername, options.SentinelPassword
	}
	if options.TLSConfig, err = withTLSFiles(options.TLSConfig, s); err != nil {
		return err
	}
	if options.TLSConfig != nil {
		options.TLSConfig.ServerName = "" // each server is verified under its own name, and not the first Sentinel's
	}

	// openServer gives the reasons for these.
	options.MaxRetries, options.DialerRetries, options.ContextTimeoutEnabled = -1, 1, true
	options.PoolSize, options.MaxActiveConns, options.PipelinePoolSize = s.MaxConcurrent+1, s.MaxConcurrent+1, -1
	options.PoolTimeout, options.ConnMaxIdleTime = s.TotalTimeout, s.BreakerOpen
	options.DialTimeout, options.ReadTimeout, options.WriteTimeout = stepsPerDial*s.AttemptTimeout, s.AttemptTimeout, s.AttemptTimeout
	options.Dialer = redis.NewDialer(&redis.Options{DialTimeout: s.AttemptTimeout, TLSConfig: options.TLSConfig})

	c.use(redis.NewFailoverClient(options), options.SentinelAddrs[0])
	c.redis.AddHook(unknownPrimaryHook{s.EnvPrefix})
	return nil
}

// unknownPrimaryHook replaces the error for a master_name that no Sentinel monitors. go-redis's error matches
// redis.Nil, so every read would look like a miss.
type unknownPrimaryHook struct{ EnvPrefix string }

func (h unknownPrimaryHook) DialHook(next redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := next(ctx, network, address)
		if errors.Is(err, redis.Nil) {
			err = &net.OpError{Op: "dial", Net: network, Err: errors.New("no Sentinel that answers monitors the master_name in " +
				h.EnvPrefix + "URL; SENTINEL MASTERS lists the names")}
		}
		return conn, err
	}
}

func (unknownPrimaryHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (unknownPrimaryHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
