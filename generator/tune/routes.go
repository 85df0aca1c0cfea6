package tune

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// requestsUnder returns the duration metrics of the requests that c's limits apply to. For a route, those are its own requests. For
// the process, they are unary gRPC calls and the HTTP requests that match no route. Without this split, every stream would count as a
// request that reached request-timeout.
func (t *tuner) requestsUnder(c *spec.Component) Metrics {
	ownerOf, kept := t.requestOwners(), Metrics{}
	for _, suffix := range []string{"_bucket", "_count", "_sum"} {
		kept[requestDuration+suffix] = slices.DeleteFunc(slices.Clone(t.metrics[requestDuration+suffix]),
			func(s sample) bool { return ownerOf(s.labels) != c })
		kept[grpcCallDuration+suffix] = slices.DeleteFunc(slices.Clone(t.metrics[grpcCallDuration+suffix]),
			func(s sample) bool { return c != t.running.Process || s.labels["call_type"] != "unary" })
	}
	return kept
}

// requestOwners returns a function that maps a series of HTTP requests to its route in resgen.yaml, or to the process if none matches.
// The http_route label is a pattern of the user's own router and may be narrower than the route's, so it is matched as a request path.
func (t *tuner) requestOwners() func(series model.Metric) *spec.Component {
	mux, byPattern := http.NewServeMux(), map[string]*spec.Component{}
	var patterns []string
	for _, route := range t.running.In(catalog.Routes) {
		if pattern := route.Text(setting.KeyPattern); catalog.CanRoute(append(patterns, pattern)...) {
			mux.Handle(pattern, http.NotFoundHandler())
			patterns, byPattern[pattern] = append(patterns, pattern), route
		}
	}
	asPath := strings.NewReplacer("{$}", "", "...}", "}/rest")
	return func(series model.Metric) *spec.Component {
		path := asPath.Replace(string(series["http_route"]))
		_, pattern := mux.Handler(&http.Request{Method: string(series["http_request_method"]), URL: &url.URL{Path: path}})
		if route := byPattern[pattern]; route != nil && path != "" {
			return route
		}
		return t.running.Process
	}
}

// streamLimits checks grpc-max-streams and each route's max-streams. allShed is the value of the one counter that all limits share. It
// returns the number of streams and how many of them were shed, for the caller to subtract from its totals.
func (t *tuner) streamLimits(allShed float64) (streams, shed float64) {
	judge := func(c *spec.Component, key string, total, refused float64) {
		refused = min(refused, allShed-shed) // a handler may answer 503 too
		streams, shed = streams+total, shed+refused
		observed := outOf(refused, total, "streams") + " were refused"
		switch {
		case c.Setting(key) == nil || total == 0:
		case exceeds(refused, total, toleratedRefusals):
			t.add(requestsRefused, Contradicted, c, key, "%s; add replicas, or if they have memory to spare, %s",
				observed, t.raise(c, key, raisedLimit(c.Budget().Numbers[key], refused, total)))
		default:
			t.addFewRefused(requestsRefused, c, key, total, observed)
		}
	}
	judge(t.running.Process, setting.KeyGRPCMaxStreams, t.metrics.histogram(grpcCallDuration, labels{"call_type": "stream"}).count,
		t.metrics.histogram(grpcCallDuration, labels{"call_type": "stream", "error_type": "RESOURCE_EXHAUSTED"}).count)
	for _, route := range t.running.In(catalog.Routes) {
		if route.Kind() == catalog.StreamRoute {
			own := t.requestsUnder(route)
			judge(route, setting.KeyMaxStreams, own.histogram(requestDuration, nil).count,
				own.histogram(requestDuration, labels{"http_response_status_code": "503"}).count)
		}
	}
	return streams, shed
}
