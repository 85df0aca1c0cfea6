package pgxdb

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

var (
	errNoMoreResults = errors.New("the batch has no more results")
	errBatchTx       = errors.New("a batch can't begin a transaction of its own; send it inside the store's Tx")
)

func sendBatch(ctx context.Context, to sender, batch *pgx.Batch) pgx.BatchResults {
	texts := make([]string, batch.Len())
	for i, queued := range batch.QueuedQueries {
		texts[i] = queued.SQL
	}
	results := &batchResults{queued: batch.QueuedQueries}
	// The store parses the text to tell whether the batch writes. The line break ends any trailing SQL comment.
	results.err = to.send(ctx, &call{text: strings.Join(texts, "\n;"), run: func(ctx context.Context, conn *pgx.Conn) error {
		// Send a copy: pgx modifies the queued statements, and would run the caller's callbacks on each attempt.
		attempt := *batch
		attempt.QueuedQueries = nil
		results.unread = nil
		for _, queued := range batch.QueuedQueries {
			attempt.Queue(queued.SQL, queued.Arguments...).Fn = func(sent pgx.BatchResults) error {
				result, err := readAll(sent.Query())
				results.unread = append(results.unread, result)
				return err
			}
		}
		sent := conn.SendBatch(ctx, &attempt)
		if err := sent.Close(); sent.Tx() == nil {
			return err
		}
		return errors.Join(errBatchTx, conn.Close(ctx)) // which rolls back
	}})
	return results
}

// batchResults implements pgx.BatchResults on results that have already been read into memory.
type batchResults struct {
	queued []*pgx.QueuedQuery // those whose results are unread
	unread []*rows
	err    error
}

func (b *batchResults) next() *rows {
	if b.err != nil {
		return &rows{err: b.err}
	}
	if len(b.queued) == 0 {
		return &rows{err: errNoMoreResults}
	}
	result := b.unread[0]
	b.queued, b.unread = b.queued[1:], b.unread[1:]
	return result
}

func (b *batchResults) Exec() (pgconn.CommandTag, error) {
	result := b.next()
	return result.tag, result.err
}

func (b *batchResults) Query() (pgx.Rows, error) {
	result := b.next()
	return result, result.err
}

func (b *batchResults) QueryRow() pgx.Row { return firstRow{b.next()} }
func (*batchResults) Tx() pgx.Tx          { return nil }

// Close runs the callbacks of the statements whose results are unread.
func (b *batchResults) Close() error {
	for b.err == nil && len(b.queued) > 0 {
		left := len(b.queued)
		if callback := b.queued[0].Fn; callback != nil {
			b.err = callback(b)
		}
		if len(b.queued) == left {
			b.next()
		}
	}
	return b.err
}
