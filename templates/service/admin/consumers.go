//resgen:optional

package admin

import (
	"github.com/resgen/resgen/templates/service/service"
	"github.com/resgen/resgen/templates/worker/consumer"
)

// AddConsumers lets the admin routes show and pause each consumer among the service's workers. It returns their controls by name.
func AddConsumers(a *API) map[string]*consumer.Control {
	controls := map[string]*consumer.Control{}
	for name, worker := range service.InventoryOf(a.service).Workers {
		if c, isConsumer := worker.(*consumer.Consumer); isConsumer {
			controls[name] = consumer.ControlOf(c)
			a.consumers[name] = controlledConsumer{controls[name]}
		}
	}
	return controls
}

type controlledConsumer struct{ *consumer.Control }

func (c controlledConsumer) status() *ConsumerStatus {
	now := c.Snapshot()
	return &ConsumerStatus{
		State: string(now.Activity), InFlight: now.InFlight, Concurrency: now.Concurrency,
		PausedSince: timestamp(now.PausedSince), NextProbe: timestamp(now.NextProbe),
	}
}
