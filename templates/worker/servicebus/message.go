package servicebus

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/servicebus/servicebuslimits"
)

// The headers that stand for a message's system properties, on which subscriptions filter.
const (
	HeaderContentType   = "Content-Type"
	HeaderCorrelationID = "Correlation-Id"
	HeaderSubject       = "Subject"
)

const (
	// A queue with duplicate detection silently drops an id that it has seen lately. So a dead letter that is sent back to its
	// queue gets a new id, and carries the producer's id in a property.
	copyPrefix       = "copy~"
	propertyOriginID = "Redriven-Message-Id"
	// propertyReleases counts the deliveries that were released, and so don't count towards max-deliveries.
	propertyReleases = "Returned-Deliveries"

	annotationPartitionKey = "x-opt-partition-key"
)

// From Service Bus's quotas, in bytes.
const (
	maxPropertySize   = 32 << 10
	maxPropertiesSize = 64 << 10 // of a message's application and system properties together
	// systemPropertiesRoom is left for Service Bus's own properties, whose size it doesn't document.
	systemPropertiesRoom = 512
)

// internalProperties are the properties that this adapter or Service Bus adds.
var internalProperties = []string{
	propertyOriginID, propertyReleases, broker.HeaderReason, broker.HeaderDetails, "DeadLetterReason", "DeadLetterErrorDescription",
}

func decode(m *azservicebus.ReceivedMessage) broker.Message {
	decoded := broker.Message{ID: producerID(m), Headers: map[string]string{}, Body: bodyOf(m.RawAMQPMessage.Body), OrderingKey: valueOf(m.SessionID)}
	for name, value := range map[string]*string{HeaderContentType: m.ContentType, HeaderCorrelationID: m.CorrelationID, HeaderSubject: m.Subject} {
		if value != nil {
			decoded.Headers[name] = *value
		}
	}
	for name, value := range m.ApplicationProperties {
		if !slices.Contains(internalProperties, name) {
			decoded.Headers[name] = asText(value)
		}
	}
	return decoded
}

// producerID reads the raw id, since the SDK leaves MessageID empty for one that is a UUID, a number or bytes.
func producerID(m *azservicebus.ReceivedMessage) string {
	if origin, copied := m.ApplicationProperties[propertyOriginID]; copied && strings.HasPrefix(m.MessageID, copyPrefix) {
		return asText(origin)
	}
	if m.RawAMQPMessage.Properties == nil {
		return ""
	}
	if id, binary := m.RawAMQPMessage.Properties.MessageID.([]byte); binary {
		return fmt.Sprintf("%x", id)
	}
	return asText(m.RawAMQPMessage.Properties.MessageID)
}

// bodyOf reads any kind of AMQP body: data, value or sequence. The SDK leaves Body empty unless there is exactly one data
// section, and a JMS producer sends text as a value.
func bodyOf(body azservicebus.AMQPAnnotatedMessageBody) []byte {
	var structured any = body.Sequence
	switch value := body.Value.(type) {
	case string:
		return []byte(value)
	case []byte:
		return value
	case nil:
		if body.Sequence == nil {
			return bytes.Join(body.Data, nil)
		}
	default:
		structured = value
	}
	encoded, err := json.Marshal(structured)
	if err != nil {
		return fmt.Append(nil, structured)
	}
	return encoded
}

func asText(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case []byte:
		return string(value)
	case time.Time:
		return value.UTC().Format(time.RFC3339Nano)
	default:
		return fmt.Sprint(value)
	}
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

func sequenceOf(m *azservicebus.ReceivedMessage) int64 { return valueOf(m.SequenceNumber) }

func encode(m broker.Message) (*azservicebus.AMQPAnnotatedMessage, error) {
	for what, id := range map[string]string{"ID": m.ID, "OrderingKey": m.OrderingKey} {
		// Service Bus counts UTF-16 code units.
		if !utf8.ValidString(id) || len(utf16.Encode([]rune(id))) > servicebuslimits.MaxID {
			return nil, broker.Rejectedf("Service Bus can't carry the message's %s; use at most %d characters of UTF-8 text", what, servicebuslimits.MaxID)
		}
	}
	system := &azservicebus.AMQPAnnotatedMessageProperties{}
	if m.ID != "" {
		system.MessageID = m.ID
	}
	if m.OrderingKey != "" {
		system.GroupID = &m.OrderingKey // AMQP's group id is Service Bus's session id
	}
	properties, size := map[string]any{}, len(m.ID)+len(m.OrderingKey)
	for name, value := range m.Headers {
		size += len(name) + len(value)
		switch {
		case max(len(name), len(value)) > maxPropertySize:
			return nil, broker.Rejectedf("Service Bus can't carry the header %.64q, which is over %d bytes; move it into the body", name, maxPropertySize)
		case name == "" || !utf8.ValidString(name) || !utf8.ValidString(value):
			return nil, broker.Rejectedf("Service Bus can't carry the header %q; give it a name, and use UTF-8 text", name)
		case name == HeaderContentType:
			system.ContentType = &value
		case name == HeaderCorrelationID:
			system.CorrelationID = value
		case name == HeaderSubject:
			system.Subject = &value
		case !slices.Contains(internalProperties, name):
			properties[name] = value
		}
	}
	if size > maxPropertiesSize {
		return nil, broker.Rejectedf("the headers take %d bytes, and Service Bus allows %d; move some into the body", size, maxPropertiesSize)
	}
	return &azservicebus.AMQPAnnotatedMessage{
		Properties: system, ApplicationProperties: properties, Body: azservicebus.AMQPAnnotatedMessageBody{Data: [][]byte{m.Body}},
	}, nil
}

// propertyRoom returns how many more bytes of properties a received message can take. It may be negative.
func propertyRoom(m *azservicebus.ReceivedMessage) int {
	used := len(m.MessageID + valueOf(m.SessionID) + valueOf(m.ContentType) + valueOf(m.CorrelationID) + valueOf(m.Subject))
	for name, value := range m.ApplicationProperties {
		used += len(name) + len(asText(value))
	}
	return maxPropertiesSize - systemPropertiesRoom - used
}

// copyOf returns a dead letter as its producer sent it, with no expiry, for sending again. Two copies of
// one dead letter get the same id.
func copyOf(m *azservicebus.ReceivedMessage) *azservicebus.AMQPAnnotatedMessage {
	raw := m.RawAMQPMessage
	system := valueOf(raw.Properties)
	system.AbsoluteExpiryTime = nil
	system.MessageID = fmt.Sprintf("%s%x", copyPrefix, sha256.Sum256(fmt.Append(nil, sequenceOf(m), valueOf(m.EnqueuedTime).UnixNano())))

	properties := map[string]any{}
	maps.Copy(properties, raw.ApplicationProperties)
	maps.DeleteFunc(properties, func(name string, _ any) bool { return slices.Contains(internalProperties, name) })
	properties[propertyOriginID] = producerID(m)

	copied := &azservicebus.AMQPAnnotatedMessage{Properties: &system, ApplicationProperties: properties, Body: raw.Body}
	if m.PartitionKey != nil {
		copied.MessageAnnotations = map[any]any{annotationPartitionKey: *m.PartitionKey}
	}
	return copied
}
