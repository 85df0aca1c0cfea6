//resgen:optional

package brokertest

import (
	"testing"

	"github.com/resgen/resgen/templates/testkit/guard/guardtest"
)

// Proxy forwards a loopback port to a server, and can cut it off. It keeps its port throughout.
type Proxy struct{ link *guardtest.Link }

// NewProxy forwards to a host and port until the test ends.
func NewProxy(t *testing.T, target string) *Proxy {
	return &Proxy{link: guardtest.NewLink(t, target, nil)}
}

// Address is the host and port to give a client.
func (p *Proxy) Address() string { return p.link.Address }

// Interrupt drops every connection, old or new, until restore is called. Use it as Harness.Interrupt.
func (p *Proxy) Interrupt(*testing.T) (restore func()) { return p.link.DropAll() }
