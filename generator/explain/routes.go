package explain

import (
	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/templates/base/setting"
)

// route builds the chart of a route: a part of the API that has limits of its own.
func (ch *chart) route() {
	pattern, grace := ch.self.Text(setting.KeyPattern), ch.number(ch.spec.Process, setting.KeyShutdownGrace)
	if ch.self.Kind() == catalog.StreamRoute {
		ending := ch.own(setting.KeyWriteTimeout)
		ch.draw(Seconds, span(setting.KeyWriteTimeout, knownZero, segment{"ending in the drain", finishing, ending}), limit(setting.KeyShutdownGrace, grace, ending, below))
		ch.addFact("requests", "%s, with no deadline", pattern)
		ch.totalForReplicas(perReplicaLimit{label: "streams", key: setting.KeyMaxStreams, unit: Count})
		return
	}
	timeout, usual := ch.own(setting.KeyRequestTimeout), ch.number(ch.spec.Process, setting.KeyRequestTimeout)
	ch.draw(Seconds, span(setting.KeyRequestTimeout, knownZero, segment{"request", working, timeout}), limit(setting.KeyShutdownGrace, grace, timeout, atMost))
	if ch.allKnown(setting.KeyMaxRequestSize) {
		pattern += ", with a body of up to " + ch.self.Text(setting.KeyMaxRequestSize)
	}
	ch.addFact("requests", "%s", pattern)
	if timeout.known && usual.known {
		ch.addNumberFact("deadline", timeout.value, "%s, in place of the API's %s", Seconds.format(timeout.value), Seconds.format(usual.value))
	}
	for _, client := range ch.spec.In(catalog.Clients) { // the validation rules compare clients only with the API-wide request-timeout
		call := ch.number(client, setting.KeyTotalTimeout).plus(ch.number(client, setting.KeyFallbackTimeout))
		if timeout.known && call.known && call.value >= timeout.value && client.Text(setting.KeyBackground) != "true" {
			ch.addNumberFact("slow call", call.value, "a call to %s can take %s, so this deadline may cut it off", client.Name, Seconds.format(call.value))
		}
	}
}

// longestRequest returns the longest request-timeout of the process or any route.
func (ch *chart) longestRequest() amount {
	longest := ch.number(ch.spec.Process, setting.KeyRequestTimeout)
	for _, route := range ch.spec.In(catalog.Routes) {
		longest = longest.max(ch.number(route, setting.KeyRequestTimeout))
	}
	return longest
}

// grpcLimits adds Facts on the concurrency limits of a process that serves gRPC.
func (ch *chart) grpcLimits() {
	if !catalog.ServesGRPC(ch.self) {
		return
	}
	if inFlight := ch.own(setting.KeyMaxInFlight); inFlight.known && catalog.ServesHTTP(ch.self) {
		ch.addNumberFact("in flight", inFlight.value, "%s in each replica, HTTP and unary gRPC together", decimal(inFlight.value))
	}
	ch.totalForReplicas(perReplicaLimit{label: "gRPC streams", key: setting.KeyGRPCMaxStreams, unit: Count})
}
