package catalog

import (
	"slices"

	"github.com/resgen/resgen/templates/base/setting"
)

var sdkClient = &Kind{
	Name: "sdk", Summary: "a vendor's library that makes its own connections", Remote: true,
	Settings: slices.Concat(retriesOnlyIf(RetriesInProcess, remoteSettings()), []*Setting{
		sdkRetriedBy,
		optionalEnvVar(setting.KeyURL, setting.Secret, "the address to give the SDK, if not its built-in one"),
		optionalEnvVar(setting.KeyToken, setting.Secret, "a key to give the SDK, if it takes one"),
	}, fallbackSettings(customFallback)),
	Code: Code{
		Package: "sdkclient",
		SpecFields: func(a Answers) map[string]any {
			return map[string]any{"RetriesItself": !RetriesInProcess(a)}
		},
		TestKit: "sdkclient/sdkclienttest",
		Fake:    Fake{Package: "httpclient/httpstandin", Func: "New"},
		Stub:    "client/stubs/sdk.go.tmpl",
	},
}

// WrapsSDK reports whether a client's calls are made by a third-party library that the user supplies.
func WrapsSDK(client Answers) bool { return client.Text(setting.KeyKind) == sdkClient.Name }

// sdkRetriedBy has no default: most SDKs retry, and a wrong guess multiplies the load in an outage.
var sdkRetriedBy = &Setting{
	Key: setting.KeyRetriedBy, Type: setting.Text, Place: Structure,
	Help: "the one layer that retries",
	Choices: []Choice{
		{"process", "this service; the SDK has no retries, or you turn them off"},
		{"sdk", "the SDK retries by itself, all within one attempt-timeout"},
	},
}
