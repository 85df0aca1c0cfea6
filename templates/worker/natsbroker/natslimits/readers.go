//resgen:optional

package natslimits

import (
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
	"github.com/resgen/resgen/templates/worker/broker/queuerules"
)

// ReaderRules are validation rules for a service with several consumers. They reject two that would compete for the same messages.
var ReaderRules = []budget.Rule{oneReader.Check}

var oneReader = queuerules.OneReader{
	Kinds:  []string{Kind},
	Remedy: "give each its own queue, or read a stream of yours with limits or interest retention, and in different groups",
	Source: func(c *budget.Component) string {
		if c.Choices[setting.KeyStream] == "" && c.Choices[setting.KeyDeclare] != "false" { // the declared stream is a work queue
			return c.Choices[setting.KeyQueue]
		}
		return queuerules.NamedGroup(c)
	},
}
