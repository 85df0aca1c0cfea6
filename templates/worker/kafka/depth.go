//resgen:optional

package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Depth is the group's lag: the offsets past its committed positions, over all partitions.
func (s *subscription) Depth(ctx context.Context) (lag int64, err error) {
	var committed kadm.OffsetResponses
	err = s.client.roundTrip(ctx, func(ctx context.Context) (err error) {
		committed, err = kadm.NewClient(s.client.shared).FetchOffsets(ctx, s.group)
		if errors.Is(err, kerr.GroupIDNotFound) { // no member has joined yet
			return nil
		}
		return errors.Join(err, committed.Error())
	})
	if err != nil {
		return 0, err
	}
	offsetRanges, err := s.client.offsetRanges(ctx, s.queue.Name)
	for id, offsetRange := range offsetRanges {
		position, _ := committed.Lookup(s.queue.Name, id) // with no committed offset, the group starts at the first record
		lag += max(offsetRange.end-max(position.At, offsetRange.first), 0)
	}
	return lag, err
}
