package catalog

import (
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
	"github.com/resgen/resgen/templates/worker/sqsbroker/sqslimits"
)

var sqsBroker = &Kind{
	Name: sqslimits.Kind, Summary: "Amazon SQS, standard or FIFO queues",
	Settings: []*Setting{
		brokerTimeout.withAdvice("also each long poll, up to 20s, which SQS bills; shutdown reserves this long"),
		reconnectBase,
		reconnectMax.withOffer(Offer{Value: "20s", Source: "the AWS SDK's default maximum backoff", Library: true}),
		reconnectJitter,
		address("a queue's URL without its name: https://sqs.REGION.amazonaws.com/ACCOUNT").withAddressForm(webAddress),
		optionalEnvVar(setting.KeyRegion, setting.Text, "the region to sign for, if the URL names none"),
	},
	LinkedSettings: map[string][]*Setting{
		budget.Consumers: {
			nameOverride(setting.KeyDeadLetter, "the queue for dead letters, if not the redrive policy's or QUEUE-dead"),
			lease.withOffer(Offer{Value: "30s", Source: "SQS's default visibility timeout", Library: true}),
			deliveryLimit,
		},
	},
	Rules: sqslimits.Rules,
	Code: Code{
		Package: "sqsbroker",
		Rules:   "sqsbroker/sqslimits",
		Fake:    Fake{Package: "memorybroker", Func: "StandIn", ReplacesDriver: true},
	},
	Deploy: Deployment{Trigger: sqsTrigger, Identity: AWSIdentity},
}

func sqsTrigger(q ScaledQueue) Trigger {
	return Trigger{
		Type:     "aws-sqs-queue",
		Metadata: map[string]string{"queueURL": q.Settings.Text(setting.KeyQueue), "queueLength": q.Backlog},
		Secrets:  map[string]ScalerSecret{"awsRegion": {q.BrokerPrefix + "REGION", "the region of the queues"}},
		AccessKeys: map[string]ScalerSecret{
			"awsAccessKeyID":     {"AWS_ACCESS_KEY_ID", "the id of a key that may read the queues' attributes"},
			"awsSecretAccessKey": {"AWS_SECRET_ACCESS_KEY", "that key"},
		},
	}
}
