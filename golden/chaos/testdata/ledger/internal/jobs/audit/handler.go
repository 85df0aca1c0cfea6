package audit

import (
	"context"
	"database/sql"
	"strconv"
	"time"

	"example.com/ledger/internal/deps"
	"example.com/ledger/internal/platform/job"
)

const batchesPerRun = 5

// Handler records each batch of each run.
type Handler struct{}

// New runs once, at startup.
func New(*deps.Deps) (*Handler, error) { return &Handler{}, nil }

// Run ignores cancellation, so that only the database can stop a replica that has lost the job's lease to another.
func (*Handler) Run(ctx context.Context, run *job.Run) error {
	ctx = context.WithoutCancel(ctx)
	for batch, _ := strconv.Atoi(run.Progress); batch < batchesPerRun; batch++ {
		if run.Stopping() {
			return job.ErrPaused
		}
		time.Sleep(300 * time.Millisecond) // so that most faults come in mid-run
		err := run.Advance(ctx, func(ctx context.Context, tx *sql.Tx) (string, error) {
			_, err := tx.ExecContext(ctx, `INSERT INTO batches (due, batch) VALUES ($1, $2)`, run.Due.UnixMilli(), batch)
			return strconv.Itoa(batch + 1), err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
