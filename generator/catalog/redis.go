package catalog

import (
	"slices"

	"github.com/resgen/resgen/templates/base/setting"
)

var redisClient = &Kind{
	Name: "redis", Summary: "a Redis or Valkey server, such as a cache",
	Settings: slices.Concat(guardSettings, []*Setting{
		retryBudget,
		address("redis://USER:PASSWORD@HOST:PORT/DB, or rediss:// for TLS").
			withAddressForm(addressForm{schemes: []string{"redis", "rediss", "valkey", "valkeys", "unix"}}),
	}, tlsFiles, fallbackSettings(customFallback), []*Setting{redisTopology}),
	Code: Code{
		Package:    "redisclient",
		SpecFields: redisSpecFields,
		TestKit:    "redisclient/redisclienttest",
		Fake:       Fake{Package: "redisclient/redisstandin", Func: "New"},
		Stub:       "client/stubs/redis.go.tmpl",
	},
	Deploy: Deployment{Container: redisContainer, SpareConnections: 1},
}

var redisTopology = &Setting{
	Key: setting.KeyTopology, Type: setting.Text, Place: Structure, Optional: true,
	Help: "how several servers work together; leave it out for one address that always reaches the primary",
	Choices: []Choice{
		{"sentinel", "Sentinels name the primary; the URL lists them, with ?master_name=NAME"},
		{"cluster", "keys are sharded over the nodes of a Redis or Valkey Cluster"},
	},
}

func redisSpecFields(a Answers) map[string]any {
	switch a.Text(setting.KeyTopology) {
	case "sentinel":
		return map[string]any{"Topology": Identifier("Sentinel")}
	case "cluster":
		return map[string]any{"Topology": Identifier("Cluster")}
	}
	return nil
}

func redisContainer(host, password string) Container {
	return Container{
		Image:       "redis:8-alpine",
		Command:     []string{"redis-server", "--requirepass", password},
		Environment: map[string]string{"REDISCLI_AUTH": password},
		Data:        "/data",
		Check:       []string{"redis-cli", "-e", "ping"},
		URL:         "redis://default:" + password + "@" + host + ":6379",
	}
}
