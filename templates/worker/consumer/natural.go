//resgen:optional

package consumer

import "context"

// Natural returns the Mode for a handler that is idempotent by itself, and so needs no record of handled messages.
func Natural(handle func(context.Context, Message) error) Mode { return natural(handle) }

type natural func(context.Context, Message) error

func (n natural) Handle(ctx context.Context, m Message) error { return n(ctx, m) }
