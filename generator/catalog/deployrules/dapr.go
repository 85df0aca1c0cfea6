package deployrules

import (
	"fmt"
	"slices"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// sidecarPorts are daprd's defaults for HTTP, health, metrics, gRPC and other sidecars.
var sidecarPorts = []float64{3500, 3501, 9090, 50001, 50002}

// sidecarPortsFree reports a service port that Dapr's sidecar also uses. It is for platforms on which the two share an address.
func sidecarPortsFree(d deployment) {
	if len(clientsWith(d.Sheet, setting.KeyRetriedBy, "dapr")) == 0 {
		return
	}
	for _, key := range []string{setting.KeyPort, setting.KeyGRPCPort, setting.KeyAdminPort} {
		if port := d.Term(d.Process(), key, setting.Port); port.Known && slices.Contains(sidecarPorts, port.Value) {
			d.Report(budget.Finding{
				Rule: "platform-limit", Settings: budget.Refs(port),
				Problem: fmt.Sprintf("on %s, Dapr's sidecar listens on %s too, and whichever starts second would exit", d.self.Name, port),
				Remedy:  fmt.Sprintf("give process.%s another port", key),
			})
		}
	}
}

func daprPolicyIgnored(d deployment) {
	for _, client := range clientsWith(d.Sheet, setting.KeyRetriedBy, "dapr") {
		d.Report(budget.Finding{
			Rule: "dapr-policy-unused", Warning: true,
			Settings: refTo(client, setting.KeyRetriedBy),
			Problem: fmt.Sprintf("%s leaves its retries and breaker to Dapr, and the Dapr that Container Apps manages takes no Resiliency resource",
				client.Name),
			Remedy: "make its retried-by process or containerapps, if it is to have them there",
		})
	}
}
