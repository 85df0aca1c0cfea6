//resgen:optional

package sqsbroker

import (
	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/sqsbroker/sqslimits"
)

// OrderingKeyWarning returns a warning if key is set for a queue that isn't FIFO. The publisher logs it once.
func (*client) OrderingKeyWarning(to broker.Destination, key string) string {
	if key == "" || sqslimits.FIFO(to.Queue) {
		return ""
	}
	return "a message's OrderingKey has no effect on a standard queue; " +
		"use a FIFO queue and set ordered: true on the publisher and its consumer, or leave the key out"
}
