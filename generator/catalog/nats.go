package catalog

import (
	"cmp"
	"slices"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
	"github.com/resgen/resgen/templates/worker/natsbroker/natslimits"
)

var natsBroker = &Kind{
	Name: "nats", Summary: "NATS JetStream",
	Settings: append([]*Setting{
		{
			Key: setting.KeyReplicas, Type: setting.Count, Group: Connection,
			Help: "how many servers hold each stream that the service declares", Advice: "1 on a single server; 3 in a cluster survives the loss of one",
			Offers: []Offer{{Value: "1", Source: "JetStream's default", Library: true}},
		},
		brokerTimeout.withOffer(Offer{Value: "2s", Source: "nats.go's default connect timeout", Library: true}),
		reconnectBase.withOffer(Offer{Value: "2s", Source: "nats.go's default reconnect wait", Library: true}),
		reconnectMax,
		reconnectJitter,
		address("the servers, as nats:// or tls:// URLs with commas between").
			withAddressForm(addressForm{schemes: []string{"nats", "tls", "ws", "wss"}, schemeOptional: true, list: true}),
		optionalEnvVar(setting.KeyCredentialsFile, setting.Text, "a .creds file to sign in with"),
	}, tlsFiles...),
	LinkedSettings: map[string][]*Setting{
		budget.Consumers: {
			natsStream,
			nameOverride(setting.KeyGroup, "the durable consumer that replicas share, if not the one that resgen would name"),
			nameOverride(setting.KeyDeadLetter, "the subject for dead letters, if not QUEUE.dead"),
			declare,
			lease.withOffer(Offer{Value: "30s", Source: "JetStream's default AckWait", Library: true}),
			deliveryLimit,
			partitions,
		},
		budget.Publishers: {natsStream, declare},
	},
	Rules: slices.Concat(natslimits.Rules, natslimits.ReaderRules),
	Code: Code{
		Package:     "natsbroker",
		Rules:       "natsbroker/natslimits",
		ReaderRules: true,
		Fake:        Fake{Package: "natsbroker/natsstandin", Func: "New"},
	},
	Deploy: Deployment{Container: natsContainer, Trigger: natsTrigger},
}

var natsStream = nameOverride(setting.KeyStream, "the stream that holds the subject, if not the one that resgen would name")

func natsContainer(host, password string) Container {
	return Container{
		Image:     "nats:2.12-alpine",
		Command:   []string{"--jetstream", "--store_dir", "/data", "--http_port", "8222", "--user", containerUser, "--pass", password},
		Data:      "/data",
		Check:     []string{"wget", "-q", "-O", "/dev/null", "http://127.0.0.1:8222/healthz"},
		URL:       "nats://" + containerUser + ":" + password + "@" + host + ":4222",
		Overrides: map[string]string{setting.KeyReplicas: "1"}, // one server holds one copy of a stream
	}
}

func natsTrigger(q ScaledQueue) Trigger {
	return Trigger{
		Type: "nats-jetstream",
		Metadata: map[string]string{
			"account":      "$G", // the default account of a server that configures none
			"stream":       cmp.Or(q.Settings.Text(setting.KeyStream), natslimits.StreamName(q.Settings.Text(setting.KeyQueue))),
			"consumer":     cmp.Or(q.Settings.Text(setting.KeyGroup), natslimits.DurableName(q.Service, q.Consumer)),
			"lagThreshold": q.Backlog,
		},
		Secrets: map[string]ScalerSecret{
			"natsServerMonitoringEndpoint": {q.BrokerPrefix + "MONITORING_ENDPOINT", "the server's monitoring port, as HOST:PORT"},
		},
	}
}
