package grpcclient

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/resgen/resgen/templates/client/guard"
)

// call is one unary call, with the arguments that the generated gRPC stub passed.
type call struct {
	method         string
	request, reply any
	options        []grpc.CallOption
	safety         safety
}

func (c *Client) unary(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn,
	invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	if slices.ContainsFunc(options, is[unguarded]) {
		return invoke(c.outgoing(ctx, nil), method, request, reply, conn, options...)
	}
	call := call{method: method, request: request, reply: reply, options: options, safety: c.methods.of(method)}
	claim, err := c.claimKey(ctx, call)
	if err != nil {
		return &keyError{fmt.Errorf("%s: %s: %w", c.spec.Name, method, err)}
	}
	send := func(ctx context.Context) error { return c.doGuarded(ctx, call, claim) }
	//resgen:with oauth2.go
	send = c.withToken(claim, send)
	if err = send(ctx); err != nil {
		claim.Release()
	}
	if c.spec.Fallback != "" {
		err = c.applyFallback(ctx, call, claim, err)
	}
	return withStatus(err)
}

func is[T grpc.CallOption](option grpc.CallOption) bool {
	_, ok := option.(T)
	return ok
}

func (c *Client) doGuarded(ctx context.Context, call call, claim *guard.Claim) error {
	//resgen:with hedge.go
	if c.mayHedge(call) {
		return c.hedged(ctx, call)
	}
	server := &peer{target: c.conn.Target()}
	callInfo := guard.Call{Operation: call.method, Repeatable: call.safety >= idempotent, Write: call.safety != read, Claim: claim, Peer: server}
	err := c.guard.Do(ctx, callInfo, func(ctx context.Context) error { return c.attempt(ctx, call, claim, server) })
	c.closeSilentOnTimeout(err)
	return err
}

func (c *Client) attempt(ctx context.Context, call call, claim *guard.Claim, server *peer) error {
	var trailer metadata.MD
	options := append(slices.Clip(call.options), unguarded{}, grpc.Trailer(&trailer))
	server.err = c.conn.Invoke(withPairs(ctx, c.guard.Headers(ctx)), call.method, call.request, call.reply, options...)
	return classify(server.err, trailer, claim)
}

// closeSilentOnTimeout closes the connections that receive nothing, if err is a timeout that left the breaker open.
func (c *Client) closeSilentOnTimeout(err error) {
	if _, outage := guard.Outage(err); outage && errors.Is(err, guard.ErrTimeout) {
		c.sockets.closeSilent(c.settings.AttemptTimeout)
	}
}

// stream opens a stream through the guard's retries, limits and breaker. Opening sends no message, so it may always be retried.
func (c *Client) stream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string,
	open grpc.Streamer, options ...grpc.CallOption,
) (opened grpc.ClientStream, err error) {
	if c.spec.DaprAppID != "" {
		ctx = withPairs(ctx, []string{daprStreamKey, "true"})
	}
	//resgen:with oauth2.go
	if ctx, err = c.streamWithToken(ctx, &options); err != nil {
		return nil, withStatus(err)
	}
	server := &peer{target: conn.Target()}
	err = c.guard.Open(ctx, guard.Call{Operation: method, Repeatable: true, Peer: server}, func(stream guard.Stream) error {
		options := append(slices.Clip(options), grpc.OnFinish(func(error) { stream.End() }))
		opened, server.err = open(c.outgoing(stream.Context, stream.Headers), desc, conn, method, options...)
		return classify(server.err, nil, nil)
	})
	if err != nil {
		return nil, withStatus(err)
	}
	return opened, nil
}

// outgoing adds the client's own metadata, except where the caller has set the same name.
func (c *Client) outgoing(ctx context.Context, traceHeaders []string) context.Context {
	for pair := range slices.Chunk(c.metadata, 2) {
		if own, _ := metadata.FromOutgoingContext(ctx); len(own[pair[0]]) == 0 {
			ctx = metadata.AppendToOutgoingContext(ctx, pair...)
		}
	}
	return withPairs(ctx, traceHeaders)
}

// withPairs sets metadata, replacing any with the same names.
func withPairs(ctx context.Context, pairs []string) context.Context {
	if len(pairs) == 0 {
		return ctx
	}
	own, _ := metadata.FromOutgoingContext(ctx)
	merged := metadata.Join(own)
	for pair := range slices.Chunk(pairs, 2) {
		merged.Set(pair[0], pair[1])
	}
	return metadata.NewOutgoingContext(ctx, merged)
}

// peer describes the server for metrics and traces. It implements guard.Peer.
type peer struct {
	target string
	err    error // of the latest attempt
}

func (p *peer) URL() *url.URL {
	return &url.URL{Host: strings.TrimPrefix(strings.TrimPrefix(p.target, "dns:///"), "unix://")}
}

var wordBreak = regexp.MustCompile(`([a-z])([A-Z])`)

// Status spells the code as gRPC's specification does, such as DEADLINE_EXCEEDED.
func (p *peer) Status() string {
	name := strings.Replace(status.Code(p.err).String(), "Canceled", "Cancelled", 1)
	return strings.ToUpper(wordBreak.ReplaceAllString(name, "${1}_$2"))
}
