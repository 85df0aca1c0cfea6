package catalog

import (
	"cmp"
	"slices"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
	"github.com/resgen/resgen/templates/worker/kafka/kafkalimits"
)

var kafkaBroker = &Kind{
	Name: kafkalimits.Kind, Summary: "Apache Kafka, or a service that speaks its protocol",
	Settings: slices.Concat(kafkaConnection, []*Setting{
		address("the bootstrap servers, as HOST:PORT with commas between; kafkas://HOST:PORT for TLS").
			withAddressForm(addressForm{schemes: []string{"kafka", "kafkas", "plaintext", "sasl_plaintext", "ssl", "sasl_ssl"}, schemeOptional: true, list: true}),
		optionalEnvVar(setting.KeySASLMechanism, setting.Text, "PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512"),
		optionalEnvVar(setting.KeyUsername, setting.Secret, "the SASL user"),
		optionalEnvVar(setting.KeyPassword, setting.Secret, "that user's password"),
	}, tlsFiles),
	LinkedSettings: map[string][]*Setting{
		budget.Consumers:  append(slices.Clone(kafkaConsumer), declare),
		budget.Publishers: {declare},
	},
	Rules: kafkalimits.Rules,
	Code: Code{
		Package: "kafka",
		Rules:   "kafka/kafkalimits",
		Fake:    Fake{Package: "kafka/kafkastandin", Func: "New"},
	},
	Deploy: Deployment{Container: kafkaContainer, Trigger: kafkaTrigger},
}

// eventHubsBroker is separate from kafkaBroker, so that a project on plain Kafka doesn't depend on Azure's Go modules.
var eventHubsBroker = &Kind{
	Name: kafkalimits.EventHubsKind, Summary: "Azure Event Hubs, over Kafka's protocol, with Entra ID",
	Settings: slices.Concat(kafkaConnection, []*Setting{
		address("the namespace, as NAME.servicebus.windows.net").
			withAddressForm(addressForm{schemes: []string{"sb", "https"}, schemeOptional: true}),
		optionalEnvVar(setting.KeyClientID, setting.Text, "the identity's client id, if not AZURE_CLIENT_ID"),
		tlsCAFile,
	}),
	LinkedSettings: map[string][]*Setting{budget.Consumers: kafkaConsumer},
	Rules:          kafkalimits.Rules,
	Code: Code{
		Package: "eventhubs",
		Rules:   "kafka/kafkalimits",
		Fake:    Fake{Package: "kafka/kafkastandin", Func: "Swap", ReplacesDriver: true},
	},
	Deploy: Deployment{Trigger: eventHubsTrigger, Azure: eventHubsNamespace, Identity: AzureIdentity},
}

var kafkaConnection = []*Setting{
	// Library isn't set, so --library-defaults doesn't apply this value. Shutdown reserves the timeout, and 10s is a third
	// of a usual kill-deadline.
	brokerTimeout.withOffer(Offer{Value: "10s", Source: "franz-go's default dial and produce timeout"}),
	reconnectBase.withOffer(Offer{Value: "250ms", Source: "franz-go's first retry backoff", Library: true}),
	reconnectMax.withOffer(Offer{Value: "5s", Source: "franz-go's longest retry backoff", Library: true}),
	reconnectJitter,
}

var kafkaConsumer = []*Setting{
	nameOverride(setting.KeyGroup, "the consumer group that replicas share, if not SERVICE.CONSUMER"),
	nameOverride(setting.KeyDeadLetter, "the topic for dead letters, if not QUEUE.dead"),
	{
		Key: setting.KeySessionTimeout, Type: setting.Duration, Group: Handling,
		Help: "how long the group waits for a silent replica", Advice: "how soon a crashed replica's messages should move to another",
		Offers: []Offer{{Value: "45s", Source: "franz-go's default session timeout", Library: true}},
	},
	deliveryLimit.withAdvice("well above max-deliveries; it costs a commit before each message"),
}

func kafkaContainer(host, _ string) Container {
	const data = "/var/lib/kafka/data"
	return Container{
		Image: "apache/kafka:4.1.0",
		Environment: map[string]string{
			"KAFKA_NODE_ID":                          "1",
			"KAFKA_PROCESS_ROLES":                    "broker,controller",
			"KAFKA_LISTENERS":                        "PLAINTEXT://:9092,CONTROLLER://127.0.0.1:9093",
			"KAFKA_ADVERTISED_LISTENERS":             "PLAINTEXT://" + host + ":9092",
			"KAFKA_LISTENER_SECURITY_PROTOCOL_MAP":   "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
			"KAFKA_CONTROLLER_LISTENER_NAMES":        "CONTROLLER",
			"KAFKA_CONTROLLER_QUORUM_VOTERS":         "1@127.0.0.1:9093",
			"KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR": "1",
			"KAFKA_LOG_DIRS":                         data,
		},
		Data:  data,
		Check: []string{"nc", "-z", "127.0.0.1", "9092"},
		URL:   host + ":9092",
	}
}

