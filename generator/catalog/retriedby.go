package catalog

import (
	"cmp"
	"slices"

	"github.com/resgen/resgen/generator/catalog/deployrules"
	"github.com/resgen/resgen/templates/base/setting"
)

// RetriesInProcess reports whether the service itself retries a client's calls, and not a mesh, the platform or the vendor's SDK.
func RetriesInProcess(client Answers) bool {
	return hasValue(setting.KeyRetriedBy, "", "process")(client)
}

var retriedBy = &Setting{
	Key: setting.KeyRetriedBy, Type: setting.Text, Place: Structure, Default: "process", Optional: true,
	Help: "the one layer that retries and holds the breaker",
	Choices: []Choice{
		{"process", "this service"},
		{"dapr", "its Dapr sidecar, by a policy written from these numbers"},
		{"mesh", "another service mesh, which you configure"},
	},
}

var daprAppID = &Setting{
	Key: setting.KeyDaprAppID, Type: setting.Name, Place: Structure, Applies: hasValue(setting.KeyRetriedBy, "dapr"), Check: checkToken,
	Help: "the dependency's Dapr app ID",
}

// settingsWithMesh returns remoteSettings for a kind of client that can leave its retries and breaker to a mesh. With Dapr, the retry
// and breaker settings are written into Dapr's policy. They then have no environment variables, since the process would ignore them.
func settingsWithMesh() []*Setting {
	settings := []*Setting{retriedBy, daprAppID}
	for _, s := range remoteSettings() {
		switch s.Key {
		case setting.KeyTotalTimeout, setting.KeyMaxConcurrent, setting.KeyMaxWait:
			settings = append(settings, s)
		case setting.KeyRateLimit, setting.KeyRateLimitStore, setting.KeyRateLimitFallback,
			setting.KeyRetryBudget, // these count attempts, and the process can't see the mesh's attempts
			setting.KeyJitter:      // Dapr's jitter can't be configured
			settings = append(settings, s.when(RetriesInProcess))
		default:
			settings = append(settings, s.when(RetriesInProcess), forRetryLayer("dapr", s, daprHelp[s.Key]))
		}
	}
	return settings
}

var daprHelp = map[string]string{
	setting.KeyBackoffBase: "equal to backoff-max for a constant delay; if lower, Dapr uses its own delays, which grow from 500ms if backoff-max allows",
}

// withResiliencyPolicy lets Container Apps retry a client's calls. It is only for HTTP, since a resiliency policy can't match a gRPC
// status. The client's retry and breaker settings are written into the policy, and then have no environment variables.
func withResiliencyPolicy(settings []*Setting) (all []*Setting) {
	helpInPolicy := map[string]string{
		setting.KeyAttemptTimeout:  "Container Apps' connection timeout, and one attempt's share of its response timeout",
		setting.KeyMaxRetries:      "how often Container Apps repeats a request, whatever its method",
		setting.KeyBackoffBase:     "",
		setting.KeyBackoffMax:      "",
		setting.KeyBreakerFailures: "how many errors in a row make Container Apps eject a replica of the called app",
		setting.KeyBreakerOpen:     "how long before a replica that Container Apps ejected may get traffic again",
	}
	for _, s := range settings {
		if s.Key == setting.KeyRetriedBy {
			s = s.with(func(s *Setting) {
				s.Choices = append(slices.Clone(s.Choices), Choice{deployrules.ContainerApps, "Container Apps, by a policy written from these numbers"})
			})
		}
		all = append(all, s)
		if help, inPolicy := helpInPolicy[s.Key]; inPolicy && s.Place == Variable {
			all = append(all, forRetryLayer(deployrules.ContainerApps, s, help))
		}
	}
	return all
}

// forRetryLayer returns a copy of a setting for clients whose calls are retried by layer, such as Dapr. An empty help
// keeps the setting's own. A library's default is still suggested, but --library-defaults doesn't apply it, since that
// library doesn't do the retrying.
func forRetryLayer(layer string, s *Setting, help string) *Setting {
	return s.with(func(s *Setting) {
		s.Place, s.Applies = Structure, hasValue(setting.KeyRetriedBy, layer)
		s.Help, s.Offers = cmp.Or(help, s.Help), slices.Clone(s.Offers)
		for i := range s.Offers {
			s.Offers[i].Library = false
		}
	})
}
