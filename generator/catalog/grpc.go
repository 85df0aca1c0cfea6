package catalog

import (
	"slices"
	"strings"

	"github.com/resgen/resgen/templates/base/setting"
)

var grpcClient = &Kind{
	Name: "grpc", Summary: "a gRPC service, called through its generated stubs", Remote: true,
	Settings: slices.Concat(withHedging(settingsWithMesh()), []*Setting{
		methodList(setting.KeyReadMethods, "methods with no effect, which may be retried or answered stale"),
		methodList(setting.KeyIdempotentMethods, "methods with one effect however often they arrive, which may be retried"),
		{
			Key: setting.KeyMaxResponseSize, Type: setting.Size, Group: Capacity,
			Help: "the largest message that is received", Advice: "the largest valid response, with room to grow",
			Offers: []Offer{{Value: "4MiB", Source: "grpc-go's default", Library: true}},
		},
		address("HOST:PORT for TLS, or http://HOST:PORT for none").
			withAddressForm(addressForm{schemes: []string{"http", "https", "grpcs", "dns", "unix"}, schemeOptional: true}),
		optionalEnvVar(setting.KeyHealthService, setting.Text, "the service that the readiness check asks about, if not the whole server"),
	}, authSettings(), fallbackSettings(staleFallback, endpointFallback, customFallback)),
	Code: Code{
		Package: "grpcclient",
		SpecFields: func(a Answers) map[string]any {
			return remoteSpecFields(a, map[string]string{"ReadMethods": setting.KeyReadMethods, "IdempotentMethods": setting.KeyIdempotentMethods})
		},
		TestKit: "grpcclient/grpcclienttest",
		Fake:    Fake{Package: "grpcclient/grpcstandin", Func: "New"},
		Stub:    "client/stubs/grpc.go.tmpl",
	},
	Deploy: Deployment{Dapr: DaprProtocol{Port: 50001, RetryField: "gRPCStatusCodes", RetryCodes: "4,8,14"}},
}

func methodList(key, help string) *Setting {
	return &Setting{
		Key: key, Type: setting.Text, Place: Structure, Optional: true, List: true, Check: checkMethods,
		Help: help, Advice: "package.Service/Method or package.Service/*, with commas between",
	}
}

var checkMethod = matching(`^/?\w+(\.\w+)*/(\w+|\*)$`,
	"is not a gRPC method; write package.Service/Method or package.Service/*, with commas between")

func checkMethods(list string) error {
	return checkEach(strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' }), checkMethod)
}
