package catalog

import "github.com/resgen/resgen/templates/base/setting"

// These settings describe the service's load and its dependencies. The process never reads them. resgen uses them to
// propose timeouts, retry counts and limits.
var (
	callerWait = &Setting{
		Key: setting.KeyCallerWait, Type: setting.Duration, Place: Structure, Group: Facts, Optional: true,
		Help: "how long the API's callers wait for an answer", Advice: "the shortest timeout of your callers and your load balancer",
	}
	peakRate = &Setting{
		Key: setting.KeyPeakRate, Type: setting.PerPeriod, Place: Structure, Group: Facts, Optional: true,
		Help: "the most requests, calls or messages that one replica gets", Advice: "your busiest moment, divided by your replicas",
	}
	outage = &Setting{
		Key: setting.KeyOutage, Type: setting.Duration, Place: Structure, Group: Facts, Optional: true,
		Help: "the longest outage of a dependency that work should survive", Advice: "about as long as a failover or a rollback takes",
	}
	slowLatency = &Setting{
		Key: setting.KeySlowLatency, Type: setting.Duration, Place: Structure, Group: Facts, Optional: true,
		Help: "how long the work takes when it is slow but healthy", Advice: "the 99th percentile of one call, message, run or step",
	}
)
