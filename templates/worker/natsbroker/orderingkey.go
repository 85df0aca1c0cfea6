//resgen:optional

package natsbroker

import "github.com/resgen/resgen/templates/worker/broker"

// OrderingKeyWarning returns a warning if key is set, since only an ordered publisher sends it. The publisher logs it once.
func (*client) OrderingKeyWarning(_ broker.Destination, key string) string {
	if key == "" {
		return ""
	}
	return "a message's OrderingKey has no effect, since NATS carries it only for an ordered publisher; " +
		"set ordered: true on the publisher and its consumer, or leave the key out"
}
