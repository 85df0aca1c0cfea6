package overload

import (
	"context"
	"log/slog"
	"time"
)

// Counts are the amounts of work that were shed, and that ended with each Outcome.
type Counts struct {
	ShedRequests, ShedBackground  int64
	Served, Abandoned, Overloaded int64
}

// Status is a limiter's state, with its counts since it was made.
type Status struct {
	Limit, InFlight int
	// Collapsed says that in the latest logged period, more admitted work was Abandoned or Overloaded than Served.
	Collapsed bool
	Counts
}

// Status returns the limiter's state, for metrics. It also logs any overload summary that is due, which would
// otherwise be logged only when the next work arrives.
func (l *Limiter) Status() Status {
	l.mu.Lock()
	defer l.unlockAndReport(context.Background())
	l.limit.recoverIfIdle()
	return Status{
		Limit: l.limit.value(), InFlight: l.inFlight[Request] + l.inFlight[Background],
		Collapsed: l.report.collapsed, Counts: l.report.total,
	}
}

// report collects counts for one log line per ReportEvery during an overload. A line for each rejection would add to the load.
type report struct {
	total, logged Counts
	pending       bool      // there is something to log
	due           time.Time // when to log next; zero unless an overload is being reported
	collapsed     bool
}

func (r *report) countShed(priority Priority) {
	r.begin()
	if priority == Request {
		r.total.ShedRequests++
	} else {
		r.total.ShedBackground++
	}
}

func (r *report) countEnded(outcome Outcome, limitIsLowered bool) {
	if limitIsLowered && (outcome == Abandoned || outcome == Overloaded) {
		r.begin()
	}
	switch outcome {
	case Served:
		r.total.Served++
	case Abandoned:
		r.total.Abandoned++
	case Overloaded:
		r.total.Overloaded++
	}
}

func (r *report) begin() {
	r.pending = true
	if r.due.IsZero() {
		r.logged = r.total
	}
}

// unlockAndReport releases l.mu and then logs a summary if one is due, so that a slow log delays one caller and not all of them.
func (l *Limiter) unlockAndReport(ctx context.Context) {
	r := &l.report
	if r.due.IsZero() && !r.pending || time.Now().Before(r.due) {
		l.mu.Unlock()
		return
	}
	served, abandoned, overloaded := r.total.Served-r.logged.Served, r.total.Abandoned-r.logged.Abandoned, r.total.Overloaded-r.logged.Overloaded
	requests, background := r.total.ShedRequests-r.logged.ShedRequests, r.total.ShedBackground-r.logged.ShedBackground
	limit, isFirst, isOver := l.limit.value(), r.due.IsZero(), !r.pending
	*r = report{total: r.total, logged: r.total, collapsed: !isFirst && !isOver && abandoned+overloaded > served}
	if !isOver {
		r.due = time.Now().Add(l.settings.ReportEvery)
	}
	collapsed := r.collapsed
	l.mu.Unlock()

	level, message := slog.LevelWarn, "shedding load, and serving what is admitted"
	switch {
	case isFirst:
		message = "overload began"
	case isOver:
		level, message = slog.LevelInfo, "no longer shedding load"
	case collapsed:
		level, message = slog.LevelError, "collapsing: most admitted work is wasted"
	case requests+background == 0:
		message = "some admitted work is wasted, and nothing is shed"
	}
	l.log.Log(ctx, level, message, "limit", limit, "min", l.settings.Min, "max", l.settings.Max,
		"served", served, "abandoned", abandoned, "overloaded", overloaded, "shed_requests", requests, "shed_background", background)
}
