package saga

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/sqlstore"
)

// ErrUnwritten is what a generated step returns until you implement it. The saga is parked: it waits at that
// step until an operator resumes it.
var ErrUnwritten = errors.New("the step is not written yet")

var (
	errRejected        = errors.New("rejected")
	errRejectedNil     = errors.New("saga.Reject was given nil; pass it the reason, and return plain nil for a success")
	errUndecodableData = errors.New("the saga's data doesn't fit this release's type")
)

// Reject marks a failure as final, and says that this attempt had no effect, as when a card is declined.
// From a step it starts the compensation at once, and from a compensation it parks the saga.
//
// Passing nil is a mistake. The step is still rejected, since it may have failed and continuing would be unsafe. It may also
// have succeeded, so it is compensated too.
func Reject(err error) error {
	return fmt.Errorf("%w: %w", errRejected, cmp.Or(err, errRejectedNil))
}

// Step is one attempt at a step or its compensation.
type Step struct {
	// ID is the one that the saga was started with.
	ID string
	// Attempt counts from 1.
	Attempt int
	// Failure tells a compensation why the saga is being compensated.
	Failure string
	// InDoubt tells a compensation that its step never reported success. The step's calls may or may not have had
	// their effect; its changes to the data, and its OnCommit work, were not kept.
	InDoubt bool

	forward  guard.Work
	onCommit []sqlstore.TxFunc
}

// OnCommit registers work to run in the transaction that records this step's success, after the step has returned nil.
// Whatever work writes to the saga's store, through tx or with the context it is given, is therefore written exactly once.
// An error from work fails the step.
func (s *Step) OnCommit(work sqlstore.TxFunc) { s.onCommit = append(s.onCommit, work) }

// ForwardKey returns the idempotency key that the step (not its compensation) used, or would have used, for a call with this
// operation name. When InDoubt is set, a compensation can use it to ask the called service whether that call took effect.
func (s *Step) ForwardKey(operation string) (string, error) {
	return guard.Key(guard.WithOperation(guard.WithWork(context.Background(), s.forward), operation))
}

// Func is a step or a compensation. Its changes to data are stored if it succeeds.
type Func[Data any] func(ctx context.Context, step *Step, data *Data) error

// Definition is the code of one step.
type Definition struct {
	name     string
	do, undo action
}

// action is a Func that takes the data as stored JSON. It returns a function that encodes the changed data, to be
// called after the OnCommit functions.
type action func(ctx context.Context, step *Step, stored []byte) (encode func() ([]byte, error), err error)

// Define pairs a step with its compensation.
func Define[Data any](name string, do, undo Func[Data]) Definition {
	return Definition{name: name, do: do.onStored, undo: undo.onStored}
}

func (f Func[Data]) onStored(ctx context.Context, step *Step, stored []byte) (func() ([]byte, error), error) {
	data := new(Data)
	if err := json.Unmarshal(stored, data); err != nil {
		return nil, fmt.Errorf("%w: %w", errUndecodableData, err)
	}
	return func() ([]byte, error) { return json.Marshal(data) }, f(ctx, step, data)
}
