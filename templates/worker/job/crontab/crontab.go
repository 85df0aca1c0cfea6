// Package crontab implements job.Schedule with a cron expression.
package crontab

import (
	"time"

	"github.com/resgen/resgen/templates/worker/job"
	"github.com/resgen/resgen/templates/worker/job/cronspec"
)

// Settings are read from the environment variables of a job with a cron schedule.
type Settings struct {
	job.Limits
	Cron     cronspec.Expression `env:"CRON"`
	TimeZone cronspec.Zone       `env:"TIME_ZONE"`
}

// First returns the first matching time after now, so a new job doesn't run at once.
func (s Settings) First(now time.Time) time.Time { return s.Next(now) }

// Next is the first time that matches and is later than after.
func (s Settings) Next(after time.Time) time.Time { return s.Cron.Next(after, s.TimeZone) }
