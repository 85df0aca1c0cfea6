// Package ordering makes a broker deliver the messages that share an OrderingKey one at a time, in the order in which it
// stored them. It also holds the code that broker adapters share for this.
package ordering

import (
	"context"
	"maps"
	"net/url"
	"strings"

	"github.com/resgen/resgen/templates/worker/broker"
)

// Keeper is a broker.Broker that can keep order.
type Keeper interface {
	// SubscribeInOrder is Subscribe with more rules. Across all replicas, at most one message for each key is in flight. After
	// Retry, Release, a lost lease or Close, that message is the next one delivered for its key. Only Ack and DeadLetter allow
	// the key's next message. Messages with no key have no order. A queue that can't keep these rules is ErrMisconfigured.
	SubscribeInOrder(ctx context.Context, q broker.Queue) (broker.Subscription, error)
	// PublishInOrder is Publish for a queue that is read in order. It also accepts a message with no key.
	PublishInOrder(ctx context.Context, to broker.Destination, m broker.Message) error
}

// Keep wraps b so that Subscribe and Publish call SubscribeInOrder and PublishInOrder. If b isn't a
// Keeper, both return ErrMisconfigured.
func Keep(b broker.Broker) broker.Broker { return ordered{b} }

type ordered struct{ broker.Broker }

func (o ordered) keeper(queue string) (Keeper, error) {
	if keeper, ok := o.Broker.(Keeper); ok {
		return keeper, nil
	}
	return nil, broker.Misconfiguredf("the broker of %q (%T) can't keep order; use another kind, or remove ordered from resgen.yaml", queue, o.Broker)
}

func (o ordered) Subscribe(ctx context.Context, q broker.Queue) (broker.Subscription, error) {
	keeper, err := o.keeper(q.Name)
	if err != nil {
		return nil, err
	}
	return keeper.SubscribeInOrder(ctx, q)
}

func (o ordered) Publish(ctx context.Context, to broker.Destination, m broker.Message) error {
	keeper, err := o.keeper(to.Queue)
	if err != nil {
		return err
	}
	return keeper.PublishInOrder(ctx, to, keyFromHeader(m))
}

func (o ordered) DeadLetters(ctx context.Context, q broker.Queue, visit func(broker.DeadLetter) (bool, error)) error {
	return o.Broker.DeadLetters(ctx, q, func(dead broker.DeadLetter) (bool, error) {
		dead.Message = keyFromHeader(dead.Message)
		return visit(dead)
	})
}

// OrderingKeyWarning returns a warning if a message has no ordering key. The publisher logs it once.
func (ordered) OrderingKeyWarning(_ broker.Destination, key string) string {
	if key != "" {
		return ""
	}
	return "the publisher is ordered, but a message has no OrderingKey and so no order; set it to the id of what the message is about"
}

// HeaderKey carries Message.OrderingKey, percent-encoded, on a broker that has no field for it.
const HeaderKey = "Ordering-Key"

// WithKeyHeader returns the message with its key in HeaderKey.
func WithKeyHeader(m broker.Message) broker.Message {
	if m.OrderingKey == "" {
		return m
	}
	headers := map[string]string{}
	maps.Copy(headers, m.Headers)
	headers[HeaderKey] = url.PathEscape(m.OrderingKey)
	m.Headers = headers
	return m
}

// keyFromHeader undoes WithKeyHeader. A key that is already set is kept.
func keyFromHeader(m broker.Message) broker.Message {
	text, found := m.Header(HeaderKey)
	if !found {
		return m
	}
	if key, err := url.PathUnescape(text); err == nil { // another producer may not have encoded it
		text = key
	}
	if m.OrderingKey == "" {
		m.OrderingKey = text
	}
	m.Headers = maps.Clone(m.Headers)
	maps.DeleteFunc(m.Headers, func(name, _ string) bool { return strings.EqualFold(name, HeaderKey) })
	return m
}
