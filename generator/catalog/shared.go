package catalog

import "github.com/resgen/resgen/templates/base/setting"

// This file declares the settings that several sections have.

var readiness = &Setting{
	Key: setting.KeyReadiness, Type: setting.Text, Place: Structure, Default: "degrade",
	Help: "what /readyz does while this is down",
	Choices: []Choice{
		{"degrade", "reports it, and stays ready"},
		{"startup", "waits for its first answer, then behaves like degrade"},
		{"require", "answers 503, so a shared outage makes every instance unready"},
	},
}

var background = &Setting{
	Key: setting.KeyBackground, Type: setting.Bool, Place: Structure, Optional: true,
	Help: "no API request waits for it, so its calls may outlast request-timeout",
}

var (
	requestTimeout = &Setting{
		Key: setting.KeyRequestTimeout, Type: setting.Duration, Group: Requests,
		Help: "the deadline of each API request", Advice: "just under the time that your callers and load balancer wait",
	}
	maxRequestSize = &Setting{
		Key: setting.KeyMaxRequestSize, Type: setting.Size, Group: Requests,
		Help: "the largest request body; a larger one gets 413", Advice: "your largest legitimate payload, with room to grow",
		Offers: []Offer{{Value: "1MiB", Source: "nginx's default client_max_body_size"}},
	}
)

// backoffBase returns the setting for the first delay. first names what follows that delay in the help text, such as "the
// first retry".
func backoffBase(group Group, first string) *Setting {
	return &Setting{
		Key: setting.KeyBackoffBase, Type: setting.Duration, Group: group,
		Help: "the delay before " + first + "; it doubles each time", Advice: "about as long as a transient error lasts",
	}
}

// backoffMax returns the setting for the longest delay. repeats names what is delayed in the help text, such as "retries".
func backoffMax(group Group, repeats, advice string) *Setting {
	return &Setting{
		Key: setting.KeyBackoffMax, Type: setting.Duration, Group: group,
		Help: "the cap on the delay between " + repeats, Advice: advice,
	}
}

func jitter(group Group) *Setting {
	return &Setting{
		Key: setting.KeyJitter, Type: setting.Fraction, Group: group,
		Help: "the fraction by which each delay varies at random", Advice: "enough to keep replicas from retrying in step",
		Offers: []Offer{{Value: "0.2", Source: "gRPC's connection backoff protocol"}},
	}
}

func sweepInterval(rows string) *Setting {
	return &Setting{
		Key: setting.KeySweepInterval, Type: setting.Duration, Group: Duplicates,
		Help: "how often expired " + rows + " are deleted", Advice: "often enough that each sweep is small",
	}
}

func sweepBatch(rows string) *Setting {
	return &Setting{
		Key: setting.KeySweepBatch, Type: setting.Count, Group: Duplicates,
		Help: "how many " + rows + " one statement deletes", Advice: "few enough that the statement is as quick as an ordinary query",
	}
}

// linkTo is a setting whose value names another component.
func linkTo(target *Link, key, help string) *Setting {
	return &Setting{Key: key, Type: setting.Text, Place: Structure, Link: target, Help: help}
}
