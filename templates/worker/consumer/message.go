package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/resgen/resgen/templates/worker/broker"
)

// Message is what a handler receives.
type Message struct {
	// Key is the same on every delivery and every duplicate. It is valid UTF-8 with no NUL, of 1 to MaxKeySize bytes.
	Key         string
	Body        []byte
	ID          string // the producer's message id, if it gave one
	Headers     map[string]string
	OrderingKey string // the producer's, if it gave one and the broker carries it
	// Delivery is 1 the first time. It excludes deliveries that this process returned to the queue, as in a dependency's outage.
	Delivery int
}

// Header returns a header's value whatever the case of its name, or "".
func (m Message) Header(name string) string {
	value, _ := broker.Message{Headers: m.Headers}.Header(name)
	return value
}

// Mode is a handler wrapped in an idempotency mode: consumer.Natural, inbox.New or external.New. Returning nil acknowledges
// the message. A Mode may also have a method Maintain(ctx), which runs in the background until ctx ends.
type Mode interface {
	Handle(ctx context.Context, m Message) error
}

// ErrUnwritten is what a generated handler returns until you implement it. The message stays on the queue, and fetching stops.
var ErrUnwritten = errors.New("the handler is not written yet")

// Permanent marks an error that no redelivery can fix, so that the message is dead-lettered at once. The result may be
// wrapped further. Permanent(nil) is nil, which acknowledges the message.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanentError{cause{err}}
}

// IsPermanent reports whether err was marked by Permanent.
func IsPermanent(err error) bool {
	_, ok := errors.AsType[*permanentError](err)
	return ok
}

// Unavailable marks err as an outage of a dependency that every message needs. The message returns to the queue without
// counting towards max-deliveries, and fetching pauses for nextProbe. Errors from generated clients need no marking, since
// they carry their circuit breaker's state. Unavailable(nil, ...) is nil, which acknowledges the message.
func Unavailable(err error, nextProbe time.Duration) error {
	if err == nil {
		return nil
	}
	return &unavailableError{cause{err}, nextProbe}
}

// Postpone says that this message can't be handled yet, as when another replica is working on its key. It is redelivered
// after wait, without counting towards max-deliveries. Always pass a reason: Postpone(nil, ...) is nil, which acknowledges it.
func Postpone(err error, wait time.Duration) error {
	if err == nil {
		return nil
	}
	return &postponedError{cause{err}, wait}
}

type cause struct{ error }

func (c cause) Unwrap() error { return c.error }

type (
	permanentError   struct{ cause }
	unavailableError struct {
		cause
		nextProbe time.Duration
	}
	postponedError struct {
		cause
		wait time.Duration
	}
)

// MaxKeySize is in bytes. A key must fit, beside the consumer's name, in an entry of a PostgreSQL B-tree index,
// which holds about 2,700.
const MaxKeySize = 1024

// KeyOf returns a message's deduplication key, or an error that says why it has no usable one.
func (s Spec) KeyOf(m broker.Message) (string, error) {
	key, err := s.rawKey(m)
	switch {
	case err != nil:
	case strings.TrimSpace(key) == "":
		err = errors.New("it is missing or empty")
	case len(key) > MaxKeySize:
		err = fmt.Errorf("it is %d bytes long, and the most is %d", len(key), MaxKeySize)
	case !utf8.ValidString(key):
		err = errors.New("it is not valid UTF-8")
	case strings.ContainsRune(key, 0):
		err = errors.New("it holds a NUL")
	default:
		return key, nil
	}
	return "", fmt.Errorf("unusable key (%s): %w", s.Key, err)
}

// Sample returns the smallest message that has the key, for tests and `make run`. It has no ID unless that is the key.
func (s Spec) Sample(key string) broker.Message {
	switch source, name, _ := strings.Cut(s.Key, ":"); source {
	case "header":
		return broker.Message{Headers: map[string]string{name: key}, Body: []byte("{}")}
	//resgen:with jsonkey.go
	case "json":
		return nestInJSON(name, key)
	}
	return broker.Message{ID: key, Body: []byte("{}")}
}

func (s Spec) checkKey() error {
	switch source, name, _ := strings.Cut(s.Key, ":"); {
	case s.Key == "message-id", source == "header" && name != "":
		return nil
	//resgen:with jsonkey.go
	case source == "json" && !slices.Contains(strings.Split(name, "."), ""):
		return nil
	}
	return fmt.Errorf("the key %q is not message-id, header:NAME, or json:PATH with dots between field names; "+
		"for a json:PATH that isn't in resgen.yaml, write it as a string literal, and run `resgen sync`", s.Key)
}

func (s Spec) rawKey(m broker.Message) (string, error) {
	switch source, name, _ := strings.Cut(s.Key, ":"); source {
	case "header":
		value, _ := m.Header(name)
		return value, nil
	//resgen:with jsonkey.go
	case "json":
		return readJSONPath(m.Body, name)
	}
	return m.ID, s.checkKey()
}

// Observer is told of every delivery, for metrics and traces. It must be quick.
type Observer interface {
	// Delivery is called on arrival. The handler's context derives from the returned one. done is called after the ack or nack.
	Delivery(ctx context.Context, m broker.Message) (_ context.Context, done func(Result))
}

// Settlement is what the broker was told about a delivery.
type Settlement string

// The settlements.
const (
	Acknowledged Settlement = "acknowledged"
	Retried      Settlement = "retried"  // the handler failed
	Released     Settlement = "released" // returned to the queue without counting as a failure
	DeadLettered Settlement = "dead_lettered"
	Unsettled    Settlement = "unsettled" // the broker couldn't be told, and will deliver it again
)

// Result is how a delivery ended.
type Result struct {
	Settlement Settlement
	Err        error  // the handler's error
	Reason     string // why the message was dead-lettered
	Duplicate  bool   // a message with this key had already been handled
}

// SetObserver must be called before Run.
func (c *Consumer) SetObserver(o Observer) { c.observer = o }

type duplicateKey struct{}

// NoteDuplicate says that the message had been handled before, so its success doesn't show that a dependency is healthy.
// The inbox and external packages call it. A handler that detects duplicates itself may call it too.
func NoteDuplicate(ctx context.Context) {
	if seen, ok := ctx.Value(duplicateKey{}).(*atomic.Bool); ok {
		seen.Store(true)
	}
}
