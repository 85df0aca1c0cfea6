package brokertest

import (
	"strings"
	"testing"

	"github.com/resgen/resgen/templates/testkit/consumer/consumertest"
)

// AwaitReasonInLog waits for the warning that a dead-lettered message was too large to have the failure's reason attached. The
// warning must hold the message's id and the reason.
func AwaitReasonInLog(t *testing.T, log *consumertest.Log, id, reason string) {
	t.Helper()
	consumertest.Eventually(t, "a warning with the id and the reason of "+id, func() bool {
		for line := range strings.Lines(log.String()) {
			if strings.Contains(line, "no room for") && strings.Contains(line, " id="+id+" ") && strings.Contains(line, reason) {
				return true
			}
		}
		return false
	})
}
