package fakesqs

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// queue's methods, other than wake, are called with the server's lock held.
type queue struct {
	changed *sync.Cond          // on the server's lock
	all     map[string]*message // by id
	minWait time.Duration       // see Server.MissMessages
}

type message struct {
	id, body        string
	attributes      json.RawMessage
	sent, visibleAt time.Time
	receives        int
}

func (m *message) receipt() string { return m.id + " " + strconv.Itoa(m.receives) }
func (m *message) isVisible() bool { return !m.visibleAt.After(time.Now()) }

func (q *queue) send(input request) (id string) {
	m := &message{id: rand.Text(), body: input.MessageBody, attributes: input.MessageAttributes, sent: time.Now()}
	q.all[m.id] = m
	q.hide(m, seconds(input.DelaySeconds))
	return m.id
}

func (q *queue) hide(m *message, period time.Duration) {
	m.visibleAt = time.Now().Add(period)
	time.AfterFunc(period, q.wake)
}

// wake makes each long poll check again.
func (q *queue) wake() {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	q.changed.Broadcast()
}

// visible lists the messages that can be received, in the order that they became visible.
func (q *queue) visible() (messages []*message) {
	for _, m := range q.all {
		if m.isVisible() {
			messages = append(messages, m)
		}
	}
	slices.SortFunc(messages, func(a, b *message) int { return a.visibleAt.Compare(b.visibleAt) })
	return messages
}

// receive is a long poll: it waits until a message is visible or wait ends, and releases the server's lock meanwhile.
func (q *queue) receive(wait context.Context, limit int, hide time.Duration) (batch []map[string]any) {
	defer context.AfterFunc(wait, q.wake)()
	for len(q.visible()) == 0 && wait.Err() == nil {
		q.changed.Wait()
	}
	visible := q.visible()
	for _, m := range visible[:min(limit, len(visible))] {
		m.receives++
		q.hide(m, hide)
		batch = append(batch, map[string]any{
			"MessageId": m.id, "ReceiptHandle": m.receipt(), "Body": m.body, "MessageAttributes": m.attributes,
			"Attributes": map[string]string{
				"ApproximateReceiveCount": strconv.Itoa(m.receives), "SentTimestamp": strconv.FormatInt(m.sent.UnixMilli(), 10),
			},
		})
	}
	return batch
}

// latest returns the message that a receipt handle is for, or nil unless the handle is from its latest receive.
func (q *queue) latest(receipt string) *message {
	id, _, _ := strings.Cut(receipt, " ")
	if m := q.all[id]; m != nil && m.receipt() == receipt {
		return m
	}
	return nil
}

func (q *queue) changeVisibility(input request) (inFlight bool) {
	m := q.latest(input.ReceiptHandle)
	if inFlight = m != nil && !m.isVisible(); inFlight {
		q.hide(m, seconds(input.VisibilityTimeout))
	}
	return inFlight
}
