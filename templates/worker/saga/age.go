//resgen:optional

package saga

import (
	"context"
	"time"
)

// OldestUnfinished returns the age of the oldest saga that hasn't ended and isn't parked (waiting for an operator), or zero.
func (s *Saga) OldestUnfinished(ctx context.Context) (time.Duration, error) {
	var millis int64
	err := s.store.QueryRow(ctx, `SELECT coalesce(`+s.now+` - min(started_at), 0) FROM resgen_sagas WHERE `+thisComponent+` AND wake_at IS NOT NULL`,
		s.spec.Service, s.spec.Name).Scan(&millis)
	return time.Duration(millis) * time.Millisecond, err
}
