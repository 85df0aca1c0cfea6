//resgen:optional HedgeDelay "hedge-delay

package grpcclient

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	grpcpeer "google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"

	"github.com/resgen/resgen/templates/client/guard"
)

func (c *Client) mayHedge(call call) bool {
	_, isProto := call.reply.(proto.Message)
	// An OnFinish callback would run on two goroutines at once, and would see the cancellation of the slower attempt.
	return c.settings.HedgeDelay > 0 && call.safety == read && isProto && !slices.ContainsFunc(call.options, is[grpc.OnFinishCallOption])
}

// hedged is like doGuarded, but sends a second attempt, the hedge, if a read is slow. The first attempt writes to the
// caller's reply and call options. The hedge writes to its own, which are copied to the caller's if its result is
// used, once both attempts have ended.
func (c *Client) hedged(ctx context.Context, first call) error {
	reply := first.reply.(proto.Message)
	replyType := reply.ProtoReflect().Type() // read now, before an attempt writes to the reply
	var received *hedgeResponse
	callInfo := guard.Call{Operation: first.method, Repeatable: true}
	fromHedge, err := c.guard.DoHedged(ctx, callInfo, c.sender(first), func() guard.Sender {
		received = &hedgeResponse{reply: replyType.New().Interface()}
		hedge := first
		hedge.reply, hedge.options = received.reply, received.redirect(first.options)
		return c.sender(hedge)
	})
	if fromHedge {
		received.copyTo(reply, first.options)
	}
	c.closeSilentOnTimeout(err)
	return err
}

func (c *Client) sender(call call) guard.Sender {
	server := &peer{target: c.conn.Target()}
	return guard.Sender{Peer: server, Send: func(ctx context.Context) error { return c.attempt(ctx, call, nil, server) }}
}

// hedgeResponse holds everything that gRPC writes for a hedge.
type hedgeResponse struct {
	reply           proto.Message
	header, trailer metadata.MD
	peer            grpcpeer.Peer
}

// redirect returns a copy of the options that writes to r instead of the caller's variables.
func (r *hedgeResponse) redirect(options []grpc.CallOption) []grpc.CallOption {
	options = slices.Clone(options)
	for i, option := range options {
		switch option.(type) {
		case grpc.HeaderCallOption:
			options[i] = grpc.Header(&r.header)
		case grpc.TrailerCallOption:
			options[i] = grpc.Trailer(&r.trailer)
		case grpc.PeerCallOption:
			options[i] = grpc.Peer(&r.peer)
		}
	}
	return options
}

func (r *hedgeResponse) copyTo(reply proto.Message, options []grpc.CallOption) {
	proto.Reset(reply) // the first attempt may have received its own reply meanwhile
	proto.Merge(reply, r.reply)
	for _, option := range options {
		switch option := option.(type) {
		case grpc.HeaderCallOption:
			*option.HeaderAddr = r.header
		case grpc.TrailerCallOption:
			*option.TrailerAddr = r.trailer
		case grpc.PeerCallOption:
			*option.PeerAddr = r.peer
		}
	}
}
