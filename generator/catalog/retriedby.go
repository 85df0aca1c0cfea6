package catalog

import (
	"cmp"
	"slices"

	"github.com/resgen/resgen/generator/catalog/deployrules"
	"github.com/resgen/resgen/templates/base/setting"
)

// RetriesInProcess reports whether a client's own guard makes its retries, and not a mesh or the vendor's SDK.
func RetriesInProcess(client Answers) bool { return is(setting.KeyRetriedBy, "", "process")(client) }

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
	Key: setting.KeyDaprAppID, Type: setting.Name, Place: Structure, Applies: is(setting.KeyRetriedBy, "dapr"), Check: checkToken,
	Help: "the dependency's Dapr app ID",
}

// settingsWithMesh are remoteSettings for a kind that can hand its retries and breaker to a mesh. Dapr's policy is
// written from the same numbers, which then have no environment variables, since the process would ignore them.
func settingsWithMesh() []*Setting {
	settings := []*Setting{retriedBy, daprAppID}
	for _, s := range remoteSettings() {
		switch s.Key {
		case setting.KeyTotalTimeout, setting.KeyMaxConcurrent, setting.KeyMaxWait:
			settings = append(settings, s)
		case setting.KeyRateLimit, setting.KeyRateLimitStore, setting.KeyRateLimitFallback,
			setting.KeyRetryBudget, // these count attempts, which the process wouldn't see
			setting.KeyJitter:      // Dapr's is fixed
			settings = append(settings, s.when(RetriesInProcess))
		default:
			settings = append(settings, s.when(RetriesInProcess), forLayer("dapr", s, daprHelp[s.Key]))
		}
	}
	return settings
}

var daprHelp = map[string]string{
	setting.KeyBackoffBase: "equal to backoff-max for a constant delay; if lower, Dapr uses its own delays, which grow from 500ms if backoff-max allows",
}

// withResiliencyPolicy lets Container Apps retry a client's calls. It is for HTTP alone, since the policy matches no gRPC status.
// The policy is written from the client's numbers, which then have no environment variables.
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
			all = append(all, forLayer(deployrules.ContainerApps, s, help))
		}
	}
	return all
}

// forLayer returns a copy of a setting for clients that another layer retries. An empty help keeps the setting's own.
// A library's default is still offered but never applied, since that library isn't what retries.
func forLayer(layer string, s *Setting, help string) *Setting {
	return s.with(func(s *Setting) {
		s.Place, s.Applies = Structure, is(setting.KeyRetriedBy, layer)
		s.Help, s.Offers = cmp.Or(help, s.Help), slices.Clone(s.Offers)
		for i := range s.Offers {
			s.Offers[i].Library = false
		}
	})
}
