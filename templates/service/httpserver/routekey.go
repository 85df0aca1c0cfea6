//resgen:optional

package httpserver

// routeKey is a context key, set on a request that matches a Route (a pattern with its own limits). Its value is true if the route
// is for long-lived streams, and otherwise false.
type routeKey struct{}
