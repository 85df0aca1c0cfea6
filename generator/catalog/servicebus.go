package catalog

import (
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
	"github.com/resgen/resgen/templates/worker/servicebus/servicebuslimits"
)

var serviceBusBroker = &Kind{
	Name: servicebuslimits.Kind, Summary: "Azure Service Bus, with managed or workload identity",
	Settings: []*Setting{
		brokerTimeout,
		reconnectBase.withOffer(Offer{Value: "4s", Source: "azservicebus's default retry delay", Library: true}),
		reconnectMax.withOffer(Offer{Value: "120s", Source: "azservicebus's default maximum retry delay", Library: true}),
		reconnectJitter,
		address("the namespace, as NAME.servicebus.windows.net, or the local emulator's connection string").
			withAddressForm(addressForm{schemes: []string{"sb", "amqps", "https"}, schemeOptional: true, keyValue: true}),
		azureClientID,
		tlsCAFile,
	},
	LinkedSettings: map[string][]*Setting{
		budget.Consumers: {
			nameOverride(setting.KeyGroup, "the subscription to read, which makes queue the name of its topic"),
			lease.withOffer(Offer{Value: "1m", Source: "Service Bus's default lock duration", Library: true}).
				withAdvice("the queue's lock duration, which is how soon a crashed replica's messages come back"),
			deliveryLimit,
		},
	},
	Rules: servicebuslimits.Rules,
	Code: Code{
		Package: "servicebus",
		Rules:   "servicebus/servicebuslimits",
		Fake:    Fake{Package: "memorybroker", Func: "StandIn", ReplacesDriver: true},
	},
	Deploy: Deployment{Trigger: serviceBusTrigger, Azure: serviceBusNamespace, Identity: AzureIdentity},
}

func serviceBusTrigger(q ScaledQueue) Trigger {
	metadata := map[string]string{"messageCount": q.Backlog}
	if q.Namespace != "" {
		metadata["namespace"] = q.Namespace
	}
	if subscription := q.Settings.Text(setting.KeyGroup); subscription != "" {
		metadata["topicName"], metadata["subscriptionName"] = q.Settings.Text(setting.KeyQueue), subscription
	} else {
		metadata["queueName"] = q.Settings.Text(setting.KeyQueue)
	}
	return Trigger{Type: "azure-servicebus", Metadata: metadata}
}

func serviceBusNamespace(consumers, publishers []Answers) AzureResource {
	queues, topics, subscriptions := AzureEntities{}, AzureEntities{}, AzureEntities{}
	for _, c := range consumers {
		lockSeconds := strconv.FormatFloat(c.Budget().Numbers[setting.KeyLease]/float64(time.Second), 'f', -1, 64)
		properties := AzureEntity{"lockDuration": "PT" + lockSeconds + "S", "maxDeliveryCount": int(servicebuslimits.MaxDeliveryCount)}
		if IsOrdered(c) {
			properties["requiresSession"] = true
		}
		if name, group := c.Text(setting.KeyQueue), c.Text(setting.KeyGroup); group == "" {
			properties["receive"] = true
			queues.add(name, properties)
		} else {
			redriveQueue := servicebuslimits.RedriveQueue(name, group)
			queues.add(redriveQueue, maps.Clone(properties))
			queues.add(redriveQueue, AzureEntity{"receive": true, "send": true})
			properties["topic"], properties["name"] = name, group
			topics.add(name, nil)
			subscriptions.add(name+" "+group, properties)
		}
	}
	for _, c := range publishers {
		if name := c.Text(setting.KeyQueue); topics[strings.ToLower(name)] != nil {
			topics.add(name, AzureEntity{"send": true})
		} else {
			queues.add(name, AzureEntity{"send": true})
			if queue := queues[strings.ToLower(name)]; IsOrdered(c) && queue["receive"] == nil { // otherwise its consumer decides
				queue["requiresSession"] = true
			}
		}
	}
	return AzureResource{
		Module: "servicebus", Zone: messagingZone, ScalerAccess: true, Alerts: serviceBusAlerts(consumers),
		Sizes: []AzureSize{{"capacity", "The messaging units of %s: 1, 2, 4, 8 or 16."}},
		Lists: map[string]AzureEntities{"queues": queues, "topics": topics, "subscriptions": subscriptions},
	}
}

// serviceBusAlerts returns alerts on every queue and topic, since the namespace belongs to this service alone. Azure counts
// subscriptions under their topic. With the aggregation Minimum, an alert fires only if the backlog lasts for the whole window.
func serviceBusAlerts(consumers []Answers) []AzureAlert {
	if len(consumers) == 0 {
		return nil
	}
	const namespace = "Microsoft.ServiceBus/namespaces"
	return []AzureAlert{
		{
			Subject: "backlog", Description: "More messages are waiting than queue-alert-depth allows.", ThresholdKey: setting.KeyQueueAlertDepth,
			MetricNamespace: namespace, Metric: "ActiveMessages", Aggregation: "Minimum", Entities: []string{"*"}, Severity: backlogSeverity,
		},
		{
			Subject: "dead-letters", Description: "Dead letters are waiting to be redriven or dropped.", ThresholdKey: setting.KeyQueueAlertDeadLetters,
			MetricNamespace: namespace, Metric: "DeadletteredMessages", Aggregation: "Maximum", Entities: []string{"*"}, Severity: deadLetterSeverity,
		},
	}
}
