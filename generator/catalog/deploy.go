package catalog

import (
	"slices"

	"github.com/resgen/resgen/generator/catalog/deployrules"
	"github.com/resgen/resgen/templates/base/setting"
)

// Deploy holds the platforms that the service is deployed to. The process reads none of its settings.
var Deploy = &Section{
	Key: deployrules.Section, Noun: "deploy", Summary: "a Dockerfile, and the files that run the service on a platform",
	KindHelp: "where the service runs",
	Kinds:    []*Kind{kubernetes, containerApps, appService, compose},
}

var kubernetes = &Kind{
	Name: deployrules.Kubernetes, Summary: "Kubernetes manifests, for kustomize",
	Rules: withMountRule(deployrules.Kubernetes, deployrules.KubernetesRules),
	Settings: asStructure(replicaSettings, probes(
		Offer{Value: "10s", Source: "Kubernetes' default periodSeconds", Library: true},
		Offer{Value: "3", Source: "Kubernetes' default failureThreshold", Library: true},
	), []*Setting{
		{
			Key: setting.KeyCPURequest, Type: setting.Cores, Group: Resources,
			Help: "the CPU that the scheduler reserves for a replica", Advice: "what one replica uses under its usual load",
		},
		cpuLimit,
		{
			Key: setting.KeyMemoryRequest, Type: setting.Size, Group: Resources,
			Help: "the memory that the scheduler reserves for a replica", Advice: "a replica's peak, since memory can't be throttled",
		},
		memoryLimit, goMemoryLimit, mountedFiles,
		{
			Key: setting.KeyVolumeSize, Type: setting.Size, Group: Resources, Applies: ifSetOr(setting.KeyVolumeSize, hasSQLite),
			Help: "the size of the volume that holds the SQLite files", Advice: "your data, the remembered keys and the write-ahead log, with room",
		},
		{
			Key: setting.KeyMaxUnavailable, Type: setting.CountOrZero, Group: Replicas,
			Help: "how many replicas a node drain may take out at once", Advice: "at least one, and few enough that the rest carry the peak",
		},
		{
			Key: setting.KeyServiceBusNamespace, Type: setting.Name, Group: Scaling, Check: checkNamespace,
			Applies: ifSetOr(setting.KeyServiceBusNamespace, scalesOnServiceBus),
			Help:    "the Service Bus namespace that KEDA watches", Advice: "the first label of its host name",
		},
	}),
}

var containerApps = &Kind{
	Name: deployrules.ContainerApps, Summary: "Azure Container Apps, in Bicep or Terraform",
	Rules: withMountRule(deployrules.ContainerApps, deployrules.ContainerAppsRules),
	Settings: asStructure(replicaSettings, probes(
		Offer{Value: "10s", Source: "Container Apps' default periodSeconds", Library: true},
		Offer{Value: "3", Source: "Container Apps' default failureThreshold", Library: true},
	), []*Setting{
		ingress("other apps in the same environment", "whoever can reach the environment, which may be the internet"),
		cpuLimit.withAdvice("what a replica needs at its peak, in steps of a quarter core"),
		memoryLimit.with(func(s *Setting) { s.Derive = deriveMemoryLimit }),
		goMemoryLimit,
	}, scrapeSettings, azureSettings, []*Setting{mountedFiles}),
}

var compose = &Kind{
	Name: deployrules.Compose, Summary: "Docker Compose, with the real stores and brokers",
	Rules: withMountRule(deployrules.Compose, deployrules.ComposeRules),
	Settings: asStructure([]*Setting{cpuLimit, memoryLimit, goMemoryLimit, mountedFiles}, probes(
		Offer{Value: "30s", Source: "Docker's default health check interval", Library: true},
		Offer{Value: "3", Source: "Docker's default health check retries", Library: true},
	)),
}

// asStructure joins lists of settings and sets their Place to Structure, which means that the process doesn't read them.
func asStructure(lists ...[]*Setting) []*Setting {
	all := slices.Concat(lists...)
	for i, s := range all {
		all[i] = s.with(func(s *Setting) { s.Place = Structure })
	}
	return all
}

