package catalog

import (
	"fmt"
	"net/http"

	"github.com/resgen/resgen/generator/lazyregexp"
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// Routes are parts of the API with their own timeout, body size limit or stream limits, in place of the process's.
var Routes = &Section{
	Key: budget.Routes, Noun: "route", Summary: "a route with its own timeout and body limit, or a stream",
	KindKey: setting.KeyKind, KindHelp: "how the route differs from the rest of the API",
	Kinds: []*Kind{requestRoute, StreamRoute},
	Settings: []*Setting{{
		Key: setting.KeyPattern, Type: setting.Text, Place: Structure, Check: checkPattern,
		Help: "the requests that it covers, as a pattern of Go's ServeMux", Advice: "a method and a path, as in POST /files/{id}",
	}},
}

var requestRoute = &Kind{
	Name: "request", Summary: "it has its own timeout and body limit, as an upload or a report needs",
	Settings: []*Setting{
		slowLatency.withAdvice("the 99th percentile of one request, with the time to send its body"),
		requestTimeout.with(func(s *Setting) { s.Help = "the deadline of each request to this route" }),
		maxRequestSize.with(func(s *Setting) {
			s.Help, s.Offers = "the largest request body for this route; a larger one gets 413", nil
		}),
	},
	Code: Code{TestKit: "httpserver/routetest"},
}

// StreamRoute is a route whose requests have no deadline.
var StreamRoute = &Kind{
	Name: "stream", Summary: "it stays open, for server-sent events or a WebSocket",
	Settings: []*Setting{
		{
			Key: setting.KeyMaxStreams, Type: setting.Count, Group: Requests,
			Help: "how many streams are open at once; the rest get a quick 503", Advice: "peak connected clients, divided by the replicas running during a rollout",
		},
		{
			Key: setting.KeyWriteTimeout, Type: setting.Duration, Group: Requests,
			Help: "the deadline of one write, and of ending a stream at shutdown", Advice: "the time that a slow client needs to receive your largest event",
		},
	},
	Code: Code{TestKit: "httpserver/routetest"},
}

// plainPattern rejects patterns that ServeMux accepts but wouldn't match as intended: those with a host, a query, or
// another router's wildcards.
var plainPattern = lazyregexp.New(`^((GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)\s+)?(/([^/\s:*?#][^/\s*?#]*)?)+$`)

func checkPattern(text string) error {
	if !plainPattern.MatchString(text) || !CanRoute(text) {
		return fmt.Errorf("%q is not a pattern; write it as POST /files/{id}, with the method in capitals, and {rest...} at the end for any rest", text)
	}
	return nil
}

// CanRoute reports whether all the patterns can be registered on one http.ServeMux. ServeMux reports a bad or conflicting
// pattern only by a panic.
func CanRoute(patterns ...string) (can bool) {
	defer func() { can = recover() == nil }()
	mux := http.NewServeMux()
	for _, pattern := range patterns {
		mux.Handle(pattern, http.NotFoundHandler())
	}
	return true
}
