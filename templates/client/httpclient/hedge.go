//resgen:optional HedgeDelay "hedge-delay

package httpclient

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/resgen/resgen/templates/client/guard"
)

// hedged is like doGuarded, but sends a second attempt, the hedge, if a read is slow. Both attempts share the
// request, which neither changes.
func (c *call) hedged(ctx context.Context, accept func(*call) error) error {
	var hedge *call
	fromHedge, err := c.client.guard.DoHedged(ctx, c.guardCall(), c.sender(accept), func() guard.Sender {
		hedge = &call{client: c.client, request: c.request, body: c.body, repeatable: true}
		return hedge.sender(accept)
	})
	if fromHedge {
		c.response, c.received = hedge.response, hedge.received
	}
	return err
}

func (c *call) sender(accept func(*call) error) guard.Sender {
	sender := guard.Sender{Send: c.attempt}
	//resgen:with peer.go
	sender.Peer = peer{c}
	if accept != nil {
		sender.Accept = func() (used bool, err error) {
			err = accept(c)
			// encoding/json checks the syntax before it writes anything. So after a non-JSON body, such as a proxy's error page,
			// the other attempt's response can still be used.
			_, notJSON := errors.AsType[*json.SyntaxError](err)
			return !notJSON, err
		}
	}
	return sender
}
