package servicebus

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/go-amqp"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/broker/azureidentity"
)

const conditionBusy amqp.ErrCond = "com.microsoft:server-busy"

func hasCode(err error, codes ...azservicebus.Code) bool {
	answer, ok := errors.AsType[*azservicebus.Error](err)
	return ok && slices.Contains(codes, answer.Code)
}

func hasCondition(err error, condition amqp.ErrCond) bool {
	answer, ok := errors.AsType[*amqp.Error](err)
	return ok && answer.Condition == condition
}

// hasStatus looks at the answer to a management request, such as a renewal.
func hasStatus(err error, statuses ...int) bool {
	var answer interface{ RPCCode() int }
	return errors.As(err, &answer) && slices.Contains(statuses, answer.RPCCode())
}

// leavesLinkOpen reports whether an error affects only one request. After any other, the SDK may be left with a closed
// link, and would fail every later request in the same way.
func leavesLinkOpen(err error) bool {
	if _, detached := errors.AsType[*amqp.LinkError](err); detached {
		return false
	}
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) ||
		hasCode(err, azservicebus.CodeLockLost, azservicebus.CodeTimeout) || hasCondition(err, conditionBusy) ||
		hasStatus(err, http.StatusRequestTimeout, http.StatusInternalServerError, http.StatusServiceUnavailable)
}

// explain redacts an SDK error, classifies it, and adds advice on the fix where the cause is known.
func (c *client) explain(use purpose, cause error) error {
	err := c.redact.Error(cause)
	var remedy string
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](cause)
	switch {
	case hasCode(cause, azservicebus.CodeLockLost):
		return broker.Lost(err)
	case errors.Is(cause, azservicebus.ErrMessageTooLarge):
		return broker.Rejectedf("%w; store the payload elsewhere and send its address", err)
	case hasCode(cause, azservicebus.CodeNotFound), hasCondition(cause, amqp.ErrCondNotFound):
		remedy = fmt.Sprintf("create %q in the namespace, or check its name and %sURL", use.entity, c.settings.EnvPrefix)
	case hasCode(cause, azservicebus.CodeUnauthorizedAccess):
		remedy = fmt.Sprintf("give the identity the role %s on %q; a new role can take minutes to apply", use.role, use.entity)
	case hasCondition(cause, amqp.ErrCondNotAllowed) && use.sessions:
		remedy = fmt.Sprintf("an ordered consumer needs %q to be created with requiresSession, and if it is a topic, %sGROUP must name a subscription", use.entity, use.prefix)
	case hasCondition(cause, amqp.ErrCondNotAllowed) && use.role == receiverRole:
		remedy = fmt.Sprintf("%q must have sessions and auto-forwarding off, and if it is a topic, %sGROUP must name a subscription; "+
			"to read sessions, give the consumer ordered: true", use.entity, use.prefix)
	case hasCondition(cause, amqp.ErrCondNotAllowed) && strings.Contains(cause.Error(), "SessionId"):
		return broker.Rejectedf("%w; %q has sessions, so set the message's OrderingKey, or give the publisher ordered: true", err, use.entity)
	case azureidentity.Refused(cause):
		remedy = azureidentity.RemedyFor(c.settings.EnvPrefix)
	case untrusted:
		remedy = fmt.Sprintf(broker.UntrustedRemedy, c.settings.EnvPrefix)
	default:
		return err
	}
	_, succeeded := c.succeeded.Load(use)
	return broker.Refusal(err, remedy, succeeded)
}
