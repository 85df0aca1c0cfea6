package fakeservicebus

import (
	"bufio"
	"crypto/tls"
	"io"
	"math"
	"net"
	"time"

	"github.com/Azure/go-amqp"
)

const (
	unlimited = uint32(math.MaxInt32) // a window or credit that no test uses up
	heartbeat = 10 * time.Second      // well inside go-amqp's idle timeout
)

type connection struct {
	server   *Server
	socket   net.Conn
	sessions map[uint16]*session

	// outgoing queues frames for this connection's writer, so that a client that doesn't read can't block other clients.
	outgoing net.Buffers
	wake     chan struct{}
}

// session is an AMQP session. The server reuses the client's channel number for it, and the client's handles for its links.
type session struct {
	*connection
	channel      uint16
	links        map[uint32]*link
	nextIncoming uint32 // transfers, counted in frames
	nextOutgoing uint32
	nextDelivery uint32
	unsettled    map[uint32]unsettled // by delivery id
}

type unsettled struct {
	link  *link
	token amqp.UUID
}

func (s *Server) serve(socket net.Conn, config *tls.Config) {
	defer func() { _ = socket.Close() }()
	c := &connection{server: s, socket: socket, sessions: map[uint16]*session{}, wake: make(chan struct{}, 1)}
	var stopped bool
	s.locked(func() {
		s.connections[c], stopped = true, s.stopped
		s.accepted++
	})
	defer s.locked(func() {
		delete(s.connections, c)
		c.eachLink((*link).remove)
	})
	stream := socket
	if config != nil {
		stream = tls.Server(socket, config)
	}
	incoming := bufio.NewReader(stream)
	if stopped || handshake(incoming, stream) != nil {
		return
	}

	done := make(chan struct{})
	defer close(done)
	s.running.Go(func() { c.write(stream, done) })
	for {
		f, err := readFrame(incoming)
		if err != nil {
			return
		}
		s.locked(func() { c.handle(f) })
	}
}

// handshake accepts any SASL login (AMQP 1.0, section 5.3). Service Bus clients log in anonymously, and present tokens later.
func handshake(incoming io.Reader, stream io.Writer) error {
	echoHeader := func() error {
		_, err := io.CopyN(stream, incoming, frameHeaderSize)
		return err
	}
	send := func(body composite) error {
		_, err := stream.Write(encodeFrame(frameSASL, 0, appendValue(nil, body)))
		return err
	}
	if err := echoHeader(); err != nil {
		return err
	}
	if err := send(list(codeMechanisms, symbol("ANONYMOUS"))); err != nil {
		return err
	}
	if _, err := readFrame(incoming); err != nil {
		return err
	}
	if err := send(list(codeOutcome, uint8(0))); err != nil {
		return err
	}
	return echoHeader()
}

func (c *connection) write(stream io.Writer, done <-chan struct{}) {
	for {
		var frames net.Buffers
		select {
		case <-done:
			return
		case <-time.After(heartbeat):
			frames = net.Buffers{encodeFrame(frameAMQP, 0, nil)}
		case <-c.wake:
			c.server.locked(func() { frames, c.outgoing = c.outgoing, nil })
		}
		if _, err := frames.WriteTo(stream); err != nil {
			return
		}
	}
}

func (c *connection) send(channel uint16, body composite, payload ...byte) {
	c.outgoing = append(c.outgoing, encodeFrame(frameAMQP, channel, append(appendValue(nil, body), payload...)))
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *connection) eachLink(visit func(*link)) {
	for _, s := range c.sessions {
		for _, l := range s.links {
			visit(l)
		}
	}
}

func (c *connection) handle(f frame) {
	switch s := c.sessions[f.channel]; {
	case f.body.code == codeOpen:
		c.send(0, list(codeOpen, "fakeservicebus", nil, uint32(maxFrameSize)))
	case f.body.code == codeClose:
		c.eachLink((*link).close)
		c.send(0, list(codeClose))
	case f.body.code == codeBegin:
		c.sessions[f.channel] = &session{
			connection: c, channel: f.channel, links: map[uint32]*link{}, unsettled: map[uint32]unsettled{},
			nextIncoming: field[uint32](f.body, 1),
		}
		c.send(f.channel, list(codeBegin, f.channel, uint32(0), unlimited, unlimited))
	case s != nil:
		s.handle(f)
	}
}

func (s *session) reply(body composite, payload ...byte) { s.send(s.channel, body, payload...) }

func (s *session) handle(f frame) {
	switch f.body.code {
	case codeAttach:
		s.attach(f.body)
	case codeFlow:
		if l := s.links[field[uint32](f.body, 4)]; l != nil && field[any](f.body, 4) != nil {
			l.grant(field[uint32](f.body, 5), field[uint32](f.body, 6))
		}
	case codeTransfer:
		s.nextIncoming++
		if l := s.links[field[uint32](f.body, 0)]; l != nil {
			l.receive(f)
		}
	case codeDisposition:
		s.dispose(field[uint32](f.body, 1), field[composite](f.body, 4))
	case codeDetach:
		if l := s.links[field[uint32](f.body, 0)]; l != nil {
			l.close()
			s.reply(list(codeDetach, l.handle, true))
		}
	case codeEnd:
		for _, l := range s.links {
			l.close()
		}
		delete(s.sessions, s.channel)
		s.reply(list(codeEnd))
	}
}

// dispose handles a disposition frame. It settles only one delivery, since go-amqp never sends a range of them.
func (s *session) dispose(id uint32, state composite) {
	delivery, known := s.unsettled[id]
	if !known {
		return
	}
	how, properties := completed, map[string]any(nil)
	switch state.code {
	case codeReleased:
		how = released
	case codeModified:
		how, properties = abandoned, field[map[string]any](state, 2)
	case codeRejected:
		how, properties = deadLettered, field[map[string]any](field[composite](state, 0), 2)
	}
	result := list(codeAccepted)
	switch {
	case s.server.busy:
		result = throttled
	case !delivery.link.entity.hasRoom(delivery.token, properties):
		result = propertiesTooLarge
	default:
		delete(s.unsettled, id)
		if !delivery.link.entity.settle(delivery.token, how, properties) {
			result = rejection("com.microsoft:message-lock-lost", "the lock has expired")
		}
	}
	s.reply(list(codeDisposition, roleSender, id, nil, true, result))
}

var (
	throttled = rejection("com.microsoft:server-busy", "the namespace is being throttled")
	// Azure documents the limit, but not the AMQP condition that reports it.
	propertiesTooLarge = rejection("amqp:not-allowed", "the message's properties are too large")
)

func rejection(condition symbol, description string) composite {
	return list(codeRejected, list(codeError, condition, description))
}
