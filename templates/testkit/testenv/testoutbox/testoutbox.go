// Package testoutbox lets a test wait for an outbox's relay, the worker that sends its messages to the broker.
package testoutbox

import (
	"github.com/resgen/resgen/templates/testkit/testenv"
	"github.com/resgen/resgen/templates/worker/outbox"
)

// Flush returns a function that waits until the relay has sent every committed message.
func Flush(env *testenv.Env, o *outbox.Outbox) func() {
	return func() {
		env.Await("the outbox to be sent", func() bool {
			backlog, err := o.Backlog(env.Context())
			return err == nil && backlog.Waiting == 0
		})
	}
}
