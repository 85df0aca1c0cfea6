package rabbitmq

import (
	"crypto/rand"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A probe unbinds this queue from this exchange. The binding doesn't exist, so nothing changes, but the request succeeds
// only if the node reaches a majority of the cluster.
const probeQueue, probeExchange = "quorum-probe", "amq.direct"

// requestProbe asks watchQuorum to probe the connection's node. It is called when a request has gone unanswered.
func (conn *connection) requestProbe() {
	select {
	case conn.probeRequests <- struct{}{}:
	default:
	}
}

// watchQuorum disconnects from a node that is cut off from its cluster. Such a node still sends heartbeats, but confirms and
// delivers nothing. A consumer can't tell that from an empty queue, so a consuming connection is also probed periodically.
func (c *connector) watchQuorum(conn *connection, leave func()) {
	probeTimeout := timeoutsPerHeartbeat * c.dialer.settings.Timeout
	var ticks <-chan time.Time
	if c.consumes {
		ticks = time.Tick(probeTimeout)
	}
	for closed := conn.NotifyClose(make(chan *amqp.Error, 1)); ; {
		select {
		case <-closed:
			return
		case <-ticks:
		case <-conn.probeRequests:
		}
		overdue := time.AfterFunc(probeTimeout, func() {
			if c.blocked() == nil { // during a memory or disk alarm every node stops reading, so moving wouldn't help
				c.log.Warn("the node doesn't reach a majority of its cluster; moving to the next", "connection", c.name)
				leave()
				_ = conn.socket.Close()
			}
		})
		err := conn.onChannel(func(channel *amqp.Channel) error {
			return channel.QueueUnbind(probeQueue, rand.Text(), probeExchange, nil)
		})
		if overdue.Stop(); denied(err) {
			c.log.Warn("the user may not probe the cluster, so this process would stay on a node that is cut off from it; "+
				"let the user read the exchange "+probeExchange+" and write the queue "+probeQueue, "connection", c.name)
			return
		}
	}
}
