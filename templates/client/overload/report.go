package overload

import (
	"context"
	"log/slog"
	"time"
)

// Counts say what became of the work that was offered.
type Counts struct {
	ShedRequests, ShedBackground  int64
	Served, Abandoned, Overloaded int64
}

// Status is a limiter's state, with its counts since it was made.
type Status struct {
	Limit, InFlight int
	// Collapsed says that in the latest report more of the admitted work was abandoned or overloaded than was served.
	Collapsed bool
	Counts
}

// Status is for metrics. It also writes a log line that is due, which otherwise waits for the next piece of work.
func (l *Limiter) Status() Status {
	l.mu.Lock()
	defer l.unlockAndReport(context.Background())
	l.limit.recoverIfIdle()
	return Status{
		Limit: l.limit.value(), InFlight: l.inFlight[Request] + l.inFlight[Background],
		Collapsed: l.report.collapsed, Counts: l.report.total,
	}
}

// report sums up an overload once a period. A line for each refusal would add to the load.
type report struct {
	total, logged Counts
	pending       bool      // there is something to log
	due           time.Time // zero unless an overload is being reported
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

// unlockAndReport logs outside the lock, so that a slow log holds up one caller and not all of them.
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
