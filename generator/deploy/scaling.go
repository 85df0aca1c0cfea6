package deploy

import (
	"maps"
	"slices"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/catalog/deployrules"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// scaleRule is the KEDA trigger of one consumer.
type scaleRule struct {
	catalog.Trigger
	Name   string
	broker *spec.Component
}

// scaleRules returns nothing unless the deployment scales on queues.
func (d deployment) scaleRules() (rules []scaleRule) {
	if !deployrules.ScalesOnQueue(d.Setting(setting.KeyAutoscale)) {
		return nil
	}
	for _, c := range d.Spec.Sorted(catalog.Consumers) {
		broker := c.Linked(setting.KeyBroker)
		if trigger := deployInfo(broker).Trigger; trigger != nil {
			queue := catalog.ScaledQueue{
				Service: d.Binary, Consumer: c.Name, Settings: c, BrokerPrefix: broker.Prefix(),
				Backlog: d.Setting(setting.KeyTargetBacklog), Namespace: d.Setting(setting.KeyServiceBusNamespace),
			}
			rules = append(rules, scaleRule{Trigger: trigger(queue), Name: dnsLabel(c.Name+"-queue", maxNameLength), broker: broker})
		}
	}
	return rules
}

// appendSecrets adds the rule's secrets to a list, unless they are in it already.
func (r scaleRule) appendSecrets(list []variable) []variable {
	for _, secrets := range []map[string]catalog.ScalerSecret{r.Secrets, r.FromEnv} {
		for _, parameter := range slices.Sorted(maps.Keys(secrets)) {
			if secret := secrets[parameter]; !slices.ContainsFunc(list, func(v variable) bool { return v.Name == secret.Name }) {
				list = append(list, variable{Name: secret.Name, Help: secret.Help, Secret: true})
			}
		}
	}
	return list
}
