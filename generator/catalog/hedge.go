package catalog

import (
	"slices"

	"github.com/resgen/resgen/templates/base/setting"
)

var hedgeDelay = &Setting{
	Key: setting.KeyHedgeDelay, Type: setting.Duration, Group: Attempts,
	Applies: func(a Answers) bool { return WhyNoHedging(a) == "" },
	Help:    "how long a read waits for its answer before a second attempt races the first",
	Advice:  "the 95th percentile of its reads, so that about 1 in 20 is sent twice",
}

// withHedging adds hedge-delay to a kind's settings. Hedged attempts count against the retry budget, so setting
// hedge-delay makes retry-budget required.
func withHedging(settings []*Setting) []*Setting {
	i := slices.IndexFunc(settings, func(s *Setting) bool { return s.Key == setting.KeyRetryBudget })
	hedges := func(a Answers) bool { return a.Named(setting.KeyHedgeDelay) && WhyNoHedging(a) == "" }
	required := settings[i].with(func(s *Setting) {
		s.Optional, s.Help = false, "the most retries and hedges for each call, on average"
	})
	return slices.Replace(settings, i, i+1, append(optionalFeature(hedgeDelay), settings[i].when(not(hedges)), required.when(hedges))...)
}

// WhyNoHedging says why a client can't hedge its reads. It is empty if the client can.
func WhyNoHedging(client Answers) string {
	switch kind := client.Text(setting.KeyKind); {
	case kind == "sdk":
		return "an SDK's call writes to your own variables, which two attempts can't share (an SDK that runs on an http client is hedged)"
	case kind != "http" && kind != "grpc":
		return "a second attempt would add load to the same database or cache, and resgen can't tell that a statement or command only reads"
	case !RetriesInProcess(client):
		return "with retried-by: " + client.Text(setting.KeyRetriedBy) + " that layer would retry each hedge too, outside any retry budget"
	case projectKind(client) == worker.Name:
		return "a worker calls it from handlers, jobs and saga steps, where a call makes one attempt"
	}
	return ""
}
