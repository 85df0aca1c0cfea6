package catalog

import (
	"github.com/resgen/resgen/templates/base/setting"
)

// The values of the process's protocol setting. The third value is the constant Both.
const (
	ProtocolHTTP = "http"
	ProtocolGRPC = "grpc"
)

// ServesHTTP reports whether the process has resgen's HTTP server.
func ServesHTTP(process Answers) bool {
	return servesAPI(process) && process.Text(setting.KeyProtocol) != ProtocolGRPC
}

// ServesGRPC reports whether the process has resgen's gRPC server.
func ServesGRPC(process Answers) bool {
	protocol := process.Text(setting.KeyProtocol)
	return servesAPI(process) && (protocol == ProtocolGRPC || protocol == Both)
}

var grpcServerSettings = []*Setting{
	{
		Key: setting.KeyProtocol, Type: setting.Text, Place: Structure, Optional: true, Applies: servesAPI,
		Help: "serve gRPC, beside HTTP or in its place",
		Choices: []Choice{
			{ProtocolHTTP, "only HTTP, and none of gRPC's modules"},
			{ProtocolGRPC, "only gRPC, with the standard health service"},
			{Both, "HTTP on port, and gRPC on grpc-port"},
		},
	},
	{
		Key: setting.KeyGRPCPort, Type: setting.Port, Group: Ports, Applies: ServesGRPC,
		Help: "the port that the gRPC server listens on", Advice: "whichever your platform routes to",
		Offers: []Offer{{Value: "50051", Source: "the port in gRPC's own examples"}},
	},
	{
		Key: setting.KeyGRPCMaxStreams, Type: setting.Count, Group: Requests, Applies: ServesGRPC,
		Help: "how many gRPC streams are open at once; the rest are refused", Advice: "peak open streams, divided by the replicas running during a rollout",
	},
}
