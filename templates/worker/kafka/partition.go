package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// position is what a group commits for a partition.
type position struct {
	kgo.EpochOffset     // of the first record that isn't finished
	deliveries      int // how many deliveries of that record count towards max-deliveries
}

// partition is the state of a partition that is assigned to this process. subscription.mu guards it.
type partition struct {
	id int32

	records   []*kgo.Record // fetched and unfinished, in order
	lastFetch int           // how many of them the latest fetch brought
	paused    bool          // the SDK fetches no more for now

	position, committed position
	backlogEnd          int64 // the high watermark at this process's first fetch of the partition

	inFlight bool      // the first record has been delivered and not yet settled
	due      time.Time // when the first record may be delivered
	revoking bool      // a rebalance is waiting to take the partition
}

// add buffers records, and reports whether the buffer is full. It holds two fetches: one to work on, and one in reserve.
func (p *partition) add(records []*kgo.Record) (full bool) {
	full = len(p.records) > 0
	p.records, p.lastFetch = append(p.records, records...), len(records)
	return full
}

func (p *partition) ready() bool { return len(p.records) > 0 && !p.inFlight && !p.revoking }

// deliveries returns how often the first record has been delivered.
func (p *partition) deliveries() int {
	if p.position.Offset != p.records[0].Offset {
		return 0
	}
	return p.position.deliveries
}

// keepFirst keeps the position at the first record, with a new count.
func (p *partition) keepFirst(deliveries int) {
	first := p.records[0]
	p.position = position{kgo.EpochOffset{Epoch: first.LeaderEpoch, Offset: first.Offset}, deliveries}
}

// advance finishes the first record. Nothing else moves the position past a record.
func (p *partition) advance() {
	first := p.records[0]
	p.position = position{EpochOffset: kgo.EpochOffset{Epoch: first.LeaderEpoch, Offset: first.Offset + 1}}
	p.records[0] = nil
	p.records = p.records[1:]
}
