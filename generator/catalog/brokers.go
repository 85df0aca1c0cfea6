package catalog

import (
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// Brokers are the connections to message brokers. A new kind is one entry here.
var Brokers = &Section{
	Key: budget.Brokers, Noun: "broker", Summary: "a connection to a message broker",
	KindKey: setting.KeyKind, KindHelp: "which broker it is",
	Kinds: []*Kind{natsBroker, rabbitmqBroker, kafkaBroker, eventHubsBroker, sqsBroker, serviceBusBroker}, Settings: []*Setting{readiness},
}

var brokerLink = &Link{Section: budget.Brokers, Noun: "broker"}

// Settings that every broker has. Each kind lists them itself, so that it can suggest its own client library's defaults.
var (
	brokerTimeout = &Setting{
		Key: setting.KeyTimeout, Type: setting.Duration, Group: Connection,
		Help: "the deadline of each connect, fetch, ack and publish", Advice: "well above a round trip; shutdown reserves this long",
	}
	reconnectBase   = backoffBase(Connection, "the first reconnect").withAdvice("the pause that you can accept after a brief drop")
	reconnectMax    = backoffMax(Connection, "reconnects", "the longest acceptable delay in noticing that the broker is back")
	reconnectJitter = jitter(Connection)
)

// Settings that some kinds of broker add to their consumers.
var (
	lease = &Setting{
		Key: setting.KeyLease, Type: setting.Duration, Group: Handling,
		Help: "how long the broker waits for an ack or a renewal before it redelivers", Advice: "how soon a crashed replica's messages should come back",
	}
	deliveryLimit = &Setting{
		Key: setting.KeyDeliveryLimit, Type: setting.Count, Group: Redelivery, Optional: true,
		Help: "the most deliveries of a message that keeps crashing the process", Advice: "well above max-deliveries, since crashes and released messages count",
	}
	declare = &Setting{
		Key: setting.KeyDeclare, Type: setting.Bool, Default: "true", Optional: true,
		Help: "whether the process creates the queue; false binds to one that exists",
	}
)

// nameOverride is an optional name on the broker, to use in place of the one that resgen would choose.
func nameOverride(key, help string) *Setting {
	return &Setting{Key: key, Type: setting.Name, Optional: true, Help: help}
}
