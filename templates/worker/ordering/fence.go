//resgen:optional

package ordering

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/resgen/resgen/templates/worker/broker"
)

var errLeaseEnded = broker.Lost(errors.New("its lease could not be renewed in time"))

// Fence returns a delivery whose Renew gives ErrLost before a lease that can't be renewed ends. That stops the handler of
// a replica that is cut off from the broker, before another replica gets the message and then its successors.
func Fence(d broker.Delivery, lease time.Duration) broker.Delivery { return newFence(d, lease) }

type fence struct {
	broker.Delivery
	lease   time.Duration
	renewed time.Time // the delivery's arrival, or the start of the last renewal that succeeded
}

func newFence(d broker.Delivery, lease time.Duration) *fence {
	return &fence{Delivery: d, lease: lease, renewed: time.Now()}
}

func (f *fence) period() time.Duration { return f.lease / broker.RenewalsPerLease }

// deadline leaves the handler half a period to stop.
func (f *fence) deadline() time.Time { return f.renewed.Add(f.lease - f.period()/2) }

func (f *fence) expired() bool { return time.Now().After(f.deadline()) }

func (f *fence) Renew(ctx context.Context) error {
	if f.expired() { // the process was frozen, and a broker may confirm the renewal of a message that it has given to another
		return errLeaseEnded
	}
	ctx, cancel := context.WithDeadline(ctx, f.deadline())
	defer cancel()
	began := time.Now()
	err := f.Delivery.Renew(ctx)
	if err == nil {
		f.renewed = began
	} else if time.Until(f.deadline()) < f.period() { // the next renewal would be too late
		return fmt.Errorf("%w: %w", errLeaseEnded, err)
	}
	return err
}

func (f *fence) Redelivered() bool {
	flagged, ok := f.Delivery.(interface{ Redelivered() bool })
	return ok && flagged.Redelivered()
}
