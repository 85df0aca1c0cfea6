//resgen:optional

package job

import (
	"context"
	"time"
)

// Lateness reports how far the job is behind its schedule. It reads the database, so it is right even if no replica runs the job.
//
// overdue is the time since the first run that was due after the last success. A job that has never succeeded has no
// such time on record. For it, overdue is zero, and neverSucceeded is true once its first run is due.
func (j *Job) Lateness(ctx context.Context) (overdue time.Duration, neverSucceeded bool, err error) {
	s, err := j.Status(ctx)
	if err != nil {
		return 0, false, err
	}
	failed := s.LastError != ""
	if s.LastSuccess.IsZero() {
		return 0, failed || !s.Due.After(s.now), nil
	}
	due := s.Due
	if first := j.schedule.Next(s.LastSuccess); failed && first.Before(due) { // Due moves on when a run is given up
		due = first
	}
	return max(s.now.Sub(due), 0), false, nil
}
