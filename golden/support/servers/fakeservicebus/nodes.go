package fakeservicebus

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/Azure/go-amqp"
)

const maxPeek = 250

// answer serves a request to the AMQP node that takes tokens ($cbs), or to a queue's or subscription's $management node.
func (l *link) answer(request *amqp.Message) {
	status, value := l.operate(request)
	response := mustEncode(&amqp.Message{
		Properties:            &amqp.MessageProperties{CorrelationID: request.Properties.MessageID},
		ApplicationProperties: map[string]any{"status-code": int32(status), "status-description": http.StatusText(status)},
		Value:                 value,
	})
	for _, other := range l.links {
		if other.sends && other.replyTo == *request.Properties.ReplyTo {
			other.answers = append(other.answers, response)
			other.flushAnswers()
		}
	}
}

func (l *link) operate(request *amqp.Message) (status int, value any) {
	arguments, _ := request.Value.(map[string]any)
	tokens, _ := arguments["lock-tokens"].([]amqp.UUID)
	// Azure doesn't document what a server-timeout of zero does, so the fake assumes that the request times out.
	if fmt.Sprint(request.ApplicationProperties["server-timeout"]) == "0" {
		return http.StatusRequestTimeout, nil
	}
	switch request.ApplicationProperties["operation"] {
	case "put-token":
		if token, _ := request.Value.(string); !slices.Contains(l.server.tokens, token) {
			l.server.tokens = append(l.server.tokens, token)
		}
		return http.StatusAccepted, nil

	case "com.microsoft:peek-message":
		from, _ := arguments["from-sequence-number"].(int64)
		count, _ := arguments["message-count"].(int32)
		var messages []any
		for _, m := range l.managed.peek(from, min(int(count), maxPeek)) {
			messages = append(messages, map[string]any{"message": m.encode(time.Time{})})
		}
		if messages == nil {
			return http.StatusNoContent, nil
		}
		return http.StatusOK, map[string]any{"messages": messages}

	case "com.microsoft:renew-lock":
		until, held := l.managed.renew(tokens[0])
		if !held {
			return http.StatusGone, nil
		}
		return http.StatusOK, map[string]any{"expirations": []time.Time{until}}

	case "com.microsoft:renew-session-lock":
		id, _ := arguments["session-id"].(string)
		until, held := l.managed.renewSession(id, l.connection)
		if !held {
			return http.StatusGone, nil
		}
		return http.StatusOK, map[string]any{"expiration": until}

	case "com.microsoft:update-disposition":
		how, _ := arguments["disposition-status"].(string)
		properties, _ := arguments["properties-to-modify"].(map[string]any)
		if reason, given := arguments["deadletter-reason"]; given {
			if properties == nil {
				properties = map[string]any{}
			}
			properties["DeadLetterReason"], properties["DeadLetterErrorDescription"] = reason, arguments["deadletter-description"]
		}
		if !l.managed.hasRoom(tokens[0], properties) {
			return http.StatusBadRequest, nil
		}
		if !l.managed.settle(tokens[0], outcome(how), properties) {
			return http.StatusGone, nil
		}
		return http.StatusOK, nil

	default:
		return http.StatusNotImplemented, nil
	}
}
