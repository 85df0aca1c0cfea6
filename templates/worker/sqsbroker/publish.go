package sqsbroker

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/sqsbroker/sqslimits"
)

// From the SQS API reference: SendMessage and MessageAttributeValue.
const (
	maxMessageSize   = 1 << 20 // body and attributes; a queue can set less
	maxAttributeName = 256
)

var (
	attributeName  = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)
	reservedPrefix = regexp.MustCompile(`(?i)^(aws|amazon)\.`)
	validFIFOID    = regexp.MustCompile(`^[!-~]{1,128}$`) // a group's or a deduplication id
)

func (c *client) Publish(ctx context.Context, to broker.Destination, m broker.Message) error {
	if err := checkName(to.Queue); err != nil {
		return err
	}
	input, err := encode(m)
	if err != nil {
		return err
	}
	if sqslimits.FIFO(to.Queue) {
		// A message with no ordering key gets a message group of its own, so that it waits for no other message.
		id := cmp.Or(m.ID, rand.Text())
		input.MessageGroupId, input.MessageDeduplicationId = fifoID(cmp.Or(m.OrderingKey, id)), fifoID(id)
	}
	return c.send(ctx, to.Queue, input)
}

// fifoID replaces an id that a FIFO queue would refuse with its hash. Equal ids stay equal, which is all that SQS needs.
func fifoID(id string) *string {
	if !validFIFOID.MatchString(id) {
		id = fmt.Sprintf("%x", sha256.Sum256([]byte(id)))
	}
	return &id
}

// encode builds the request, and rejects a message that SQS can't carry. Invalid UTF-8 matters most: the SDK would replace
// it, and SQS would accept the altered body.
func encode(m broker.Message) (*sqs.SendMessageInput, error) {
	body := string(m.Body)
	if body == "" {
		return nil, broker.Rejectedf("SQS can't carry an empty body; send at least one character, such as {}")
	}
	if !isValidText(body) {
		return nil, broker.Rejectedf("SQS carries only UTF-8 text, with no control character but tab and line breaks; encode the body, for example as base64")
	}
	headers := map[string]string{}
	maps.Copy(headers, m.Headers)
	if m.ID != "" {
		// Drop id headers that were copied from a received message, since they would contradict the new id.
		maps.DeleteFunc(headers, func(name, _ string) bool { return strings.EqualFold(name, broker.HeaderID) || name == HeaderSQSID })
		headers[broker.HeaderID] = m.ID
	}
	for _, traced := range []string{"tracestate", "traceparent"} { // drop the trace rather than reject the message
		if len(headers) > maxAttributes {
			delete(headers, traced)
		}
	}
	if len(headers) > maxAttributes {
		return nil, broker.Rejectedf("SQS carries %d attributes, the id among them, and this message needs %d; move some headers into the body",
			maxAttributes, len(headers))
	}
	input := &sqs.SendMessageInput{MessageBody: &body, MessageAttributes: attributes{}}
	for name, value := range headers {
		if !attributeName.MatchString(name) || reservedPrefix.MatchString(name) || len(name) > maxAttributeName {
			return nil, broker.Rejectedf("SQS can't carry a header named %q; use up to %d letters, digits, - and _, with single dots between, "+
				"and don't start with AWS. or Amazon.", name, maxAttributeName)
		}
		if value == "" || !isValidText(value) {
			return nil, broker.Rejectedf("SQS can't carry the header %q, which is empty or not text; leave it out, or encode it", name)
		}
		input.MessageAttributes[name] = text(value)
	}
	return input, nil
}

// isValidText reports whether text holds only XML 1.0's characters (section 2.2), which are those that SQS allows.
func isValidText(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool {
		return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == '\uFFFE' || r == '\uFFFF'
	})
}

func (c *client) send(ctx context.Context, queue string, input *sqs.SendMessageInput) error {
	size := len(aws.ToString(input.MessageBody))
	for name, value := range input.MessageAttributes {
		size += len(name) + len(aws.ToString(value.DataType)) + len(aws.ToString(value.StringValue)) + len(value.BinaryValue)
	}
	if size > maxMessageSize {
		return broker.Rejectedf("the message has %d bytes with its headers, and SQS carries %d; store the payload elsewhere and send its address", size, maxMessageSize)
	}
	input.QueueUrl = c.queueURL(queue)
	_, err := roundTrip(ctx, c, call{"SendMessage", queue}, c.api.SendMessage, input)
	if hasCode(err, badValue, badContents) {
		return broker.Rejected(err)
	}
	return err
}

// messageCopy is a message that has been received, to be sent again.
type messageCopy struct {
	received
	to    string
	extra map[string]string // headers
	// group is needed on a FIFO queue. plainGroup takes its place if the copy has to go without its extra headers.
	group, plainGroup string
	delay             int32 // seconds
}

func (c *client) sendCopy(ctx context.Context, m messageCopy) error {
	send := func(attrs attributes, group string) error {
		input := &sqs.SendMessageInput{MessageBody: m.Body, MessageAttributes: attrs, DelaySeconds: m.delay}
		if sqslimits.FIFO(m.to) {
			// Under the producer's id the queue would drop the copy as a duplicate, and report success.
			input.MessageDeduplicationId, group = m.MessageId, cmp.Or(group, aws.ToString(m.MessageId))
		}
		if group != "" {
			input.MessageGroupId = &group
		}
		return c.send(ctx, m.to, input)
	}
	err := send(m.copied(m.extra), m.group)
	if errors.Is(err, broker.ErrRejected) { // the added headers took it over the size limit
		if err = send(m.producerAttributes(), cmp.Or(m.plainGroup, m.group)); err == nil && m.extra != nil {
			broker.WarnReasonOmitted(ctx, c.log, cmp.Or(m.decode().ID, aws.ToString(m.MessageId)), m.extra[broker.HeaderReason])
		}
	}
	return err
}
