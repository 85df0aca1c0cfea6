package catalog

import (
	"maps"
	"slices"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// Clients are the dependencies. A new kind is one entry here.
var Clients = &Section{
	Key: budget.Clients, Noun: "client", Summary: "a dependency that the service calls",
	KindKey: setting.KeyKind, KindHelp: "what the dependency is",
	Kinds: []*Kind{httpClient, grpcClient, postgresStore, sqliteStore, redisClient, sdkClient}, Settings: slices.Concat(clientSettings, clientOverloadSettings, failureRateSettings),
}

var clientSettings = []*Setting{
	readiness, background, slowLatency, peakRate,
	{
		Key: setting.KeyQuotaRate, Type: setting.PerPeriod, Place: Structure, Group: Capacity, Optional: true, Applies: hasServer,
		Help: "the calls that the dependency allows all replicas together", Advice: "from its documentation or your contract",
	},
	{
		Key: setting.KeyQuotaConnections, Type: setting.Count, Place: Structure, Group: Capacity, Optional: true, Applies: hasServer,
		Help: "the connections that the dependency allows all replicas together", Advice: "its limit, less what its other users take",
	},
}

// hasServer is false for SQLite, the one kind that runs inside the process.
func hasServer(a Answers) bool { return a.Text(setting.KeyKind) != "sqlite" }

// specFields maps each field of a Spec to the value of its setting. It omits settings that are empty or "none".
func specFields(a Answers, keys map[string]string) map[string]any {
	fields, choices := map[string]any{}, a.Budget().Choices
	for field, key := range keys {
		if text := choices[key]; text != "" && text != "none" {
			fields[field] = text
		}
	}
	return fields
}

// remoteSpecFields is specFields plus the fields that HTTP and gRPC clients share.
func remoteSpecFields(a Answers, keys map[string]string) map[string]any {
	fields := specFields(a, keys)
	maps.Copy(fields, specFields(a, map[string]string{
		"Auth": setting.KeyAuth, "AuthHeader": setting.KeyAuthHeader, "Fallback": setting.KeyFallback, "DaprAppID": setting.KeyDaprAppID,
	}))
	if UsesOAuth2(a) {
		delete(fields, "Auth") // an OAuth2 client is built by a separate constructor
	}
	if !RetriesInProcess(a) {
		fields["BehindMesh"] = true
	}
	return fields
}
