package guard

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// ErrNoKey means that a call needs an idempotency key, and no safe one could be made. Nothing was sent.
var ErrNoKey = errors.New("the call has no idempotency key")

// Work identifies something that is run again if it fails: a message, a job's run or a saga's step.
type Work struct {
	Service   string
	Component string // the name of the consumer, job or saga
	Key       string // the same on every redelivery
	// Repeated says that an earlier run may have started, so its calls may still be in flight. It doesn't affect idempotency keys.
	Repeated bool
	Request  bool // the work is an API request, so limits don't treat it as background work
}

// scope holds what a context's idempotency keys are made from. It is a single context value, so the innermost With call wins.
type scope struct {
	work      *Work
	operation string
	key       *string
	keys      *usedKeys // nil where every key is random
}

type scopeKey struct{}

func scopeOf(ctx context.Context) scope {
	s, _ := ctx.Value(scopeKey{}).(scope)
	return s
}

// InWork reports whether ctx comes from WithWork, as that of a message handler, a job or a saga's step does.
func InWork(ctx context.Context) bool { return scopeOf(ctx).work != nil }

// WithWork returns the context for one run of w. The comments here call any such run a handler. Calls under the
// context aren't retried, since the whole handler is run again if it fails. Their idempotency keys are derived from w.
func WithWork(ctx context.Context, w Work) context.Context {
	return context.WithValue(ctx, scopeKey{}, scope{work: &w, keys: &usedKeys{repeated: w.Repeated}})
}

// WithOperation names one side effect of a handler, such as "charge", and replaces any name that ctx had. The name is
// part of the idempotency key, so give each side effect its own name, and don't change it between releases.
func WithOperation(ctx context.Context, name string) context.Context {
	s := scopeOf(ctx)
	s.operation = name
	if s.work != nil {
		s.key = nil
	}
	return context.WithValue(ctx, scopeKey{}, s)
}

// WithKey sets the idempotency key for one side effect. The key is sent unchanged. Outside a handler, calling
// WithOperation on the returned context derives a separate key from it for each operation name.
func WithKey(ctx context.Context, key string) context.Context {
	s := scopeOf(ctx)
	if s.work == nil && (s.key == nil || *s.key != key) {
		s.keys = new(usedKeys)
	}
	s.key, s.operation = &key, ""
	return context.WithValue(ctx, scopeKey{}, s)
}

// Key returns the idempotency key for a call: the caller's own, or one derived from the work and the operation.
// With neither it returns a new random key each time, so ask once for each call and not for each attempt.
func Key(ctx context.Context) (string, error) {
	switch s := scopeOf(ctx); {
	case s.key != nil && *s.key == "":
		return "", fmt.Errorf("%w: guard.WithKey was given an empty one", ErrNoKey)
	case s.key != nil && s.operation != "":
		return deriveKey(*s.key, s.operation), nil
	case s.key != nil:
		return *s.key, nil
	case s.work == nil:
		var random [uuidSize]byte
		_, _ = rand.Read(random[:]) // never fails
		return uuid(random, randomUUID), nil
	case s.operation == "":
		return "", fmt.Errorf(`%w: in %s a random key would repeat the effect on every redelivery; `+
			`name the effect with guard.WithOperation(ctx, "charge"), or give your own key with guard.WithKey`,
			ErrNoKey, s.work.Component)
	case s.work.Key == "":
		return "", fmt.Errorf("%w: the work of %s has no key to derive one from; give your own with guard.WithKey",
			ErrNoKey, s.work.Component)
	default:
		return deriveKey(s.work.Service, s.work.Component, s.work.Key, s.operation), nil
	}
}

// deriveKey must never change its output: a message may be redelivered to a later release, and a new key would repeat its effects.
func deriveKey(parts ...string) string {
	var encoded []byte
	for _, part := range parts { // with lengths, so that no two lists encode the same
		encoded = fmt.Appendf(encoded, "%d:%s,", len(part), part)
	}
	sum := sha256.Sum256(encoded)
	return uuid([uuidSize]byte(sum[:uuidSize]), customUUID)
}

// IsDerivedKey reports whether key has the form of one that Key derives from an operation's name.
func IsDerivedKey(key string) bool {
	return len(key) == len("xxxxxxxx-xxxx-8xxx-xxxx-xxxxxxxxxxxx") && key[13:15] == "-8"
}

// RFC 9562, sections 4 and 5. Keys are UUIDs because some APIs accept nothing else.
const (
	uuidSize   = 16
	randomUUID = 4
	customUUID = 8
)