func kafkaTrigger(q ScaledQueue) Trigger {
	// KEDA can't use the service's own URL, which may have a scheme.
	servers := ScalerSecret{q.BrokerPrefix + "BOOTSTRAP_SERVERS", "the brokers, as HOST:PORT with commas between"}
	return Trigger{
		Type: "kafka", FromEnv: map[string]ScalerSecret{"bootstrapServers": servers},
		Metadata: map[string]string{
			"bootstrapServersFromEnv": servers.Name,
			"topic":                   q.Settings.Text(setting.KeyQueue),
			"consumerGroup":           cmp.Or(q.Settings.Text(setting.KeyGroup), kafkalimits.GroupName(q.Service, q.Consumer)),
			"offsetResetPolicy":       "earliest",
			"lagThreshold":            q.Backlog,
		},
	}
}

// eventHubsTrigger uses KEDA's Kafka scaler. KEDA's Event Hubs scaler reads checkpoints from blob storage, where a Kafka
// consumer writes none.
func eventHubsTrigger(q ScaledQueue) Trigger {
	t := kafkaTrigger(q)
	t.ByClientSecret, t.Metadata["sasl"], t.Metadata["tls"] = true, "oauthbearer", "enable"
	t.FromEnv["bootstrapServers"] = ScalerSecret{t.FromEnv["bootstrapServers"].Name, "the namespace, as NAME.servicebus.windows.net:9093"}
	t.Secrets = map[string]ScalerSecret{
		"username":              {q.BrokerPrefix + "SCALER_CLIENT_ID", "the client id of the Entra ID application that reads the backlog"},
		"password":              {q.BrokerPrefix + "SCALER_CLIENT_SECRET", "that application's client secret"},
		"oauthTokenEndpointUri": {q.BrokerPrefix + "SCALER_TOKEN_URL", "https://login.microsoftonline.com/TENANT/oauth2/v2.0/token"},
		"scopes":                {q.BrokerPrefix + "SCALER_SCOPE", "https://NAME.servicebus.windows.net/.default"},
	}
	return t
}

func eventHubsNamespace(consumers, publishers []Answers) AzureResource {
	hubs := AzureEntities{}
	var deadLetterHubs []string
	for _, c := range consumers {
		deadLetters := cmp.Or(c.Text(setting.KeyDeadLetter), kafkalimits.DeadLetterName(c.Text(setting.KeyQueue)))
		hubs.add(c.Text(setting.KeyQueue), AzureEntity{"receive": true})
		hubs.add(deadLetters, AzureEntity{"send": true, "receive": true})
		deadLetterHubs = append(deadLetterHubs, deadLetters)
	}
	for _, c := range publishers {
		hubs.add(c.Text(setting.KeyQueue), AzureEntity{"send": true})
	}
	return AzureResource{
		Module: "eventhubs", Zone: messagingZone, Alerts: eventHubsAlerts(deadLetterHubs), Lists: map[string]AzureEntities{"hubs": hubs},
		Sizes: []AzureSize{
			{"capacity", "The throughput units of %s."},
			{"partitions", "The partitions of each hub in %s, which bound its parallel readers and are fixed once set."},
			{"retentionDays", "The days for which %s keeps a message or a dead letter, from 1 to 7."},
		},
	}
}

// eventHubsAlerts alerts on the number of dead-lettered messages that arrive. A hub has no queue depth, since reading removes nothing.
func eventHubsAlerts(deadLetterHubs []string) []AzureAlert {
	if len(deadLetterHubs) == 0 {
		return nil
	}
	slices.Sort(deadLetterHubs)
	return []AzureAlert{{
		Subject: "dead-letters", Description: "Messages were dead-lettered.", ThresholdKey: setting.KeyQueueAlertDeadLetters, Severity: deadLetterSeverity,
		MetricNamespace: "Microsoft.EventHub/namespaces", Metric: "IncomingMessages", Aggregation: "Total", Entities: slices.Compact(deadLetterHubs),
	}}
}
