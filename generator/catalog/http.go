package catalog

import (
	"slices"

	"github.com/resgen/resgen/templates/base/setting"
)

var httpClient = &Kind{
	Name: "http", Summary: "an HTTP API, called directly or through its SDK", Remote: true,
	Settings: slices.Concat(withHedging(withResiliencyPolicy(settingsWithMesh())), []*Setting{
		{
			Key: setting.KeyIdempotency, Type: setting.Text, Place: Structure, Default: "none",
			Applies: not(setsOpenAPIWithoutIdempotency),
			Help:    "whether the dependency deduplicates writes by key",
			Choices: []Choice{
				{"none", "POST and PATCH are sent once, and never retried"},
				{"key", "it honours Idempotency-Key, so every call can be retried"},
				openAPIChoice,
			},
		},
	}, openAPISettings, []*Setting{
		{
			Key: setting.KeyIdempotencyHeader, Type: setting.Text, Place: Structure, Optional: true,
			Applies: mayHaveKeys, Check: checkHeaderName,
			Help: "the header that carries the key, if not Idempotency-Key",
		},
		{
			Key: setting.KeyKeyLifetime, Type: setting.Duration, Group: Duplicates, Optional: true,
			Applies: mayHaveKeys,
			Help:    "how long the dependency remembers a key", Advice: "from its documentation; it is checked against redeliveries",
		},
		{
			Key: setting.KeyMaxResponseSize, Type: setting.Size, Group: Capacity,
			Help: "the largest response body that is read", Advice: "the largest valid response, with room to grow",
		},
		address("the base URL, with http:// or https://").withAddressForm(webAddress),
		optionalEnvVar(setting.KeyHealthPath, setting.Text, "a path for the readiness check to GET; without one, the check only connects"),
	}, authSettings(), fallbackSettings(staleFallback, endpointFallback, customFallback)),
	Code: Code{
		Package: "httpclient",
		SpecFields: func(a Answers) map[string]any {
			fields := remoteSpecFields(a, map[string]string{"KeyHeader": setting.KeyIdempotencyHeader})
			if UsesOpenAPI(a) {
				delete(fields, "KeyHeader") // each operation has its own
				return fields
			}
			fields["Keyed"] = a.Text(setting.KeyIdempotency) == "key"
			return fields
		},
		TestKit: "httpclient/httpclienttest",
		Fake:    Fake{Package: "httpclient/httpstandin", Func: "New"},
		Stub:    "client/stubs/http.go.tmpl",
	},
	Deploy: Deployment{Dapr: DaprProtocol{Port: 3500, RetryField: "httpStatusCodes", RetryCodes: "408,429,502-504"}},
}
