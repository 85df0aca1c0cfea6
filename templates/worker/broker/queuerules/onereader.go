//resgen:optional

package queuerules

import (
	"cmp"
	"fmt"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// OneReader is a validation rule that rejects two consumers that would compete for the same messages.
type OneReader struct {
	Kinds []string
	// Source identifies what a consumer reads on its broker. It returns "" if any number of consumers may read that. If Source
	// is nil, the queue name is used.
	Source func(*budget.Component) string
	// Key is the setting that the error tells the user to change. The default is queue.
	Key    string
	Remedy string
}

// NamedGroup is the Source for a broker on which each consumer group gets every message. It returns "" for a consumer that
// sets no group, since that consumer gets a group of its own.
func NamedGroup(c *budget.Component) string {
	if c.Choices[setting.KeyGroup] == "" {
		return ""
	}
	return c.Choices[setting.KeyQueue] + " " + c.Choices[setting.KeyGroup]
}

// Check reports each consumer that has the same broker and source as an earlier one.
func (r OneReader) Check(s *budget.Sheet) {
	first, key := map[[2]string]*budget.Component{}, cmp.Or(r.Key, setting.KeyQueue)
	for _, c := range Consumers(s, r.Kinds...) {
		queue := c.Choices[setting.KeyQueue]
		source := queue
		if r.Source != nil {
			source = r.Source(c)
		}
		place := [2]string{c.Choices[setting.KeyBroker], source}
		other := cmp.Or(first[place], c)
		if first[place] = other; other != c && queue != "" && source != "" {
			s.Report(budget.Finding{
				Rule: "one-reader-per-queue", Settings: []budget.Ref{Ref(c, key), Ref(other, key)},
				Problem: fmt.Sprintf("%s and %s both read %q, and each message would reach only one of them", other.Name, c.Name, queue),
				Remedy:  r.Remedy,
			})
		}
	}
}
