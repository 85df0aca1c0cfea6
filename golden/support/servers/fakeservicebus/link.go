package fakeservicebus

import (
	"maps"
	"slices"
	"strings"

	"github.com/Azure/go-amqp"
)

const (
	roleSender, roleReceiver = false, true
	tokenNode                = "$cbs"
	managementSuffix         = "/$management"
)

type link struct {
	*session
	request composite // the client's attach
	locked  *sessionLock
	handle  uint32
	sends   bool    // true if the server is the sender on this link
	entity  *entity // nil on a link to or from the $cbs or $management node
	managed *entity // on a $management link, the entity that it manages
	replyTo string  // the client's address, if it receives $cbs or $management responses

	delivered, credit uint32
	answers           [][]byte // responses that are waiting for link credit

	partial   []byte // a message that is still arriving
	partialID uint32
}

func (s *session) attach(request composite) {
	l := &link{session: s, request: request, handle: field[uint32](request, 1), sends: field[bool](request, 2)} // the client's role
	source, target := l.addresses()
	sessionID, wantsSession := requestedSession(request)
	address := target
	if l.sends {
		address, l.replyTo = source, target
	}
	path, managing := strings.CutSuffix(address, managementSuffix)
	e := s.server.find(path)

	var condition symbol
	switch {
	case address == tokenNode:
	case s.server.refused[strings.ToLower(path)]:
		condition = "amqp:unauthorized-access"
	case e == nil:
		condition = "amqp:not-found"
	case managing:
		l.managed = e
	case l.sends && (e.Sessions != wantsSession || e.subscriptions != nil):
		condition = "amqp:not-allowed"
	default:
		l.entity = e
	}

	s.links[l.handle] = l
	switch {
	case condition != "":
		l.refuse(condition)
	case wantsSession:
		e.acceptSession(l, sessionID)
	case !l.sends:
		l.answerAttach(true, nil, nil)
		s.reply(list(codeFlow, s.nextIncoming, unlimited, s.nextOutgoing, unlimited, l.handle, field[uint32](request, 9), unlimited))
	default:
		if l.answerAttach(true, nil, nil); l.entity != nil {
			e.receivers = append(e.receivers, l)
		}
	}
}

func (l *link) addresses() (source, target string) {
	return field[string](field[composite](l.request, 5), 0), field[string](field[composite](l.request, 6), 0)
}

func (l *link) answerAttach(accepted bool, filter, properties symbolMap) {
	ends := []any{nil, nil}
	if source, target := l.addresses(); accepted {
		ends = []any{list(codeSource, source, nil, nil, nil, nil, nil, nil, filter), list(codeTarget, target)}
	}
	l.reply(list(codeAttach, field[string](l.request, 0), l.handle, !l.sends, field[any](l.request, 3), field[any](l.request, 4),
		ends[0], ends[1], nil, nil, uint32(0), uint64(MaxMessageSize), nil, nil, properties))
}

func (l *link) refuse(condition symbol) {
	l.answerAttach(false, nil, nil)
	l.detach(condition, "the link is refused")
}

func (l *link) detach(condition symbol, description string) {
	l.remove()
	l.reply(list(codeDetach, l.handle, true, list(codeError, condition, description)))
}

// remove removes the link from its session and entity. The locks that it held stay until they expire, and can be settled only by
// their tokens. A client that hasn't seen the detach yet may still settle a message on the link, and then tries again by token.
// The first request must be ignored, or the second would find the message gone.
func (l *link) remove() {
	delete(l.links, l.handle)
	maps.DeleteFunc(l.unsettled, func(_ uint32, d unsettled) bool { return d.link == l })
	if l.entity != nil {
		isThis := func(other *link) bool { return other == l }
		l.entity.receivers, l.entity.accepting = slices.DeleteFunc(l.entity.receivers, isThis), slices.DeleteFunc(l.entity.accepting, isThis)
	}
	if l.locked != nil {
		l.locked.holder, l.locked = nil, nil
	}
}

// grant updates the link's credit from a flow frame. The client counts credit from the deliveries that it has seen, so those still
// in transit are subtracted (AMQP 1.0, section 2.6.7).
func (l *link) grant(seen, credit uint32) {
	if !l.sends {
		return
	}
	l.credit = uint32(max(int32(seen+credit-l.delivered), 0))
	if l.entity != nil {
		l.entity.dispatch()
	}
	l.flushAnswers()
}

func (l *link) flushAnswers() {
	for ; l.credit > 0 && len(l.answers) > 0; l.answers = l.answers[1:] {
		l.transfer([]byte{0}, true, l.answers[0])
	}
}

// deliver sends a locked message. Its tag is the lock's token, in the byte order of a .NET Guid.
func (l *link) deliver(token amqp.UUID, message []byte) {
	tag := token
	slices.Reverse(tag[0:4])
	slices.Reverse(tag[4:6])
	slices.Reverse(tag[6:8])
	l.unsettled[l.nextDelivery] = unsettled{l, token}
	l.transfer(tag[:], false, message)
}

func (l *link) transfer(tag []byte, settled bool, message []byte) {
	const room = maxFrameSize / 2
	for len(message) > 0 {
		part := message[:min(room, len(message))]
		message = message[len(part):]
		l.reply(list(codeTransfer, l.handle, l.nextDelivery, tag, uint32(0), settled, len(message) > 0), part...)
		l.nextOutgoing++
	}
	l.nextDelivery++
	l.delivered++
	l.credit--
}

func (l *link) receive(f frame) {
	if l.partial == nil {
		l.partialID = field[uint32](f.body, 1)
	}
	l.partial = append(l.partial, f.payload...)
	if more := field[bool](f.body, 5); more {
		return
	}
	var m amqp.Message
	err := m.UnmarshalBinary(l.partial)
	l.partial = nil

	result := list(codeAccepted)
	switch {
	case err != nil:
		result = rejection("amqp:decode-error", err.Error())
	case l.entity == nil:
		l.answer(&m)
	case !propertiesFit(m.ApplicationProperties):
		result = propertiesTooLarge
	case l.entity.Sessions && sessionID(m) == "":
		result = rejection("amqp:not-allowed", "the message has no SessionId, and the queue requires sessions")
	case l.server.busy:
		result = throttled
	default:
		l.entity.enqueue(m)
	}
	l.reply(list(codeDisposition, roleReceiver, l.partialID, nil, true, result))
}
