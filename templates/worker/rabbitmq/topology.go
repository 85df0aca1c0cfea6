package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/rabbitmq/rabbitmqlimits"
)

// noDeliveryLimit switches off the broker's own delivery limit, which is 20 from RabbitMQ 4.0; 3.13 refuses the
// documented -1. The consumer applies delivery-limit itself, so that changing it needs no new queue.
const noDeliveryLimit = int32(math.MaxInt32)

var (
	errQueueMissing    = errors.New("no such queue")
	errArgumentsDiffer = errors.New("the queue exists with other arguments")
)

// quorumArguments are those of a quorum queue. If deadLetterTo is set, the broker dead-letters to that queue.
func quorumArguments(deadLetterTo string) amqp.Table {
	arguments := amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum, "x-delivery-limit": noDeliveryLimit}
	if deadLetterTo != "" {
		arguments["x-dead-letter-exchange"], arguments["x-dead-letter-routing-key"] = "", deadLetterTo
		// By default the broker deletes a dead-lettered message before the next queue confirms it.
		// The at-least-once strategy prevents that, and requires the overflow mode reject-publish.
		arguments["x-dead-letter-strategy"], arguments[amqp.QueueOverflowArg] = "at-least-once", amqp.QueueOverflowRejectPublish
	}
	return arguments
}

// waitQueue names the queue in which a message waits out its delay. Only the message at a queue's head expires, so there is
// a queue for each power of two, and the delays in one queue differ by at most a factor of two.
func waitQueue(queue string, delay time.Duration) string {
	return fmt.Sprintf("%s.wait.%dms", queue, uint64(1)<<bits.Len64(uint64(milliseconds(delay)-1)))
}

// milliseconds rounds up, so that no message comes early.
func milliseconds(delay time.Duration) int64 { return max(delay-1, 0).Milliseconds() + 1 }

func checkName(name string) error {
	return broker.BadName("queue name", name, rabbitmqlimits.CheckName(name))
}

// destination is one of the other queues of a consumer, such as its dead-letter queue.
func destination(q broker.Queue, name string) broker.Destination {
	return broker.Destination{Queue: name, Declare: q.Declare, EnvPrefix: q.EnvPrefix}
}

func (c *client) declareWith(ctx context.Context, name string, arguments amqp.Table) error {
	return c.onChannel(ctx, func(channel *amqp.Channel) error {
		_, err := channel.QueueDeclare(name, true, false, false, false, arguments)
		return err
	})
}

// declare creates a queue unless it exists. It returns errArgumentsDiffer if the queue exists with other arguments.
func (c *client) declare(ctx context.Context, name, deadLetterTo, prefix string) error {
	err := c.declareWith(ctx, name, quorumArguments(deadLetterTo))
	reason, failed := refusal(err, amqp.PreconditionFailed)
	switch {
	case err == nil, errors.Is(err, broker.ErrMisconfigured):
		return err
	case denied(err):
		return broker.Misconfiguredf("declare the queue %q: %w; grant the permission, or create the queue and set %sDECLARE to false", name, err, prefix)
	case failed && (strings.Contains(reason, "arg 'durable'") || strings.Contains(reason, "arg 'auto_delete'")):
		return broker.Misconfiguredf("the queue %q exists, but is transient or auto-delete and so would lose messages; "+
			"delete it, or set %sDECLARE to false to accept that", name, prefix)
	case failed && strings.Contains(reason, "inequivalent arg"):
		return fmt.Errorf("%w: %w", errArgumentsDiffer, err)
	}
	return fmt.Errorf("declare the queue %q: %w", name, err)
}

// find returns errQueueMissing only if the queue doesn't exist. It reads the reason, since the broker also answers NOT_FOUND
// for a queue whose node is down.
func (c *client) find(ctx context.Context, name string) error {
	err := c.onChannel(ctx, func(channel *amqp.Channel) error {
		_, err := channel.QueueDeclarePassive(name, true, false, false, false, nil)
		return err
	})
	if reason, missing := refusal(err, amqp.NotFound); missing && strings.Contains(reason, "no queue") {
		return errQueueMissing
	}
	return explainDenial("look for the queue", name, err)
}

// denied reports a missing permission. A failed login has the same reply code, and the dialer handles that.
func denied(err error) bool {
	reason, refused := refusal(err, amqp.AccessRefused)
	return refused && strings.Contains(reason, "access to")
}

func explainDenial(action, queue string, err error) error {
	if err == nil || errors.Is(err, broker.ErrMisconfigured) {
		return err
	}
	if denied(err) {
		return broker.Misconfiguredf("%s %q: %w; grant the broker's user that permission", action, queue, err)
	}
	return fmt.Errorf("%s %q: %w", action, queue, err)
}

func missingQueue(name, prefix string) error {
	return broker.Misconfiguredf("the queue %q does not exist; create it, correct the name, or set %sDECLARE to true", name, prefix)
}

// ensure declares or finds one of a consumer's queues.
func (c *client) ensure(ctx context.Context, q broker.Queue, name, deadLetterTo string) (err error) {
	if q.Declare {
		err = c.declare(ctx, name, deadLetterTo, q.EnvPrefix)
	} else {
		err = c.find(ctx, name)
	}
	switch {
	case errors.Is(err, errQueueMissing):
		return missingQueue(name, q.EnvPrefix)
	case (errors.Is(err, errArgumentsDiffer) || err == nil && !q.Declare) && name == q.Name && c.find(ctx, rabbitmqlimits.PartitionQueue(name, 0)) == nil:
		return broker.Misconfiguredf("the queue %q has the partitions of an ordered consumer, whose messages this one would miss; "+
			"set ordered: true, or let the queues named %[1]s.partition.N empty and delete them", name)
	case errors.Is(err, errArgumentsDiffer):
		c.log.Warn("the queue exists with other arguments, and is used unchanged. If it has a delivery limit, as quorum queues do by default, give it a dead-letter "+
			"exchange, or the broker drops a message after that many crashes", "queue", name, "difference", err)
		return nil
	}
	return err
}
