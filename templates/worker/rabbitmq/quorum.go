package rabbitmq

import (
	"crypto/rand"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The probe removes a binding between these that doesn't exist. That changes nothing, and takes a majority of the cluster.
const probeQueue, probeExchange = "quorum-probe", "amq.direct"

// requestProbe has the connection's node probed, since a request has gone unanswered.
func (conn *connection) requestProbe() {
	select {
	case conn.probeRequests <- struct{}{}:
	default:
	}
}

// watchQuorum leaves a node that is cut off from its cluster. Such a node keeps up its heartbeats, but confirms and
// delivers nothing. A consumer can't tell that from an empty queue, so its node is probed periodically too.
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
			if c.blocked() == nil { // under an alarm every node stops reading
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
