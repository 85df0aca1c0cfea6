package rabbitmq

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/rabbitmq/rabbitmqlimits"
)

const (
	headerEarlierDeliveries = "Earlier-Deliveries" // earlier deliveries that count towards max-deliveries
	headerOrigin            = "Dead-Letter-Origin" // the queue that a dead letter came from
	headerDeliveryCount     = "x-delivery-count"   // how often a quorum queue has had this copy requeued

	// maxHeaders is in bytes. All headers travel in one frame, and the broker drops a connection that sends one above
	// frame_max, 131,072 by default. The rest is left for properties and for what a dead letter adds.
	maxHeaders = 131_072 - 8192
	// headerFraming is the two lengths and the type that go with a text header (AMQP 0-9-1, section 4.2.5.5).
	headerFraming = 6
)

// isInternalHeader reports whether a header belongs to the broker or this adapter, so that no copy or forward may repeat it.
// CC and BCC would route the copy to more queues.
func isInternalHeader(name string) bool {
	switch name {
	case headerEarlierDeliveries, headerOrigin, headerDeliveryCount, "x-acquired-count", "x-death", "CC", "BCC":
		return true
	}
	return strings.HasPrefix(name, "x-first-death-") || strings.HasPrefix(name, "x-last-death-")
}

// properties maps header names to the AMQP properties that carry them. Other brokers keep these values as ordinary headers.
func properties(p *amqp.Publishing) map[string]*string {
	return map[string]*string{
		"Content-Type": &p.ContentType, "Content-Encoding": &p.ContentEncoding, "Correlation-Id": &p.CorrelationId, "Reply-To": &p.ReplyTo,
	}
}

func encode(m broker.Message) (amqp.Publishing, error) {
	p := amqp.Publishing{MessageId: m.ID, Body: m.Body, Headers: amqp.Table{}, DeliveryMode: amqp.Persistent, Timestamp: time.Now()}
	longest := len(m.ID)
	for name, value := range m.Headers {
		if !isInternalHeader(name) {
			p.Headers[name], longest = value, max(longest, len(name))
		}
	}
	for name, field := range properties(&p) {
		if value, _ := m.Header(name); len(value) <= rabbitmqlimits.MaxShortString {
			*field = value
		}
	}
	switch size := headersSize(p.Headers); {
	case longest > rabbitmqlimits.MaxShortString:
		return p, broker.Rejectedf("the id or a header's name is %d bytes long; RabbitMQ allows %d", longest, rabbitmqlimits.MaxShortString)
	case size > maxHeaders:
		return p, broker.Rejectedf("the headers take %d bytes; keep them to %d, and put the rest in the body", size, maxHeaders)
	}
	return p, nil
}

// headersSize is in bytes. It is exact for text values, and an estimate for the others.
func headersSize(headers amqp.Table) (size int) {
	for name, value := range headers {
		size += len(name) + len(text(value)) + headerFraming
	}
	return size
}

// copyOf copies a delivery for republishing, with the producer's typed headers and its properties. It drops the user id,
// which the broker would refuse from another user, and the expiry, which would delete a dead letter.
func copyOf(d *amqp.Delivery) amqp.Publishing {
	headers := amqp.Table{}
	maps.Copy(headers, d.Headers)
	maps.DeleteFunc(headers, func(name string, _ any) bool { return isInternalHeader(name) })
	return amqp.Publishing{
		Headers: headers, Body: d.Body, MessageId: d.MessageId, DeliveryMode: amqp.Persistent, Timestamp: d.Timestamp,
		ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo,
		Priority: d.Priority, Type: d.Type, AppId: d.AppId,
	}
}

func decode(d *amqp.Delivery) broker.Message {
	p := copyOf(d)
	m := broker.Message{ID: p.MessageId, Body: slices.Clone(p.Body), Headers: make(map[string]string, len(p.Headers))}
	for name, value := range p.Headers {
		m.Headers[name] = text(value)
	}
	for name, field := range properties(&p) {
		if _, found := m.Header(name); !found && *field != "" {
			m.Headers[name] = *field
		}
	}
	return m
}

func text(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case []byte:
		return string(value)
	case time.Time:
		return value.UTC().Format(time.RFC3339)
	case amqp.Table, []any, amqp.Decimal:
		if encoded, err := json.Marshal(value); err == nil {
			return string(encoded)
		}
	}
	return fmt.Sprint(value)
}

// counter reads a header as a count, whichever of AMQP's integer types holds it. Anything else is zero.
func counter(d *amqp.Delivery, name string) int {
	n, err := strconv.ParseUint(text(d.Headers[name]), 10, 30)
	if err != nil {
		return 0
	}
	return int(n)
}

// deliveries returns the message's delivery count, including this delivery.
func deliveries(d *amqp.Delivery) int {
	returns := counter(d, headerDeliveryCount)
	if _, counted := d.Headers[headerDeliveryCount]; !counted && d.Redelivered { // a classic queue has no count, only this flag
		returns = 1
	}
	return counter(d, headerEarlierDeliveries) + returns + 1
}
