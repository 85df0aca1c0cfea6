//resgen:optional

package httpserver

// routeKey is set in the context of a request that matches a Route. Its value is true for a stream.
type routeKey struct{}
