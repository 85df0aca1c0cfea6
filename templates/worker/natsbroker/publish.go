package natsbroker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/natsbroker/natslimits"
)

// A stream silently drops a message whose Nats-Msg-Id it has seen lately, and one stream can hold both a queue and its
// dead letters. So a republished copy gets a new id, and carries the producer's id in another header.
const (
	copyPrefix     = "copy~"
	headerOriginID = "Origin-Id" // shorter than Nats-Msg-Id, so that a copy with no added headers always fits where the original did
)

var headerName = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$") // RFC 9110's token

// isServerDirective reports whether a header is an instruction to the server, which a copy or a forward must not repeat.
func isServerDirective(name string) bool { return strings.HasPrefix(name, "Nats-") }

func producerID(header nats.Header) string {
	id := header.Get(jetstream.MsgIDHeader)
	if id == "" || strings.HasPrefix(id, copyPrefix) {
		return header.Get(headerOriginID)
	}
	return id
}

func decode(header nats.Header, body []byte) broker.Message {
	m := broker.Message{ID: producerID(header), Headers: make(map[string]string, len(header)), Body: slices.Clone(body)}
	for name := range header {
		if !isServerDirective(name) && name != headerOriginID {
			m.Headers[name] = header.Get(name)
		}
	}
	if m.ID != "" {
		m.Headers[jetstream.MsgIDHeader] = m.ID
	}
	return m
}

func encode(subject string, m broker.Message) (*nats.Msg, error) {
	msg := &nats.Msg{Subject: subject, Header: nats.Header{}, Data: m.Body}
	for name, value := range m.Headers {
		if !isServerDirective(name) {
			msg.Header.Set(name, value)
		}
	}
	if m.ID != "" {
		msg.Header.Set(jetstream.MsgIDHeader, m.ID)
	}
	for name := range msg.Header {
		if !headerName.MatchString(name) || strings.ContainsAny(msg.Header.Get(name), "\r\n") {
			return nil, broker.Rejected(fmt.Errorf(
				"NATS can't carry the header %q; use letters, digits and hyphens in its name, and no line break in its value", name))
		}
	}
	return msg, nil
}

func (c *client) Publish(ctx context.Context, to broker.Destination, m broker.Message) error {
	msg, err := encode(to.Queue, m)
	if err != nil {
		return err
	}
	stream, known := c.streams.Load(to)
	if !known {
		if err := natslimits.CheckSubject(to.Queue); err != nil {
			return broker.Misconfiguredf("the subject %q %w", to.Queue, err)
		}
		if stream, err = c.ensureStream(ctx, to, jetstream.WorkQueuePolicy); err != nil {
			return err
		}
		c.streams.Store(to, stream)
	}
	ack, err := c.store(ctx, msg)
	if err == nil && ack.Duplicate && !slices.Equal(stream.(*jetstream.StreamConfig).Subjects, []string{to.Queue}) {
		err = c.storeIfFalseDuplicate(ctx, msg, ack)
	} else if err == nil && ack.Duplicate {
		c.log.DebugContext(ctx, "duplicate dropped by NATS, which has just stored a message with this id", "id", msg.Header.Get(jetstream.MsgIDHeader))
	}
	if err != nil {
		c.streams.Delete(to) // the stream may be gone
		return fmt.Errorf("publish to %q: %w", to.Queue, err)
	}
	return nil
}

// storeIfFalseDuplicate handles a message that a stream with several subjects dropped as a duplicate. Unless the earlier message
// with that id is on the same subject, this is a different message, and is stored under a new id.
func (c *client) storeIfFalseDuplicate(ctx context.Context, msg *nats.Msg, dropped *jetstream.PubAck) error {
	first, err := roundTrip(ctx, c, func(ctx context.Context, conn *connection) (*jetstream.RawStreamMsg, error) {
		stream, err := conn.js.Stream(ctx, dropped.Stream)
		if err != nil {
			return nil, err
		}
		return stream.GetMsg(ctx, dropped.Sequence)
	})
	if err == nil && first.Subject == msg.Subject {
		return nil
	}
	return c.storeCopy(ctx, msg.Subject, msg, producerID(msg.Header), nil)
}

func (c *client) store(ctx context.Context, msg *nats.Msg) (*jetstream.PubAck, error) {
	ack, err := roundTrip(ctx, c, func(ctx context.Context, conn *connection) (*jetstream.PubAck, error) {
		return conn.js.PublishMsg(ctx, msg, jetstream.WithRetryAttempts(0))
	})
	if errors.Is(err, nats.ErrMaxPayload) || hasCode(err, jetstream.JSErrCodeStreamMessageExceedsMaximum, codeHeadersTooLarge) {
		return nil, broker.Rejected(fmt.Errorf("%w; send less than %d bytes, or raise the limit at the server", err, msg.Size()))
	}
	return ack, err
}