func uuid(b [uuidSize]byte, version byte) string {
	b[6] = b[6]&0x0f | version<<4
	b[8] = b[8]&0x3f | 0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// ErrKeyReused means that a call has the idempotency key of an earlier one, so the dependency would drop it as a
// duplicate. Nothing was sent. It also matches ErrNoKey.
var ErrKeyReused = fmt.Errorf("%w of its own", ErrNoKey)

// Effect describes a write that the dependency deduplicates by key.
type Effect struct {
	Key    string // if empty, the function Key supplies it from the context
	Scope  any    // comparable; only effects with the same scope can collide
	Target string // such as a method and URL; Target and Body together tell one write from another
	Body   []byte
	Opaque bool // Body is unknown, so this write can't be shown to equal an earlier one
}

// Claim is an idempotency key that ClaimKey has reserved for one write. A nil Claim stands for a call with no key.
type Claim struct {
	Key string
	use *keyUse
}

// ClaimKey reserves e's key for the rest of the handler's run or, outside a handler, of the WithKey context. It fails with
// ErrKeyReused if the key was used for different content, or by a call that is in flight or has succeeded: two equal items
// in a loop are two separate writes. If the caller supplied the key, an identical call is allowed as a deliberate repeat.
func (g *Guard) ClaimKey(ctx context.Context, e Effect) (_ *Claim, err error) {
	key := e.Key
	if key == "" {
		if key, err = Key(ctx); err != nil {
			g.log.ErrorContext(ctx, "call not sent", "error", err)
			return nil, err
		}
	}
	s := scopeOf(ctx)
	if s.keys == nil {
		return &Claim{key, new(keyUse)}, nil
	}
	replay := !e.Opaque && (!IsDerivedKey(key) || s.key != nil && *s.key == key)
	if use, ok := s.keys.claim(keyID{g, e.Scope, key}, e, replay); ok {
		return &Claim{key, use}, nil
	}
	remedy := `give each item its own key, as in key+"-"+item.ID`
	if s.operation != "" && IsDerivedKey(key) {
		remedy = fmt.Sprintf("name each item in the innermost guard.WithOperation, as in guard.WithOperation(ctx, %q+item.ID), "+
			"or by its index if two items can be equal", s.operation+"-")
	}
	err = fmt.Errorf("%w: an earlier call had the same key, so %s would drop this one as a duplicate; %s", ErrKeyReused, g.name, remedy)
	s.keys.reused.CompareAndSwap(nil, &err)
	g.log.ErrorContext(ctx, "call not sent", "error", err)
	return nil, err
}

// Release allows the same call to be made again. Call it when the call has not succeeded.
func (c *Claim) Release() {
	if c != nil {
		c.use.held.Store(false)
	}
}

// Conflict classifies err, a 409 or its equivalent. If the dependency said when to retry, or an earlier attempt with this key may
// have arrived, err is wrapped with InFlight and so is retried. Otherwise it is an application error, and is returned unchanged.
func (c *Claim) Conflict(err error, retryAfter time.Duration) error {
	if c == nil || retryAfter == 0 && !c.use.unknown.Load() {
		return err
	}
	return InFlight(&InFlightError{err}, retryAfter)
}

// InFlightError is the cause of a call that failed while the dependency was still working on an earlier attempt.
// It has no Unwrap, so that code which looks for a 4xx doesn't conclude that the request was rejected.
type InFlightError struct{ Conflict error }

func (e *InFlightError) Error() string {
	return "an earlier attempt is still in flight: " + e.Conflict.Error()
}

// KeyError returns the first ErrKeyReused of this handler's run, if any. The code that runs a handler checks it
// before committing, so that a write isn't silently lost if the handler ignores the error.
func KeyError(ctx context.Context) error {
	if keys := scopeOf(ctx).keys; keys != nil && keys.reused.Load() != nil {
		return *keys.reused.Load()
	}
	return nil
}

// usedKeys holds the keys that one run of a handler, or one WithKey context, has used.
type usedKeys struct {
	reused atomic.Pointer[error]

	mu       sync.Mutex
	repeated bool
	uses     map[keyID]*keyUse

	//resgen:with sharedlimit.go
	hadPermit atomic.Bool // some call got a permit from a rate limit that replicas share
}

type keyID struct {
	dependency *Guard
	scope      any
	key        string
}

type keyUse struct {
	digest  [sha256.Size]byte
	held    atomic.Bool // its call is in flight or has succeeded
	unknown atomic.Bool // an attempt with this key may have arrived, but got no response
}

func (k *usedKeys) claim(id keyID, e Effect, replay bool) (_ *keyUse, ok bool) {
	digest := sha256.Sum256(fmt.Appendf(nil, "%s %x", e.Target, sha256.Sum256(e.Body)))
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.uses == nil {
		k.uses = map[keyID]*keyUse{}
	}
	use := k.uses[id]
	if use == nil {
		use = &keyUse{digest: digest}
		use.unknown.Store(k.repeated)
		k.uses[id] = use
	}
	return use, use.digest == digest && (!use.held.Swap(true) || replay)
}
