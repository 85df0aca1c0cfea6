package sqsbroker

import (
	"encoding/json"
	"maps"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/resgen/resgen/templates/worker/broker"
)

// HeaderSQSID holds SQS's own id for a message whose producer gave none. It is the same on every delivery, and after a dead letter
// is sent back to its queue. It differs if the producer sends twice, so a consumer deduplicates by it only if configured to.
const HeaderSQSID = "Sqs-Message-Id"

// headerPackedAttributes holds a copied message's attributes as JSON, when there would otherwise be more than SQS allows.
const headerPackedAttributes = "Folded-Attributes"

const maxAttributes = 10 // SQS's message quotas

type attributes = map[string]types.MessageAttributeValue

func text(value string) types.MessageAttributeValue {
	return types.MessageAttributeValue{DataType: aws.String("String"), StringValue: &value}
}

// received is a message as SQS delivered it.
type received struct{ types.Message }

func (r received) system(name types.MessageSystemAttributeName) string {
	return r.Attributes[string(name)]
}

func (r received) group() string { return r.system(types.MessageSystemAttributeNameMessageGroupId) }

func (r received) sentAt() time.Time {
	milliseconds, err := strconv.ParseInt(r.system(types.MessageSystemAttributeNameSentTimestamp), 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.UnixMilli(milliseconds)
}

func (r received) attribute(name string) string {
	return aws.ToString(r.MessageAttributes[name].StringValue)
}

// producerAttributes returns the attributes that the producer set, with their types. Dead-letter headers are dropped even on
// the main queue, since they remain on a message that SQS itself moved back from the dead-letter queue.
func (r received) producerAttributes() attributes {
	own := attributes{}
	maps.Copy(own, r.MessageAttributes)
	var folded attributes
	if json.Unmarshal([]byte(r.attribute(headerPackedAttributes)), &folded) == nil {
		delete(own, headerPackedAttributes)
		maps.Copy(own, folded)
	}
	delete(own, broker.HeaderReason)
	delete(own, broker.HeaderDetails)
	return own
}

func (r received) decode() broker.Message {
	m := broker.Message{Headers: map[string]string{}, Body: []byte(aws.ToString(r.Body)), OrderingKey: r.group()}
	for name, value := range r.producerAttributes() {
		m.Headers[name] = aws.ToString(value.StringValue) + string(value.BinaryValue) // one of the two is set
	}
	m.ID, _ = m.Header(broker.HeaderID)
	if m.ID == "" && m.Headers[HeaderSQSID] == "" {
		m.Headers[HeaderSQSID] = aws.ToString(r.MessageId)
	}
	return m
}

// copied returns the attributes for a copy of the message, with extra ones added.
func (r received) copied(extra map[string]string) attributes {
	all := r.producerAttributes()
	if m := r.decode(); m.ID == "" {
		all[HeaderSQSID] = text(m.Headers[HeaderSQSID])
	}
	if len(all)+len(extra) > maxAttributes {
		folded, _ := json.Marshal(all) // strings and bytes always can be
		all = attributes{headerPackedAttributes: text(string(folded))}
	}
	for name, value := range extra {
		all[name] = text(value)
	}
	return all
}
