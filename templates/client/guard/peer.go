//resgen:optional Peer

package guard

import "net/url"

// Peer describes the server that a call goes to, for metrics and traces.
type Peer interface {
	// URL is where the call goes, with any credentials masked.
	URL() *url.URL
	// Status is the protocol's status code for the attempt that just ended, or empty if there was none.
	Status() string
}
