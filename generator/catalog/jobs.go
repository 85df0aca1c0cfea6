package catalog

import (
	"fmt"
	"slices"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
	"github.com/resgen/resgen/templates/worker/job/cronspec"
)

// Jobs are scheduled work. A job's kind is its type of schedule.
var Jobs = &Section{
	Key: budget.Jobs, Noun: "job", Summary: "scheduled work, which one replica runs at a time", Role: true,
	KindKey: setting.KeySchedule, KindHelp: "what decides when a run is due",
	Kinds: []*Kind{intervalJob, cronJob},
	Settings: slices.Concat([]*Setting{
		slowLatency, jobOverdue,
		linkTo(storeLink, setting.KeyStore, "the database that holds the job's lease and progress"),
		{
			Key: setting.KeyRunTimeout, Type: setting.Duration, Group: Handling,
			Help: "the deadline of one attempt at a run", Advice: "well above your slowest run",
		},
	}, leaseSettings("run", "the most attempts at one run; after that the job waits for its next due time")),
}

var intervalJob = &Kind{
	Name: "interval", Summary: "at a fixed interval, starting at once",
	Settings: []*Setting{{
		Key: setting.KeyInterval, Type: setting.Duration, Group: Schedule,
		Help: "the time from one run's due time to the next", Advice: "how stale the job's result may get",
	}},
	Code: jobCode("job"),
}

var cronJob = &Kind{
	Name: "cron", Summary: "at the times that a cron expression gives",
	Settings: []*Setting{
		{
			Key: setting.KeyCron, Type: setting.Text, Group: Schedule,
			Check: func(text string) error { return new(cronspec.Expression).UnmarshalText([]byte(text)) },
			Help:  "when runs are due: minute, hour, day of month, month, day of week", Advice: "as in crontab(5), or @daily and the like",
		},
		{
			Key: setting.KeyTimeZone, Type: setting.Text, Group: Schedule, Default: "UTC",
			Check: func(text string) error { return new(cronspec.Zone).UnmarshalText([]byte(text)) },
			Help:  "the zone whose clock the cron expression follows", Advice: "UTC, unless the run belongs to a local day",
		},
	},
	Code: jobCode("job/crontab"),
}

func jobCode(settingsPackage string) Code {
	return Code{Package: settingsPackage, TestKit: "job/jobtest", Stub: "worker/stubs/job.go.tmpl"}
}

// leaseSettings returns the lease and retry settings of jobs and sagas. work names the unit of work in help texts, and
// lastAttempt is the help for max-attempts.
func leaseSettings(work, lastAttempt string) []*Setting {
	return []*Setting{
		{
			Key: setting.KeyLease, Type: setting.Duration, Group: Handling, Derive: deriveLease,
			Help: "how long a killed replica's " + work + " waits before another takes it over", Advice: "longer than any pause of the store or the process",
		},
		{
			Key: setting.KeyMaxAttempts, Type: setting.Count, Group: Attempts,
			Help: lastAttempt, Advice: "enough to outlast a transient error; a crash counts as one too",
		},
		backoffBase(Attempts, "the second attempt"),
		backoffMax(Attempts, "attempts", "how late the "+work+" may be and still be useful"),
		jitter(Attempts),
	}
}

func deriveLease(holder Answers) (Offer, bool) {
	store := linked(holder, setting.KeyStore, budget.Clients)
	total, known := store.Numbers[setting.KeyTotalTimeout]
	if !known {
		return Offer{}, false
	}
	return Offer{
		Value:  setting.FormatDuration(budget.RenewalsPerLease * total),
		Source: fmt.Sprintf("%d x the total-timeout of %s, the least that fits", budget.RenewalsPerLease, store.Name),
	}, true
}
