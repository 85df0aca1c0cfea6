package saga

import (
	"slices"

	"github.com/resgen/resgen/templates/worker/lease"
)

// State says whether a saga is running its steps or their compensations, or how it ended.
type State string

// The states.
const (
	Running      State = "running"
	Compensating State = "compensating"
	Completed    State = "completed"
	Compensated  State = "compensated"
)

// Ended reports whether nothing more will happen.
func (s State) Ended() bool { return s == Completed || s == Compensated }

// position is a saga's place among the steps that it started with.
type position struct {
	steps []string
	step  string
	state State
}

// next is the position after the current step has been done, or undone.
func (p position) next() position {
	switch i := slices.Index(p.steps, p.step); {
	case p.state == Running && i == len(p.steps)-1:
		p.state = Completed
	case p.state == Running:
		p.step = p.steps[i+1]
	case i <= 0:
		p.state = Compensated
	default:
		p.step = p.steps[i-1]
	}
	return p
}

// afterFailure is the position after a final failure of the current step. If the step may have had an effect
// (inDoubt), it is compensated too.
func (p position) afterFailure(inDoubt bool) position {
	p.state = Compensating
	if inDoubt {
		return p
	}
	return p.next()
}

// columns returns the column values that store this position, reset the attempt counts and release the lease.
func (p position) columns() lease.Columns {
	columns := lease.Fresh().With(lease.Released(0)).With(lease.Columns{"step": p.step, "state": string(p.state)})
	if p.state.Ended() {
		columns["wake_at"], columns["ended_at"] = nil, lease.FromNow(0)
	}
	return columns
}