var (
	image = &Setting{
		Key: setting.KeyImage, Type: setting.Text, Check: checkImage,
		Help: "the container image, as REGISTRY/NAME:TAG", Advice: "where you will push what the Dockerfile builds",
	}
	cpuLimit = &Setting{
		Key: setting.KeyCPULimit, Type: setting.Cores, Group: Resources,
		Help: "the most CPU that a replica gets", Advice: "well above its peak, since throttling uses up part of every deadline",
	}
	memoryLimit = &Setting{
		Key: setting.KeyMemoryLimit, Type: setting.Size, Group: Resources,
		Help: "the memory at which a replica is killed", Advice: "its peak with every request and message slot full, with room",
	}
	goMemoryLimit = &Setting{
		Key: setting.KeyGoMemoryLimit, Type: setting.Size, Group: Resources, Optional: true,
		Help: "GOMEMLIMIT, if not nine tenths of memory-limit", Advice: "lower, if much memory lies outside Go's heap, as SQLite's does",
	}
)

// replicaSettings are shared by the platforms that run several replicas.
var replicaSettings = []*Setting{
	image,
	{
		Key: setting.KeySplit, Type: setting.Bool, Optional: true, Applies: servesAPI,
		Help: "run the API and the background work as separate workloads, by ROLE",
	},
	{
		Key: setting.KeyAutoscale, Type: setting.Text, Default: deployrules.Fixed,
		Help: "what adds replicas",
		Choices: []Choice{
			{deployrules.Fixed, "nothing; their number is fixed"},
			{deployrules.OnCPU, "CPU use"},
			{deployrules.OnQueue, "the depth of the consumers' queues, through KEDA"},
			{deployrules.OnBoth, "whichever of those two asks for more"},
		},
	},
	{
		Key: setting.KeyReplicas, Type: setting.Count, Group: Replicas,
		Help: "how many replicas run, or the fewest when they scale", Advice: "enough to carry the peak with one of them gone",
	},
	{
		Key: setting.KeyBackgroundReplicas, Type: setting.Count, Group: Replicas, Optional: true, Applies: isSplit,
		Help: "replicas of the background work, if not as many as of the API", Advice: "enough to work off the peak's backlog in time",
	},
	{
		Key: setting.KeyMaxReplicas, Type: setting.Count, Group: Scaling, Applies: scales,
		Help: "the most replicas that autoscaling may run", Advice: "as many as your dependencies can take; each has its own pools",
	},
	{
		Key: setting.KeyBackgroundMaxReplicas, Type: setting.Count, Group: Scaling, Optional: true,
		Applies: func(a Answers) bool { return isSplit(a) && scales(a) },
		Help:    "the most replicas of the background work, if not max-replicas", Advice: "as many as your stores and brokers can take",
	},
	{
		Key: setting.KeyTargetCPU, Type: setting.Fraction, Group: Scaling,
		Applies: func(a Answers) bool { return deployrules.ScalesOnCPU(a.Text(setting.KeyAutoscale)) },
		Help:    "the share of its reserved CPU above which replicas are added", Advice: "low enough to absorb more load while new replicas start",
		Offers: []Offer{{Value: "0.8", Source: "the HorizontalPodAutoscaler's default"}},
	},
	{
		Key: setting.KeyTargetBacklog, Type: setting.Count, Group: Scaling, Applies: scalesOnQueue,
		Help: "the autoscaler's target number of queued messages per replica", Advice: "what one replica handles in the delay that you can accept",
	},
}

func probes(period, failures Offer) []*Setting {
	return []*Setting{
		{
			Key: setting.KeyProbePeriod, Type: setting.Duration, Group: Probes, Offers: []Offer{period},
			Help: "how often a replica's health is probed", Advice: "a fraction of the time that a dead replica may go unnoticed",
		},
		{
			Key: setting.KeyProbeFailures, Type: setting.Count, Group: Probes, Offers: []Offer{failures},
			Help: "how many failed probes in a row count as down", Advice: "more than one, so that one slow probe restarts nothing",
		},
		{
			Key: setting.KeyStartupTimeout, Type: setting.Duration, Group: Probes,
			Help: "how long a new replica has before failed probes count", Advice: "your slowest start on a busy machine, with room",
		},
	}
}
