package catalog

import "github.com/resgen/resgen/templates/base/setting"

var orderedConsumer = &Setting{
	Key: setting.KeyOrdered, Type: setting.Bool, Place: Structure, Optional: true,
	Help:   "whether messages that share an ordering key are handled one at a time, in order",
	Advice: "only if order matters, since a failing message holds up those behind it",
}

var orderedPublisher = orderedConsumer.with(func(s *Setting) {
	s.Help = "whether messages are sent for an ordered consumer, each with its ordering key"
	s.Advice = "true if the queue's consumer is ordered"
})

// partitions applies to brokers on which an ordered consumer splits its queue into partitions itself.
var partitions = &Setting{
	Key: setting.KeyPartitions, Type: setting.Count, Group: Handling, Applies: IsOrdered,
	Help:   "how many messages all replicas together can handle at once; keys are spread over these",
	Advice: "concurrency times your maximum replicas; empty the queue before changing it",
}

// IsOrdered reports whether a consumer or publisher keeps order.
func IsOrdered(a Answers) bool { return a.Text(setting.KeyOrdered) == "true" }
