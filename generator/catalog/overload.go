package catalog

import "github.com/resgen/resgen/templates/base/setting"

// HasAdaptiveLimit reports whether a client, or the process's API, has an adaptive concurrency limit.
func HasAdaptiveLimit(a Answers) bool { return a.Text(setting.KeyAdaptiveLimit) == "true" }

var clientOverloadSettings = overloadSettings("calls", setting.KeyMinConcurrent, setting.KeyMaxConcurrent)

var serverOverloadSettings = onlyWhen(servesAPI,
	append(overloadSettings("requests", setting.KeyMinInFlight, setting.KeyMaxInFlight), slowLatency.when(HasAdaptiveLimit))...)

func overloadSettings(work, floorKey, ceilingKey string) []*Setting {
	return []*Setting{
		{
			Key: setting.KeyAdaptiveLimit, Type: setting.Bool, Place: Structure, Group: Overload, Optional: true,
			Help: "under overload, admits fewer " + work + " than " + ceilingKey + ", and sheds background work first",
		},
		{
			Key: setting.KeyLatencyTarget, Type: setting.Duration, Group: Overload, Applies: HasAdaptiveLimit,
			Help: "the adaptive limit falls when over a tenth of " + work + " take longer", Advice: "about twice the slowest healthy answers (p99)",
		},
		{
			Key: floorKey, Type: setting.Count, Group: Overload, Applies: HasAdaptiveLimit,
			Help: "the lowest that the adaptive limit goes", Advice: "the peak's " + work + " per second, times their p99 latency in seconds",
		},
	}
}
