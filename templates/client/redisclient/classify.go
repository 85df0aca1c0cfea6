package redisclient

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/resgen/resgen/templates/client/guard"
)

// classify wraps an attempt's error to tell the guard how to treat it. Transient and Throttled errors may be retried. Those
// and Broken errors count against the breaker. Unusable and Neutral errors are neither retried nor counted against it.
func classify(err error) error {
	if err != nil && strings.HasPrefix(err.Error(), "redis: Conn is in a bad state") { // its type isn't exported
		// go-redis's Watch keeps using its connection after it has broken, and sends nothing. The breaker has already counted
		// that failure.
		return guard.Neutral(&guard.Error{Reason: guard.ErrFailed, Cause: err})
	}
	if reply, replied := errors.AsType[redis.Error](err); replied {
		return classifyReply(err, reply.Error())
	}
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	_, network := errors.AsType[net.Error](err)
	switch {
	case err == nil:
		return nil
	case badCertificate || notTLS:
		return guard.Broken(err)
	case network, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return guard.Transient(err)
	case strings.HasPrefix(err.Error(), "redis: can't parse"): // the server isn't speaking the Redis protocol
		return guard.Broken(err)
	default: // an argument that can't be sent, a reply of another type than the command expects, a closed client
		return guard.Neutral(err)
	}
}

// classifyReply classifies an error reply by its code, which is its first word. Most codes are about the command and
// not the server's health, so those errors are returned unchanged.
func classifyReply(err error, reply string) error {
	switch code, _, _ := strings.Cut(reply, " "); code {
	case "LOADING", "BUSY", "TRYAGAIN", "MASTERDOWN", "CLUSTERDOWN":
		return guard.Throttled(err, 0)
	case "READONLY", "NOREPLICAS": // a failover is under way
		return guard.Transient(err)
	case "NOAUTH", "WRONGPASS", "DENIED":
		return guard.Broken(err)
	case "MOVED", "ASK":
		return guard.Broken(fmt.Errorf("%w; the server is part of a cluster, so the client needs topology: cluster", err))
	case "OOM", "MISCONF": // reads still work, so the breaker stays closed
		return guard.Unusable(err)
	}
	if redis.IsMaxClientsError(err) {
		return guard.Throttled(err, 0)
	}
	return err
}

func isFailure(err error) bool { return guard.Classified(classify(err)) }

type repeatableKey struct{}

// Repeatable declares that commands under the returned context have the same effect however often they are sent, so they are
// retried. Otherwise no write is retried: a repeated SET NX or DEL would wrongly report that another client had got there first.
func Repeatable(ctx context.Context) context.Context {
	return context.WithValue(ctx, repeatableKey{}, true)
}

func (c *Client) guardCall(ctx context.Context, operation string, cmds ...redis.Cmder) guard.Call {
	write := slices.ContainsFunc(cmds, func(cmd redis.Cmder) bool { return !reads[cmd.Name()] })
	return guard.Call{Operation: operation, Repeatable: !write || ctx.Value(repeatableKey{}) != nil, Write: write, Peer: (*peer)(c)}
}

// peer describes the server for metrics and traces. It implements guard.Peer.
type peer Client

func (p *peer) URL() *url.URL { return &url.URL{Host: p.address} }
func (*peer) Status() string  { return "" }

// reads are the commands that Redis flags as readonly, plus PING, MULTI and EXEC.
var reads = func() map[string]bool {
	set := map[string]bool{}
	for name := range strings.FieldsSeq(`ping multi exec
		get mget getrange strlen lcs getbit bitcount bitpos bitfield_ro
		exists type ttl pttl expiretime pexpiretime dump keys scan randomkey dbsize sort_ro
		hget hmget hgetall hexists hkeys hvals hlen hstrlen hrandfield hscan httl hpttl
		lindex llen lpos lrange
		scard sismember smismember smembers srandmember sscan sdiff sinter sintercard sunion
		zcard zcount zlexcount zscore zmscore zrank zrevrank zrandmember zscan zdiff zinter zintercard zunion
		zrange zrangebylex zrangebyscore zrevrange zrevrangebylex zrevrangebyscore
		pfcount geodist geohash geopos geosearch xlen xrange xrevrange xpending
		eval_ro evalsha_ro fcall_ro`) {
		set[name] = true
	}
	return set
}()
