// Package cronspec parses a cron expression and its time zone. Both the resgen CLI and the running service use it.
package cronspec

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // a minimal image has no zone files

	cron "github.com/netresearch/go-cron"
)

const (
	// longestGap is in years, from one 29 February to the next when a century falls between.
	longestGap = 8
	// allHours has a bit for each hour of the day.
	allHours = 1<<24 - 1

	remedy = `write minute, hour, day of month, month and day of week, as crontab(5) has them, or one of @hourly, @daily, @weekly, @monthly and @yearly`
)

// As in crontab(5), a day matches if either of the two day fields does.
var parser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom).
	WithMaxSearchYears(longestGap)

// Expression is a parsed cron expression.
type Expression struct{ schedule *cron.SpecSchedule }

// UnmarshalText parses an expression. It rejects one that can never match, such as 30 February.
func (e *Expression) UnmarshalText(text []byte) error {
	unquoted := strings.Trim(string(text), `"'`) // a shell needs quotes in an env file, and Docker doesn't remove them
	fields := strings.ToLower(strings.Join(strings.Fields(unquoted), " "))
	if strings.Contains(fields, "tz=") {
		return fmt.Errorf("%q holds a time zone; give that as time-zone instead", text)
	}
	parsed, err := parser.Parse(fields)
	if err != nil {
		return fmt.Errorf("%q is not a cron expression (%w); %s", text, err, remedy)
	}
	schedule, onCalendar := parsed.(*cron.SpecSchedule)
	if !onCalendar {
		return fmt.Errorf("%q is an interval, and not a cron schedule; use schedule: interval, or %s", text, remedy)
	}
	if schedule.Next(time.Unix(0, 0).UTC()).IsZero() {
		return fmt.Errorf("%q names a day that never comes; check its day and month", text)
	}
	e.schedule = schedule
	return nil
}

// Next returns the first matching time later than after, by the zone's wall clock. A time that daylight saving skips is due
// after the clock change. A time that occurs twice is due only once, unless the expression matches every hour.
func (e Expression) Next(after time.Time, in Zone) time.Time {
	next := e.schedule.Next(after.In(in.location))
	if end := endOfRepeat(next); next.Before(end) && e.schedule.Hour&allHours != allHours {
		next = e.schedule.Next(end.Add(-time.Second))
	}
	return next.UTC()
}

// endOfRepeat returns the end of the repeated wall-clock period, if the last clock change before t turned the clocks back.
func endOfRepeat(t time.Time) time.Time {
	change, _ := t.ZoneBounds()
	_, offset := t.Zone()
	_, offsetBefore := change.Add(-time.Second).In(t.Location()).Zone()
	return change.Add(time.Duration(offsetBefore-offset) * time.Second)
}

// Zone is a time zone of the IANA database.
type Zone struct{ location *time.Location }

// UnmarshalText parses a zone name. It rejects the machine's local zone, which could differ between replicas.
func (z *Zone) UnmarshalText(text []byte) error {
	name := string(text)
	if strings.EqualFold(name, "UTC") {
		name = "UTC"
	}
	location, err := time.LoadLocation(name)
	if err != nil || location == time.Local || name == "localtime" {
		return fmt.Errorf("%q is not a time zone; write UTC, or a name such as Europe/Paris with its capitals", text)
	}
	z.location = location
	return nil
}
