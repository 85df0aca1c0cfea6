//resgen:optional

package redisclient

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/resgen/resgen/templates/client/guard"
)

// Cluster is the Topology of a Redis or Valkey Cluster. A standalone server is treated as a cluster with one node.
var Cluster Topology = clusterTopology{}

type clusterTopology struct{}

const lastSlot = 1<<14 - 1

func (clusterTopology) open(c *Client, s Settings, _ *slog.Logger) error {
	address := normalizeAddress(s.URL)
	options, err := redis.ParseClusterURL(address)
	if err != nil || !hasOneHost(address) {
		return malformed(s, "redis://USER:PASSWORD@NODE:PORT?addr=NODE2:PORT")
	}
	if u, _ := url.Parse(address); !slices.Contains([]string{"", "/", "/0"}, u.Path) { // go-redis would ignore it
		return errors.New(s.EnvPrefix + "URL names a database, and a cluster client uses only database 0; remove the path")
	}
	if options.TLSConfig, err = withTLSFiles(options.TLSConfig, s); err != nil {
		return err
	}

	// openServer gives the reasons for these. Each node has a pool of this size.
	options.MaxRetries, options.DialerRetries, options.ContextTimeoutEnabled = -1, 1, true
	options.PoolSize, options.MaxActiveConns, options.PipelinePoolSize = s.MaxConcurrent+1, s.MaxConcurrent+1, -1
	options.PoolTimeout, options.ConnMaxIdleTime = s.TotalTimeout, s.BreakerOpen
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	// A reload of the slot map has no context, and waits this long for a silent node before it asks the next.
	options.DialTimeout, options.ReadTimeout, options.WriteTimeout = s.AttemptTimeout, s.AttemptTimeout, s.AttemptTimeout
	// A redirect is followed at once.
	options.MinRetryBackoff, options.MaxRetryBackoff = -1, -1

	cluster := redis.NewClusterClient(options)
	c.use(cluster, options.Addrs[0])
	reload := func() { cluster.ReloadState(context.Background()) }
	beforeProbe := time.AfterFunc(s.BreakerOpen, reload)
	beforeProbe.Stop()
	// go-redis doesn't reload the slot map after a timeout. The second reload keeps the breaker's probe from going
	// to a primary that was replaced while the breaker was open.
	onFailure := func() {
		reload()
		beforeProbe.Reset(max(s.BreakerOpen-2*s.AttemptTimeout, s.BreakerOpen/2))
	}
	cluster.AddHook(clusterHook{onFailure})
	cluster.OnNewNode(func(node *redis.Client) {
		node.AddHook(nodeHook{client: c, address: node.Options().Addr, onFailure: onFailure})
		node.AddHook(hook{c}) // Watch and ForEachMaster use a node's client directly
	})
	return nil
}

// clusterHook runs inside each of the guard's attempts. It lets go-redis follow redirects, but stops it from
// retrying, which would repeat a write whose reply was lost. go-redis has only one option, MaxRedirects, for both.
type clusterHook struct{ onFailure func() }

// singleKey marks the context of a command that isn't part of a pipeline.
type singleKey struct{}

// finalError hides a node's error from go-redis, which retries only errors that it recognises.
type finalError struct{ cause error }

func (finalError) Error() string { return "a node of the cluster failed" }

// sentOnce is a pipeline's command that go-redis doesn't retry. A single command can't be wrapped in this way, since go-redis
// needs its type to merge the replies of several nodes.
type sentOnce struct{ redis.Cmder }

func (sentOnce) NoRetry() bool { return true }

func (clusterHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h clusterHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := revealNodeError(next(context.WithValue(ctx, singleKey{}, true), cmd))
		if isFailure(err) {
			h.onFailure()
		}
		return err
	}
}

func (h clusterHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		wrapped := make([]redis.Cmder, len(cmds))
		for i, cmd := range cmds {
			wrapped[i] = sentOnce{cmd}
		}
		err := revealNodeError(next(ctx, wrapped))
		for _, cmd := range cmds {
			cmd.SetErr(revealNodeError(cmd.Err()))
		}
		if slices.ContainsFunc(cmds, func(cmd redis.Cmder) bool { return isFailure(cmd.Err()) }) {
			h.onFailure()
		}
		return err
	}
}

// revealNodeError returns the error for the guard to classify.
func revealNodeError(err error) error {
	if final, hidden := errors.AsType[finalError](err); hidden {
		return final.cause
	}
	if errors.Is(err, redis.ErrClusterTopologyUnhealthy) { // the slot's primary is down, and has not been replaced yet
		return &net.OpError{Op: "dial", Net: "tcp", Err: err}
	}
	return err
}

// nodeHook is the outermost hook of each node's client.
type nodeHook struct {
	client    *Client
	address   string
	onFailure func()
}

func (nodeHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h nodeHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		// The slot map is loaded outside the guard, since that must go on while the breaker is open.
		switch cmd := cmd.(type) {
		case *redis.ClusterShardsCmd:
			err := next(h.client.unguarded(ctx), cmd)
			if shards := cmd.Val(); err == nil && len(shards) == 1 && len(shards[0].Nodes) == 1 {
				return errors.New("the cluster has one node; use CLUSTER SLOTS") // as go-redis then does
			}
			return err
		case *redis.ClusterSlotsCmd:
			err := next(h.client.unguarded(ctx), cmd)
			slots := cmd.Val()
			if len(slots) == 1 && len(slots[0].Nodes) == 1 && slots[0].End-slots[0].Start == lastSlot ||
				err != nil && strings.Contains(err.Error(), "cluster support disabled") {
				// A single server may be behind a proxy or a published port, so keep using the address through which it was reached.
				cmd.SetVal([]redis.ClusterSlot{{End: lastSlot, Nodes: []redis.ClusterNode{{Addr: h.address}}}})
				return nil
			}
			return err
		}
		err := next(ctx, cmd)
		if failure, guardedHere := errors.AsType[*guard.Error](err); guardedHere && failure.Attempts > 0 {
			h.onFailure()
		}
		return hideFailure(ctx, err)
	}
}

// ProcessPipelineHook also sees a single command that follows an ASK redirect.
func (nodeHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error { return hideFailure(ctx, next(ctx, cmds)) }
}

func hideFailure(ctx context.Context, err error) error {
	_, hidden := errors.AsType[finalError](err) // already wrapped, when the hook ran for a new connection's handshake
	if hidden || ctx.Value(singleKey{}) == nil || !isFailure(err) {
		return err
	}
	_, moved := redis.IsMovedError(err)
	if _, ask := redis.IsAskError(err); moved || ask {
		return err
	}
	return finalError{err}
}
