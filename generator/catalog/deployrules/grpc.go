package deployrules

import (
	"slices"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

func (d deployment) protocol() string { return d.Process().Choices[setting.KeyProtocol] }

// ingressCarriesGRPC rejects the gRPC setups that don't work on Container Apps, whose ingress forwards requests to one port.
func ingressCarriesGRPC(d deployment) {
	switch {
	case d.protocol() == "both":
		d.Report(budget.Finding{
			Rule: "platform-limit", Settings: refTo(d.Process(), setting.KeyProtocol),
			Problem: "process.protocol (both) needs two ports, and the HTTP ingress of Container Apps forwards to one",
			Remedy:  "make it http or grpc, or deploy to kubernetes",
		})
	case d.protocol() == "grpc" && d.isOn(setting.KeyAPIManagement):
		d.Report(budget.Finding{
			Rule: "platform-limit", Settings: slices.Concat(refTo(d.self, setting.KeyAPIManagement), refTo(d.Process(), setting.KeyProtocol)),
			Problem: "the API that resgen publishes in API Management is an HTTP one, and process.protocol is grpc",
			Remedy:  "set deploy.containerapps.api-management=false, and call the ingress directly",
		})
	}
}

// noGRPC rejects a gRPC server on App Service.
func noGRPC(d deployment) {
	if d.protocol() == "grpc" || d.protocol() == "both" {
		d.Report(budget.Finding{
			Rule: "platform-limit", Settings: refTo(d.Process(), setting.KeyProtocol),
			Problem: "process.protocol (" + d.protocol() + ") serves gRPC, and the files for App Service route only HTTP/1.1",
			Remedy:  "make it http, or deploy to kubernetes, or to containerapps with protocol grpc",
		})
	}
}
