package proposal

import (
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
	"github.com/resgen/resgen/templates/worker/rabbitmq/rabbitmqlimits"
)

// partitions proposes twice as many partitions as the peak load needs, since keys don't spread evenly and
// the number is hard to change.
func partitions(p *solver, c *spec.Component) choice {
	return choice{headroom * inProgress(p.rate(c), p.latency(c)), "2 x peak-rate x slow-latency"}.
		atLeast(p.given(c, setting.KeyConcurrency, 1), "as concurrency").atMost(rabbitmqlimits.MaxPartitions, "the most on RabbitMQ")
}

func consumerConcurrency(p *solver, c *spec.Component) choice {
	if c.Setting(setting.KeyPartitions) == nil {
		return concurrency(p, c)
	}
	return concurrency(p, c).atMost(p.value(c, setting.KeyPartitions), "as partitions")
}
