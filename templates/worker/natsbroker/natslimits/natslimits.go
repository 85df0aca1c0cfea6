// Package natslimits validates names and replica counts against NATS's limits. It imports no SDK, so the resgen CLI can use it too.
package natslimits

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
	"github.com/resgen/resgen/templates/worker/broker/queuerules"
)

// Kind is the name of this broker kind in resgen.yaml.
const Kind = "nats"

const (
	maxReplicas = 5   // nats-server's StreamMaxReplicas
	maxName     = 255 // nats-server's JSMaxNameLen
	// maxSubject is a quarter of the server's default max_control_line, since one line can hold a subject and a reply
	// that repeats it, with the names of the stream and the durable consumer.
	maxSubject = 4096 / 4
)

// Rules are the validation rules for NATS brokers, and for the consumers and publishers on them. See also ReaderRules.
var Rules = []budget.Rule{
	replicasFit, queuerules.NamesFit(Kind, CheckSubject, setting.KeyQueue, setting.KeyDeadLetter), queuerules.NamesFit(Kind, CheckName, setting.KeyStream, setting.KeyGroup),
	queuerules.DeadLettersStayApart(Kind),
}

// CheckSubject returns an error unless subject is a valid subject with no wildcard.
func CheckSubject(subject string) error {
	switch {
	case strings.Contains("."+subject+".", ".."):
		return errors.New("has an empty part; put a word on both sides of every dot")
	case strings.ContainsAny(subject, "*>") || strings.ContainsFunc(subject, isSpaceOrControl):
		return errors.New("holds a wildcard, space or control character; name one literal subject")
	case len(subject) > maxSubject:
		return fmt.Errorf("is too long for NATS; keep it to %d bytes", maxSubject)
	}
	return nil
}

// CheckName returns an error if name isn't valid for a stream or a durable consumer.
func CheckName(name string) error {
	switch {
	case strings.ContainsAny(name, `.*>/\`) || strings.ContainsFunc(name, isSpaceOrControl):
		return errors.New(`holds a character that NATS refuses in a name; leave out spaces and . * > / \`)
	case len(name) > maxName:
		return fmt.Errorf("is too long for NATS; keep it to %d bytes", maxName)
	}
	return nil
}

func isSpaceOrControl(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }

func replicasFit(s *budget.Sheet) {
	for _, b := range s.Section(budget.Brokers) {
		if b.Kind == Kind {
			s.Limit(s.Count(b, setting.KeyReplicas), 1, maxReplicas, "the number of replicas that a JetStream stream can have")
		}
	}
}

// StreamName names the stream that is declared for a subject.
func StreamName(queue string) string { return derivedName(queue) }

// DurableName names the JetStream durable consumer that is created for a service's consumer.
func DurableName(service, consumer string) string { return derivedName(service + "." + consumer) }

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9-]`)

// derivedName makes a stream's or durable's name. The hash keeps "a.b", "a_b" and "A.b" apart, also on a server whose
// file system ignores case.
func derivedName(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%.64s_%x", unsafeInName.ReplaceAllString(text, "_"), sum[:6])
}
