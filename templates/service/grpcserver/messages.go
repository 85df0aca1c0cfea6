package grpcserver

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
)

// messages records whether one of a call's messages was too large, or couldn't be encoded or decoded. grpc-go then sends the error
// status itself and cancels the call's context, which would otherwise look as if the client had canceled.
type messages struct {
	transfers sync.RWMutex // held for reading during each Recv and Send
	failure   atomic.Pointer[error]
}

// badRequest marks an error as the client's fault, although its code may be INTERNAL.
type badRequest struct{ error }

func (e badRequest) Unwrap() error { return e.error }

func isBadMessage(err error) bool {
	return status.Code(err) == codes.ResourceExhausted || status.Code(err) == codes.Internal
}

func (m *messages) receive(receive func(any) error, message any) error {
	m.transfers.RLock()
	defer m.transfers.RUnlock()
	err := receive(message)
	if isBadMessage(err) {
		m.failure.CompareAndSwap(nil, new(error(badRequest{err})))
	}
	return err
}

// statusOfEnded returns the status of a call whose context has ended.
func (m *messages) statusOfEnded(ctx context.Context) error {
	if errors.Is(context.Cause(ctx), ErrDraining) {
		return ErrDraining
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		m.transfers.Lock() // grpc-go has closed the stream, so any Recv or Send is about to return
		defer m.transfers.Unlock()
		if failure := m.failure.Load(); failure != nil {
			return *failure
		}
	}
	return status.FromContextError(ctx.Err()).Err()
}

// handlerStream is the stream that a handler gets.
type handlerStream struct {
	grpc.ServerStream
	ctx       context.Context
	messages  *messages
	logUnsent func(error)
}

func (s handlerStream) Context() context.Context { return s.ctx }

func (s handlerStream) RecvMsg(message any) error {
	return s.messages.receive(s.ServerStream.RecvMsg, message)
}

func (s handlerStream) SendMsg(message any) error {
	s.messages.transfers.RLock()
	defer s.messages.transfers.RUnlock()
	err := s.ServerStream.SendMsg(message)
	if isBadMessage(err) {
		s.logUnsent(err)
		s.messages.failure.CompareAndSwap(nil, new(err))
	}
	return err
}

func (s *Server) logUnsent(ctx context.Context, method string, err error) {
	s.log.ErrorContext(ctx, "a response couldn't be sent", "method", method, "error", err)
}

// replies implements the per-call methods of stats.Handler, to learn whether a unary call's response was sent. The handler can't
// know that, because grpc-go encodes the response only after the handler has returned.
type replies struct{}

type replyKey struct{}

func (replies) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context {
	return context.WithValue(ctx, replyKey{}, new(func(error)))
}

func (replies) HandleRPC(ctx context.Context, event stats.RPCStats) {
	if end, isEnd := event.(*stats.End); isEnd {
		if sent, ok := ctx.Value(replyKey{}).(*func(error)); ok && *sent != nil {
			(*sent)(end.Error)
		}
	}
}

// afterReply calls sent once grpc-go has sent the call's response, or has failed to.
func afterReply(ctx context.Context, sent func(error)) {
	if slot, ok := ctx.Value(replyKey{}).(*func(error)); ok {
		*slot = sent
	}
}
