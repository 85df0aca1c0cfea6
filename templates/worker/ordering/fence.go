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

// Fence wraps a delivery so that, if renewals keep failing, Renew returns ErrLost shortly before the lease expires. That stops
// the handler on a replica that is cut off from the broker, before another replica gets the message and the ones after it.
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

// deadline is when the lease is treated as lost. It leaves the handler half a renewal period to stop.
func (f *fence) deadline() time.Time { return f.renewed.Add(f.lease - f.period()/2) }

func (f *fence) expired() bool { return time.Now().After(f.deadline()) }

func (f *fence) Renew(ctx context.Context) error {
	if f.expired() { // the process was frozen; a broker may confirm a renewal even after giving the message to another replica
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
