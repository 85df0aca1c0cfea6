//resgen:optional

package servicebus

import "github.com/resgen/resgen/templates/worker/broker"

// OrderingKeyWarning returns a warning if key is set on a publisher that isn't ordered. The publisher logs it once. The key
// works only if the queue has sessions, which a sender can't detect.
func (*client) OrderingKeyWarning(_ broker.Destination, key string) string {
	if key == "" {
		return ""
	}
	return "a message's OrderingKey has no effect unless the queue or subscription has sessions; " +
		"set ordered: true on the publisher and its consumer, or leave the key out"
}
