//resgen:optional

package budget

import (
	"fmt"
	"slices"
	"strings"

	"github.com/resgen/resgen/templates/base/setting"
)

// OrderRules apply to a service that has an ordered consumer or publisher.
var OrderRules = []Rule{checkOrderedQueues, checkOrderedPairs, checkOrderedConsumers}

func isOrdered(c *Component) bool { return c.Choices[setting.KeyOrdered] == "true" }

func orderedRef(c *Component) Ref { return Ref{c.Section, c.Name, setting.KeyOrdered} }

func checkOrderedQueues(s *Sheet) {
	for _, c := range s.All() {
		queue := c.Choices[setting.KeyQueue]
		if isOrdered(c) && s.Linked(c, setting.KeyBroker).Kind == "sqs" && queue != "" && !strings.HasSuffix(queue, ".fifo") {
			s.Report(Finding{
				Rule: "order-needs-fifo", Settings: []Ref{{c.Section, c.Name, setting.KeyQueue}, orderedRef(c)},
				Problem: fmt.Sprintf("%s is ordered, but %q is a standard queue, which keeps no order", c.Name, queue),
				Remedy:  "use a FIFO queue, whose name ends with .fifo, or remove ordered",
			})
		}
	}
}

// checkOrderedPairs checks that a publisher and the consumers of its queue agree on the setting ordered. It can't
// check those of other services.
func checkOrderedPairs(s *Sheet) {
	for _, p := range s.Section(Publishers) {
		readers := slices.DeleteFunc(slices.Clone(s.Section(Consumers)), func(c *Component) bool {
			queue := c.Choices[setting.KeyQueue]
			return queue == "" || queue != p.Choices[setting.KeyQueue] || c.Choices[setting.KeyBroker] != p.Choices[setting.KeyBroker]
		})
		switch at := slices.IndexFunc(readers, isOrdered); {
		case at >= 0 && !isOrdered(p):
			s.Report(Finding{
				Rule: "ordered-at-both-ends", Settings: []Ref{orderedRef(readers[at]), orderedRef(p)},
				Problem: fmt.Sprintf("%s is ordered, but %s publishes to its queue and is not, so its keys or their order can be lost", readers[at].Name, p.Name),
				Remedy:  fmt.Sprintf("set publishers.%s.ordered to true", p.Name),
			})
		case at < 0 && isOrdered(p) && len(readers) > 0:
			s.Report(Finding{
				Rule: "ordered-at-both-ends", Warning: true, Settings: []Ref{orderedRef(readers[0]), orderedRef(p)},
				Problem: fmt.Sprintf("%s is ordered, but %s reads its queue and is not, so it may handle a key's messages in any order", p.Name, readers[0].Name),
				Remedy:  fmt.Sprintf("set consumers.%s.ordered to true, unless only another service needs the order", readers[0].Name),
			})
		}
	}
}

func checkOrderedConsumers(s *Sheet) {
	for _, c := range s.Section(Consumers) {
		if !isOrdered(c) {
			continue
		}
		s.Require(Order{
			Rule: "concurrency-within-partitions", Warning: true, MayEqual: true,
			Low: s.Count(c, setting.KeyConcurrency), High: s.Count(c, setting.KeyPartitions),
			Otherwise: "some workers never get a message, since a partition has one at a time",
		})
		// The rules of Kafka and Event Hubs run this check on every consumer.
		if kind := s.Linked(c, setting.KeyBroker).Kind; kind != "kafka" && kind != "eventhubs" {
			s.RequireBreakersOpenInTime(c)
		}
		// In the idempotency mode natural, the handler itself is idempotent, so no message keys are recorded.
		if c.Kind == "natural" {
			s.Report(Finding{
				Rule: "order-needs-deduplication", Warning: true, Settings: []Ref{orderedRef(c)},
				Problem: fmt.Sprintf("%s is ordered but records no keys, so after a crash it can handle a message again, after that message's successors", c.Name),
				Remedy:  "use the idempotency mode inbox or external, or have the handler ignore a message whose version is older than the last one that it handled",
			})
		}
	}
}
