// Package queuerules builds the validation rules that several kinds of broker share. It imports no SDK.
package queuerules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// Consumers lists the consumers whose broker is of one of the given kinds, such as "kafka".
func Consumers(s *budget.Sheet, kinds ...string) (found []*budget.Component) {
	for _, c := range s.Section(budget.Consumers) {
		if slices.Contains(kinds, s.Linked(c, setting.KeyBroker).Kind) {
			found = append(found, c)
		}
	}
	return found
}

// Ref names one of a component's settings.
func Ref(c *budget.Component, key string) budget.Ref {
	return budget.Ref{Section: c.Section, Name: c.Name, Key: key}
}

// NamesFit returns a rule that runs check on the settings named by keys, for each consumer and publisher on that kind of broker.
// An error from check reads "PROBLEM; REMEDY", where PROBLEM continues a sentence that starts with the name.
func NamesFit(kind string, check func(string) error, keys ...string) budget.Rule {
	return func(s *budget.Sheet) {
		for _, c := range s.All() {
			for _, key := range keys {
				name := c.Choices[key]
				if name == "" || s.Linked(c, setting.KeyBroker).Kind != kind {
					continue
				}
				if err := check(name); err != nil {
					problem, remedy, _ := strings.Cut(err.Error(), "; ")
					s.Report(budget.Finding{
						Rule: "broker-name", Settings: []budget.Ref{Ref(c, key)},
						Problem: fmt.Sprintf("the %s of %s (%q) %s", key, c.Name, name, problem), Remedy: remedy,
					})
				}
			}
		}
	}
}

// DeadLettersStayApart returns a rule that rejects a consumer whose dead-letter queue is the queue that it reads.
func DeadLettersStayApart(kind string) budget.Rule {
	return func(s *budget.Sheet) {
		for _, c := range Consumers(s, kind) {
			if queue := c.Choices[setting.KeyQueue]; queue != "" && c.Choices[setting.KeyDeadLetter] == queue {
				s.Report(budget.Finding{
					Rule: "dead-letters-apart", Settings: []budget.Ref{Ref(c, setting.KeyDeadLetter), Ref(c, setting.KeyQueue)},
					Problem: fmt.Sprintf("%s sends its dead letters to its own queue (%q), so a poison message would loop for ever", c.Name, queue),
					Remedy:  "give dead-letter another name, or leave it out",
				})
			}
		}
	}
}
