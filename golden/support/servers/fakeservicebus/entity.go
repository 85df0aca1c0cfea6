package fakeservicebus

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/Azure/go-amqp"
)

// entity is a queue, a topic, a subscription, or the dead-letter sub-queue of a queue or subscription.
type entity struct {
	Queue
	server        *Server
	dead          *entity   // the dead-letter sub-queue; nil for a topic, and for such a sub-queue itself
	subscriptions []*entity // set only for a topic
	seen          map[any]bool

	lastSequence int64
	ready        []*stored // by sequence number
	locks        map[amqp.UUID]*lock
	receivers    []*link
	sessionLocks map[string]*sessionLock
	accepting    []*link // receivers that are waiting for a message session
}

type stored struct {
	message  amqp.Message
	sequence int64
	enqueued time.Time
	failures uint32 // abandons and expired locks
}

type lock struct {
	*stored
	until  time.Time
	expiry *time.Timer // nil if the message is covered by its session's lock
}

func (e *entity) depth() int { return len(e.ready) + len(e.locks) }

func (e *entity) enqueue(m amqp.Message) {
	for _, subscription := range e.subscriptions {
		subscription.enqueue(m)
	}
	if e.subscriptions != nil {
		return
	}
	if e.DetectDuplicates && m.Properties != nil {
		if id, ok := m.Properties.MessageID.(string); ok {
			if e.seen[id] {
				return // a duplicate is dropped, and the send still succeeds
			}
			e.seen[id] = true
		}
	}
	e.lastSequence++
	added := &stored{message: m, sequence: e.lastSequence, enqueued: time.Now()}
	if e.Sessions && sessionID(m) == "" { // only for a subscription: a queue rejects such a message when it is sent
		added.set(map[string]any{"DeadLetterReason": "Session id is null."})
		e.dead.offer(added)
		return
	}
	e.offer(added)
}

func bySequence(a, b *stored) int { return cmp.Compare(a.sequence, b.sequence) }

func (e *entity) offer(m *stored) {
	place, _ := slices.BinarySearchFunc(e.ready, m, bySequence)
	e.ready = slices.Insert(e.ready, place, m)
	e.dispatch()
}

// dispatch gives messages to the receivers that have credit, in turn.
func (e *entity) dispatch() {
	if e.Sessions {
		e.dispatchSessions()
		return
	}
	for len(e.ready) > 0 {
		i := slices.IndexFunc(e.receivers, func(l *link) bool { return l.credit > 0 })
		if i < 0 {
			return
		}
		receiver, m := e.receivers[i], e.ready[0]
		e.receivers, e.ready = append(slices.Delete(e.receivers, i, i+1), receiver), e.ready[1:]

		held := &lock{stored: m, until: time.Now().Add(e.Lock)}
		token := e.addLock(held)
		held.expiry = time.AfterFunc(e.Lock, func() {
			e.server.locked(func() {
				if !e.server.stopped && !time.Now().Before(held.until) {
					e.settle(token, abandoned, nil)
				}
			})
		})
		receiver.deliver(token, m.encode(held.until))
	}
}

func (e *entity) addLock(held *lock) (token amqp.UUID) {
	_, _ = rand.Read(token[:]) // never fails
	if e.locks == nil {
		e.locks = map[amqp.UUID]*lock{}
	}
	e.locks[token] = held
	return token
}

func (e *entity) renew(token amqp.UUID) (until time.Time, held bool) {
	l := e.locks[token]
	if l == nil || l.expiry == nil {
		return until, false
	}
	l.until = time.Now().Add(e.Lock)
	l.expiry.Reset(e.Lock)
	return l.until, true
}

// outcome is how a message was settled. The values are those of disposition-status in a $management request.
type outcome string

const (
	completed    outcome = "completed"
	abandoned    outcome = "abandoned"
	deadLettered outcome = "suspended"
	released     outcome = "released" // the SDK returns messages that it received but didn't need
)

func propertiesFit(properties map[string]any) bool {
	total := 0
	for name, value := range properties {
		size := len(fmt.Sprint(value))
		if total += len(name) + size; max(len(name), size) > maxPropertySize {
			return false
		}
	}
	return total <= maxPropertiesSize
}

// hasRoom reports whether a locked message's properties stay within the size limits if these are added when it is settled.
func (e *entity) hasRoom(token amqp.UUID, added map[string]any) bool {
	l := e.locks[token]
	if l == nil || len(added) == 0 {
		return true
	}
	changed := *l.stored
	changed.set(added)
	return propertiesFit(changed.message.ApplicationProperties)
}

// settle applies an outcome to a locked message, and reports whether the lock was still held.
func (e *entity) settle(token amqp.UUID, how outcome, properties map[string]any) bool {
	l := e.locks[token]
	if l == nil {
		return false
	}
	if l.expiry != nil {
		l.expiry.Stop()
	}
	delete(e.locks, token)
	l.set(properties)
	switch {
	case how == completed:
	case how == deadLettered && e.dead != nil:
		e.dead.offer(l.stored)
	case how == abandoned && e.dead != nil:
		if l.failures++; int(l.failures) == e.MaxDeliveryCount {
			l.set(map[string]any{"DeadLetterReason": "MaxDeliveryCountExceeded", "DeadLetterErrorDescription": "it was delivered too often"})
			e.dead.offer(l.stored)
		} else {
			e.offer(l.stored)
		}
	default:
		e.offer(l.stored)
	}
	return true
}

// peek returns up to count messages, locked or not, starting at a sequence number.
func (e *entity) peek(from int64, count int) []*stored {
	start, _ := slices.BinarySearchFunc(e.ready, &stored{sequence: from}, bySequence)
	found := slices.Clone(e.ready[start:min(start+count, len(e.ready))])
	for _, l := range e.locks {
		if l.sequence >= from {
			found = append(found, l.stored)
		}
	}
	slices.SortFunc(found, bySequence)
	return found[:min(count, len(found))]
}

func (m *stored) set(properties map[string]any) {
	if len(properties) == 0 {
		return
	}
	merged := map[string]any{} // subscriptions share the original
	maps.Copy(merged, m.message.ApplicationProperties)
	maps.Copy(merged, properties)
	m.message.ApplicationProperties = merged
}

func (m *stored) encode(lockedUntil time.Time) []byte {
	shown := m.message
	shown.Header = &amqp.MessageHeader{Durable: true, DeliveryCount: m.failures}
	shown.Properties = cmp.Or(shown.Properties, &amqp.MessageProperties{})
	shown.Annotations = amqp.Annotations{}
	maps.Copy(shown.Annotations, m.message.Annotations)
	shown.Annotations["x-opt-sequence-number"], shown.Annotations["x-opt-enqueued-time"] = m.sequence, m.enqueued
	if !lockedUntil.IsZero() {
		shown.Annotations["x-opt-locked-until"] = lockedUntil
	}
	return mustEncode(&shown)
}

func mustEncode(m *amqp.Message) []byte {
	data, err := m.MarshalBinary()
	if err != nil {
		panic(err)
	}
	return data
}
