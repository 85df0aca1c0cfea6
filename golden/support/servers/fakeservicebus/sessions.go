package fakeservicebus

import (
	"slices"
	"time"

	"github.com/Azure/go-amqp"
)

// This file has Service Bus's message sessions. The type session is AMQP's, which is unrelated.

const (
	sessionFilter     = "com.microsoft:session-filter"
	sessionFilterCode = 0x137000000C
	defaultAcceptWait = time.Minute
	// epochTicks is 1970 in .NET's ticks, which are tenths of a microsecond since the year 1.
	epochTicks = 621355968000000000
)

// sessionLock is one receiver's hold on every message with a session id.
type sessionLock struct {
	id     string
	holder *link // nil once its connection is lost; the lock then lasts until it expires
	until  time.Time
	expiry *time.Timer
	tokens []amqp.UUID // of the messages that it has been sent
}

func sessionID(m amqp.Message) string {
	if m.Properties == nil || m.Properties.GroupID == nil {
		return ""
	}
	return *m.Properties.GroupID
}

// requestedSession reports whether an attach frame asks for a session. An empty id asks for the next session that has a message.
func requestedSession(attach composite) (id string, requested bool) {
	filter, requested := field[map[string]any](field[composite](attach, 5), 7)[sessionFilter].(composite)
	return field[string](filter, 0), requested
}

// acceptSession replies to the link's attach frame once the link has a session, or once the client's timeout has passed.
func (e *entity) acceptSession(l *link, id string) {
	switch {
	case id != "" && e.sessionLocks[id] != nil:
		l.refuse("com.microsoft:session-cannot-be-locked")
	case id != "":
		e.lockSession(l, id)
	default:
		wait := defaultAcceptWait
		if milliseconds, given := field[map[string]any](l.request, 13)["com.microsoft:timeout"].(uint32); given {
			// The SDK waits at most 1% longer than the timeout that it sends. Azure may reply later than that, so the fake does.
			wait = time.Duration(milliseconds) * time.Millisecond * 102 / 100
		}
		e.accepting = append(e.accepting, l)
		time.AfterFunc(wait, func() {
			e.server.locked(func() {
				if slices.Contains(e.accepting, l) {
					l.refuse("com.microsoft:timeout")
				}
			})
		})
		e.dispatch()
	}
}

func (e *entity) lockSession(l *link, id string) {
	held := &sessionLock{id: id, holder: l, until: time.Now().Add(e.Lock)}
	held.expiry = time.AfterFunc(e.Lock, func() {
		e.server.locked(func() {
			if e.server.stopped || e.sessionLocks[id] != held || time.Now().Before(held.until) {
				return
			}
			if held.holder != nil {
				held.holder.detach("com.microsoft:session-lock-lost", "the session's lock has expired")
			}
			e.unlockSession(held, abandoned)
		})
	})
	e.sessionLocks[id], l.locked = held, held
	l.answerAttach(true, symbolMap{sessionFilter: described{sessionFilterCode, id}},
		symbolMap{"com.microsoft:locked-until-utc": held.until.UnixMicro()*10 + epochTicks})
}

// unlockSession makes the session's unsettled messages available again. Azure increments their delivery counts if the lock expired,
// but not if the client closed the session.
func (e *entity) unlockSession(held *sessionLock, how outcome) {
	held.expiry.Stop()
	held.holder = nil
	for _, token := range held.tokens {
		e.settle(token, how, nil)
	}
	delete(e.sessionLocks, held.id)
	e.dispatch()
}

// close removes a link that the client has closed. Unlike remove, it also releases the link's session lock.
func (l *link) close() {
	held := l.locked
	if l.remove(); held != nil {
		l.entity.unlockSession(held, released)
	}
}

// dispatchSessions gives the free session with the oldest message to each waiting link, and sends locked sessions' messages in order.
func (e *entity) dispatchSessions() {
	for len(e.accepting) > 0 {
		i := slices.IndexFunc(e.ready, func(m *stored) bool { return e.sessionLocks[sessionID(m.message)] == nil })
		if i < 0 {
			break
		}
		l := e.accepting[0]
		e.accepting = e.accepting[1:]
		e.lockSession(l, sessionID(e.ready[i].message))
	}
	for id, held := range e.sessionLocks {
		for held.holder != nil && held.holder.credit > 0 {
			i := slices.IndexFunc(e.ready, func(m *stored) bool { return sessionID(m.message) == id })
			if i < 0 {
				break
			}
			m := e.ready[i]
			e.ready = slices.Delete(e.ready, i, i+1)
			token := e.addLock(&lock{stored: m})
			held.tokens = append(held.tokens, token)
			held.holder.deliver(token, m.encode(time.Time{}))
		}
	}
}

// renewSession renews a lock only for the connection that holds it.
func (e *entity) renewSession(id string, from *connection) (until time.Time, renewed bool) {
	held := e.sessionLocks[id]
	if held == nil || held.holder == nil || held.holder.connection != from {
		return until, false
	}
	held.until = time.Now().Add(e.Lock)
	held.expiry.Reset(e.Lock)
	return held.until, true
}
