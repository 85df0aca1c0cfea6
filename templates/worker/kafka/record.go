package kafka

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/resgen/resgen/templates/worker/broker"
)

// These headers are internal to the adapter. Handlers don't see them, and copyTo drops them.
const (
	headerOrigin      = "Dead-Letter-Origin"   // TOPIC/PARTITION/OFFSET, where a dead letter came from
	headerRedriven    = "Dead-Letter-Redriven" // marks the dead letter at this offset, in the same partition, as redriven
	headerRedrivenFor = "Redriven-For"         // the one group that should handle a redriven message
)

func isInternalHeader(name string) bool {
	return name == headerOrigin || name == headerRedriven || name == headerRedrivenFor
}

func header(r *kgo.Record, name string) (value string, found bool) {
	if i := slices.IndexFunc(r.Headers, func(h kgo.RecordHeader) bool { return h.Key == name }); i >= 0 {
		return string(r.Headers[i].Value), true
	}
	return "", false
}

func addHeader(r *kgo.Record, name, value string) {
	r.Headers = append(r.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
}

func encode(topic string, m broker.Message) *kgo.Record {
	// The body is copied, since franz-go may still use it after Publish has returned.
	// The copy is never nil, since a compacted topic treats a nil value as a tombstone.
	r := &kgo.Record{Topic: topic, Value: append([]byte{}, m.Body...)}
	if m.OrderingKey != "" {
		r.Key = []byte(m.OrderingKey)
	}
	if m.ID != "" {
		addHeader(r, broker.HeaderID, m.ID)
	}
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		if !isInternalHeader(name) && !strings.EqualFold(name, broker.HeaderID) {
			addHeader(r, name, m.Headers[name])
		}
	}
	return r
}

func (c *client) decode(r *kgo.Record) broker.Message {
	m := broker.Message{Body: slices.Clone(r.Value), OrderingKey: string(r.Key), Headers: make(map[string]string, len(r.Headers))}
	for _, h := range slices.Backward(r.Headers) { // backward, so that a repeated header keeps its first value
		if !isInternalHeader(h.Key) {
			m.Headers[h.Key] = c.cluster.HeaderText(h.Value)
		}
	}
	m.ID, _ = m.Header(broker.HeaderID)
	delete(m.Headers, broker.HeaderID)
	return m
}

// copyTo returns a copy of r for another topic, with the producer's key, value and headers byte for byte.
// The copy gets a new timestamp, since retention is counted from the timestamp.
func copyTo(topic string, r *kgo.Record) *kgo.Record {
	headers := slices.DeleteFunc(slices.Clone(r.Headers), func(h kgo.RecordHeader) bool {
		return isInternalHeader(h.Key) || h.Key == broker.HeaderReason || h.Key == broker.HeaderDetails
	})
	return &kgo.Record{Topic: topic, Key: r.Key, Value: r.Value, Headers: headers}
}
