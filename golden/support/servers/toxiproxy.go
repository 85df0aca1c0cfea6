package servers

import (
	"net/url"
	"strconv"
	"testing"

	toxiproxy "github.com/Shopify/toxiproxy/v2/client"
)

// Link is a toxiproxy proxy in front of a server, with which a test injects network faults.
// Its methods may be called from any goroutine, and report a failure with t.Errorf.
type Link struct {
	t     testing.TB
	proxy *toxiproxy.Proxy
}

// StartLink starts toxiproxy in front of the server at upstream, a host and port.
func StartLink(t testing.TB, upstream string) *Link {
	t.Helper()
	program, port := Find(t, "toxiproxy-server", ".ci/tools/install toxiproxy"), FreePort(t)
	Start(t, Command{Path: program, Args: []string{"-host", "127.0.0.1", "-port", strconv.Itoa(port)}, Ready: Listening(Address(port))})
	proxy, err := toxiproxy.NewClient(Address(port)).CreateProxy("link", Address(FreePort(t)), upstream)
	must(t, err)
	return &Link{t: t, proxy: proxy}
}

// Address is the host and port to connect to.
func (l *Link) Address() string { return l.proxy.Listen }

// URL returns a server's URL with its host and port replaced by the proxy's.
func (l *Link) URL(direct string) string {
	parsed, err := url.Parse(direct)
	if err != nil {
		l.t.Errorf("the server's address is not a URL")
		return ""
	}
	parsed.Host = l.Address()
	return parsed.String()
}

// Cut closes every connection and refuses new ones.
func (l *Link) Cut() { l.check(l.proxy.Disable()) }

// Hang keeps connections open, accepts new ones, and forwards no data in either direction.
func (l *Link) Hang() {
	l.dropData("upstream")
	l.dropData("downstream")
}

// LoseReplies lets what clients send arrive, and drops what the server answers.
func (l *Link) LoseReplies() { l.dropData("downstream") }

// Heal removes the faults. Connections that hung or lost replies are closed, since they have lost bytes.
func (l *Link) Heal() {
	toxics, err := l.proxy.Toxics()
	l.check(err)
	for _, toxic := range toxics {
		l.check(l.proxy.RemoveToxic(toxic.Name))
	}
	l.check(l.proxy.Enable())
}

func (l *Link) dropData(stream string) {
	// With a timeout of zero, this toxic drops data and never closes the connection.
	_, err := l.proxy.AddToxic("drop-"+stream, "timeout", stream, 1, toxiproxy.Attributes{"timeout": 0})
	l.check(err)
}

func (l *Link) check(err error) {
	if err != nil {
		l.t.Errorf("toxiproxy: %v", err)
	}
}
