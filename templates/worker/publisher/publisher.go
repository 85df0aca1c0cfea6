// Package publisher sends messages to one queue, with the same timeouts, retries and circuit breaker as any other outbound call.
//
// Every message carries an id, which makes a publish safe to repeat: a consumer that deduplicates by
// message-id ignores the duplicates.
package publisher

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/worker/broker"
)

// maxIDSize is the tightest limit among the brokers: Service Bus's MessageId and SQS's MessageDeduplicationId.
const maxIDSize = 128

// Spec holds the values from resgen.yaml that are fixed in generated code, and not read from the environment.
type Spec struct{ Name string }

// Settings are read from a publisher's environment variables.
type Settings struct {
	guard.Settings
	Queue   string `env:"QUEUE"`
	Stream  string `env:"STREAM"` // optional, and only on NATS
	Declare bool   `env:"DECLARE"`
}

// Message is what a publisher sends. Only Body is needed.
type Message = broker.Message

// Publisher is safe for concurrent use.
type Publisher struct {
	name   string
	to     broker.Destination
	broker broker.Broker
	guard  *guard.Guard
	log    *slog.Logger
	warned atomic.Bool // whether the warning about ordering keys has been logged
}

// New returns a publisher on b. The caller still closes b.
func New(spec Spec, s Settings, b broker.Broker, log *slog.Logger) *Publisher {
	return &Publisher{
		name:   spec.Name,
		to:     broker.Destination{Queue: s.Queue, Stream: s.Stream, Declare: s.Declare, EnvPrefix: s.EnvPrefix},
		broker: b,
		guard:  guard.New(spec.Name, s.Settings, log),
		log:    log,
	}
}

// Publish returns nil once the broker has stored the message. After an error it may have been stored anyway, so
// a caller that will try again should set the ID itself, or take it from Prepare.
//
// In a message handler, leave the ID empty and name the operation, with a different name for each message sent:
//
//	err := d.Shipments.Publish(guard.WithOperation(ctx, "request-shipment"), publisher.Message{Body: body})
//
// errors.Is(err, broker.ErrRejected) means that this message can never be sent.
func (p *Publisher) Publish(ctx context.Context, m Message) error {
	m, claim, err := p.reserve(ctx, p, m)
	if err != nil {
		return err
	}
	p.checkOrderingKey(ctx, m)
	err = p.guard.Do(ctx, guard.Call{Repeatable: true, Write: true}, func(ctx context.Context) error {
		switch err := p.broker.Publish(ctx, p.to, p.Traced(ctx, m)); {
		case errors.Is(err, broker.ErrRejected):
			// Not retried, and ignored by the circuit breaker.
			return guard.Neutral(err)
		case errors.Is(err, broker.ErrMisconfigured):
			// Not retried, and counts against the breaker.
			return guard.Broken(err)
		default:
			// Retried, and counts against the breaker. Nil stays nil.
			return guard.Transient(err)
		}
	})
	if err != nil {
		claim.Release()
	}
	return err
}

// checkOrderingKey warns, once, of an ordering key that has no effect or is missing. The message is still sent.
func (p *Publisher) checkOrderingKey(ctx context.Context, m Message) {
	b, knows := p.broker.(interface {
		OrderingKeyWarning(to broker.Destination, key string) string
	})
	if !knows {
		return
	}
	if warning := b.OrderingKeyWarning(p.to, m.OrderingKey); warning != "" && !p.warned.Swap(true) {
		p.log.WarnContext(ctx, warning, "publisher", p.name, "queue", p.to.Queue, "id", m.ID)
	}
}

// Prepare returns the message with the ID that Publish would give it, and sends nothing. An ID that is set is kept.
// Otherwise it derives from guard.Key: the same on every redelivery inside a handler, and random outside one.
func (p *Publisher) Prepare(ctx context.Context, m Message) (Message, error) {
	m, _, err := p.assignID(ctx, m)
	return m, err
}

// PrepareIn is Prepare for a message that tx will store. Like Publish, it also refuses a second, equal message under
// the same operation. Another transaction may store that message again, since this one may roll back.
func (p *Publisher) PrepareIn(ctx context.Context, tx any, m Message) (Message, error) {
	m, _, err := p.reserve(ctx, tx, m)
	return m, err
}

// reserve gives the message its ID, and reserves the idempotency key that the ID derives from. Reusing that key in the same
// scope (a publisher or a transaction) is then detected.
func (p *Publisher) reserve(ctx context.Context, scope any, m Message) (Message, *guard.Claim, error) {
	m, key, err := p.assignID(ctx, m)
	if err != nil {
		return m, nil, err
	}
	claim, err := p.claim(ctx, key, scope, m)
	return m, claim, err
}

// assignID also returns the key that the ID was made from, or the ID itself if the caller set it.
func (p *Publisher) assignID(ctx context.Context, m Message) (_ Message, key string, err error) {
	if key = m.ID; key == "" {
		claim, err := p.claim(ctx, "", nil, m)
		if err != nil {
			return m, "", err
		}
		claim.Release() // nothing is sent here, so only a different message is refused
		// Queues can share a broker's duplicate detection, so one operation's messages to two of them must differ.
		sum := sha256.Sum256([]byte(p.name + "\x00" + claim.Key))
		m.ID, key = hex.EncodeToString(sum[:]), claim.Key
	}
	unsafe := func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }
	if len(m.ID) > maxIDSize || strings.ContainsFunc(m.ID, unsafe) || m.ID != strings.TrimSpace(m.ID) {
		return m, "", broker.Rejected(fmt.Errorf(
			"publisher %s: a broker would refuse or alter the message's ID; use at most %d bytes of printable text, with no space at either end",
			p.name, maxIDSize))
	}
	return m, key, nil
}

func (p *Publisher) claim(ctx context.Context, key string, scope any, m Message) (*guard.Claim, error) {
	claim, err := p.guard.ClaimKey(ctx, guard.Effect{Key: key, Scope: scope, Target: fmt.Sprintf("%q %q", m.OrderingKey, m.Headers), Body: m.Body})
	if err != nil {
		return nil, fmt.Errorf("publisher %s: the message's ID: %w", p.name, err)
	}
	return claim, nil
}

// Guard returns the guard that applies the publisher's timeouts, retries and circuit breaker. Use it to set an observer.
func (p *Publisher) Guard() *guard.Guard { return p.guard }

// Traced returns the message with the trace headers of ctx. Publish does this itself.
func (p *Publisher) Traced(ctx context.Context, m Message) Message {
	trace := p.guard.Headers(ctx)
	if len(trace) == 0 {
		return m
	}
	headers := make(map[string]string, len(m.Headers)+len(trace)) // the caller's map stays as it is
	maps.Copy(headers, m.Headers)
	for pair := range slices.Chunk(trace, 2) {
		maps.DeleteFunc(headers, func(name, _ string) bool { return strings.EqualFold(name, pair[0]) })
		headers[pair[0]] = pair[1]
	}
	m.Headers = headers
	return m
}

// Check returns an error while the circuit breaker is open. The broker has its own health check.
func (p *Publisher) Check(ctx context.Context) error { return p.guard.Check(ctx, nil) }

// Close does nothing, since the connection is the broker's. It lets a publisher be added as a dependency.
func (p *Publisher) Close(context.Context) error { return nil }
