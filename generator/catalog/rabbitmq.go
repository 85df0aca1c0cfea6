package catalog

import (
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
	"github.com/resgen/resgen/templates/worker/rabbitmq/rabbitmqlimits"
)

var rabbitmqBroker = &Kind{
	Name: rabbitmqlimits.Kind, Summary: "RabbitMQ, with quorum queues",
	Settings: append([]*Setting{
		brokerTimeout, // amqp091-go's default of 30s isn't suggested, since shutdown would then take longer than the usual kill-deadline
		reconnectBase.withOffer(Offer{Value: "5s", Source: "amqp091-go's default retry interval", Library: true}),
		reconnectMax,
		reconnectJitter,
		address("the nodes, as amqp:// or amqps:// URLs with commas between").
			withAddressForm(addressForm{schemes: []string{"amqp", "amqps"}, list: true}),
	}, tlsFiles...),
	LinkedSettings: map[string][]*Setting{
		budget.Consumers: {
			nameOverride(setting.KeyDeadLetter, "the queue for dead letters, if not QUEUE.dead"),
			declare,
			deliveryLimit,
			partitions,
		},
		budget.Publishers: {declare},
	},
	Rules: rabbitmqlimits.Rules,
	Code: Code{
		Package: "rabbitmq",
		Rules:   "rabbitmq/rabbitmqlimits",
		Fake:    Fake{Package: "memorybroker", Func: "StandIn", ReplacesDriver: true},
	},
	Deploy: Deployment{Container: rabbitmqContainer, Trigger: rabbitmqTrigger},
}

func rabbitmqContainer(host, password string) Container {
	return Container{
		Image:       "rabbitmq:4.2-alpine",
		Environment: map[string]string{"RABBITMQ_DEFAULT_USER": containerUser, "RABBITMQ_DEFAULT_PASS": password},
		Data:        "/var/lib/rabbitmq",
		// The AMQP port is the last to open at startup. RabbitMQ's own diagnostics would start an Erlang VM for each check.
		Check: []string{"nc", "-z", "127.0.0.1", "5672"},
		URL:   "amqp://" + containerUser + ":" + password + "@" + host + ":5672/",
	}
}

func rabbitmqTrigger(q ScaledQueue) Trigger {
	return Trigger{
		Type:     "rabbitmq",
		Metadata: map[string]string{"queueName": q.Settings.Text(setting.KeyQueue), "mode": "QueueLength", "value": q.Backlog},
		// KEDA can't use the service's own URL, which may list several nodes.
		Secrets: map[string]ScalerSecret{"host": {q.BrokerPrefix + "SCALER_URL", "one node or a load balancer, as an amqp:// or amqps:// URL"}},
	}
}
