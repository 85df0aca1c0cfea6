//resgen:optional

package consumer

import (
	"context"
	"errors"
	"sync"
)

var errKeyBusy = errors.New("a handler for its ordering key is still running; pass ctx to everything that a handler waits on")

// OneAtATime wraps mode so that this process never runs two handlers for one OrderingKey. An ordered queue delivers a key's
// messages one at a time, but a handler that is slow to notice cancellation can still be running at the next delivery.
func OneAtATime(mode Mode) Mode { return &oneAtATime{mode: mode} }

type oneAtATime struct {
	mode    Mode
	running sync.Map // by ordering key
}

func (o *oneAtATime) Handle(ctx context.Context, m Message) error {
	if m.OrderingKey != "" {
		if _, busy := o.running.LoadOrStore(m.OrderingKey, true); busy {
			return Postpone(errKeyBusy, 0)
		}
		defer o.running.Delete(m.OrderingKey)
	}
	return o.mode.Handle(ctx, m)
}

func (o *oneAtATime) Maintain(ctx context.Context) {
	if mode, ok := o.mode.(interface{ Maintain(context.Context) }); ok {
		mode.Maintain(ctx)
	}
}