// storeCopy stores a message again under another subject, with extra headers in place of any dead-letter headers.
// origin identifies the original, so that a copy made twice is stored once.
func (c *client) storeCopy(ctx context.Context, subject string, original *nats.Msg, origin string, extra map[string]string) error {
	plainCopy := func() *nats.Msg {
		msg := &nats.Msg{Subject: subject, Header: nats.Header{}, Data: original.Data}
		for name, values := range original.Header {
			if !isServerDirective(name) && headerName.MatchString(name) && name != broker.HeaderReason && name != broker.HeaderDetails {
				msg.Header[name] = values
			}
		}
		if id := producerID(original.Header); id != "" {
			msg.Header.Set(headerOriginID, id)
		}
		return msg
	}
	full := plainCopy()
	full.Header.Set(jetstream.MsgIDHeader, fmt.Sprintf("%s%x", copyPrefix, sha256.Sum256([]byte(subject+" "+origin))))
	for name, value := range extra {
		full.Header.Set(name, value)
	}
	_, err := c.store(ctx, full)
	if errors.Is(err, broker.ErrRejected) { // the added headers took it over the size limit
		if _, err = c.store(ctx, plainCopy()); err == nil && extra != nil {
			broker.WarnReasonOmitted(ctx, c.log, producerID(original.Header), extra[broker.HeaderReason])
		}
	}
	return err
}

func (c *client) DeadLetters(ctx context.Context, q broker.Queue, visit func(broker.DeadLetter) (bool, error)) error {
	if err := checkNames(q); err != nil {
		return err
	}
	subject := q.DeadLetterName()
	stream, err := c.streamOn(ctx, subject)
	switch {
	case err != nil:
		return err
	case stream == nil && q.Declare: // the consumer has never run
		return nil
	case stream == nil:
		return broker.Misconfiguredf("no stream captures %q; check %sDEAD_LETTER", subject, q.EnvPrefix)
	}
	source, err := c.streamOn(ctx, q.Name)
	if err != nil {
		return err
	}
	// Several consumers of one stream can share a dead-letter subject. A work queue has only one consumer, even if it was renamed.
	shared := source != nil && configOf(source).Retention != jetstream.WorkQueuePolicy

	for next, last := uint64(1), stream.CachedInfo().State.LastSeq; next <= last; {
		stored, err := roundTrip(ctx, c, func(ctx context.Context, _ *connection) (*jetstream.RawStreamMsg, error) {
			return stream.GetMsg(ctx, next, jetstream.WithGetMsgSubject(subject))
		})
		if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && stored.Sequence > last {
			break
		}
		if err != nil {
			return fmt.Errorf("read the stream %s: %w", configOf(stream).Name, err)
		}
		next = stored.Sequence + 1

		dead := broker.DecodeDeadLetter(decode(stored.Header, stored.Data))
		if shared && dead.Reader != "" && dead.Reader != q.Reader() {
			continue
		}
		if dead.DeadAt.IsZero() {
			dead.DeadAt = stored.Time
		}
		redrive, err := visit(dead)
		if err == nil && redrive {
			err = c.redrive(ctx, q, stream, stored)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *client) redrive(ctx context.Context, q broker.Queue, stream jetstream.Stream, stored *jetstream.RawStreamMsg) error {
	config := configOf(stream)
	if config.DenyDelete {
		return broker.Misconfiguredf("the stream %s denies deletes, so a redriven message would stay among the dead letters; "+
			"publish it yourself, and point %sDEAD_LETTER at another stream", config.Name, q.EnvPrefix)
	}
	origin := fmt.Sprintf("%s %d %d", config.Name, stored.Sequence, stored.Time.UnixNano())
	if err := c.storeCopy(ctx, q.Name, &nats.Msg{Header: stored.Header, Data: stored.Data}, origin, nil); err != nil {
		return fmt.Errorf("redrive to %q: %w", q.Name, err)
	}
	_, err := roundTrip(ctx, c, func(ctx context.Context, _ *connection) (any, error) {
		return nil, stream.DeleteMsg(ctx, stored.Sequence)
	})
	if err != nil {
		return fmt.Errorf("the message is back on the queue, but is also still a dead letter: %w", err)
	}
	return nil
}
