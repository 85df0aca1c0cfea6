package catalog

import (
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// Publishers send directly, or through an outbox.
var Publishers = &Section{
	Key: budget.Publishers, Noun: "publisher", Summary: "a sender of messages to one queue", Role: true,
	Kinds: []*Kind{publisher}, Settings: publisherSettings,
}

var publisherSettings = []*Setting{
	slowLatency, peakRate, outboxAge,
	linkTo(brokerLink, setting.KeyBroker, "the broker to publish to"),
	{
		Key: setting.KeyQueue, Type: setting.Name,
		Help: "the queue, subject or topic to publish to", Advice: "the name that its consumers read",
	},
	{
		Key: setting.KeyOutbox, Type: setting.Text, Place: Structure, Link: storeLink, Optional: true, AlwaysPrompt: true,
		Help:   "a store in whose transactions messages are written, for a relay to send",
		Advice: "use one if a message must go out exactly when a write commits",
	},
	orderedPublisher,
	background.when(not(hasOutbox)),
}

var publisher = &Kind{
	// An outbox has no retries, since its next poll is the retry.
	Settings: append(retriesOnlyIf(not(hasOutbox), guardSettings),
		&Setting{
			Key: setting.KeyPollInterval, Type: setting.Duration, Group: Relay, Applies: hasOutbox,
			Help: "how often an idle relay polls for messages", Advice: "the delay that you can accept; each poll is one query",
		},
		&Setting{
			Key: setting.KeyBatchSize, Type: setting.Count, Group: Relay, Applies: hasOutbox,
			Help: "how many messages the relay takes at a time", Advice: "as many as it can send within total-timeout",
		},
	),
}

func hasOutbox(a Answers) bool { return a.Text(setting.KeyOutbox) != "" }
