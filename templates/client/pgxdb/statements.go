package pgxdb

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Exec runs one statement that writes. If its reply is lost, it is not repeated, and the error matches sqlstore.ErrOutcomeUnknown.
func (d *DB) Exec(ctx context.Context, query string, args ...any) (pgconn.CommandTag, error) {
	return exec(ctx, d, query, args)
}

// Query runs a query and reads all its rows. It is retried like sqlstore.Query. The returned rows' Err reports the same error.
func (d *DB) Query(ctx context.Context, query string, args ...any) (pgx.Rows, error) {
	result := read(ctx, d, query, args)
	return result, result.err
}

// QueryRow is Query for the first row.
func (d *DB) QueryRow(ctx context.Context, query string, args ...any) pgx.Row {
	return firstRow{read(ctx, d, query, args)}
}

// SendBatch sends the statements together, as one call. They all apply or none does, so if one fails, all report its error.
func (d *DB) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	return sendBatch(ctx, d, batch)
}

// CopyFrom streams rows into a table, as one call. It isn't retried once it has read from the source.
func (d *DB) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, source pgx.CopyFromSource) (count int64, err error) {
	watched := &watchedSource{CopyFromSource: source}
	var failure error
	err = d.send(ctx, &call{text: "COPY " + table.Sanitize(), writes: true, run: func(ctx context.Context, conn *pgx.Conn) error {
		if watched.started { // a retry would copy only the rest of the rows
			return fmt.Errorf("COPY can't be retried, since its source was read: %w", failure)
		}
		count, failure = conn.CopyFrom(ctx, table, columns, watched)
		return failure
	}})
	if err != nil {
		return 0, err
	}
	return count, nil
}

// sender is the store or a transaction.
type sender interface {
	send(context.Context, *call) error
}

func exec(ctx context.Context, to sender, query string, args []any) (tag pgconn.CommandTag, err error) {
	err = to.send(ctx, &call{text: query, writes: true, run: func(ctx context.Context, conn *pgx.Conn) (err error) {
		tag, err = conn.Exec(ctx, query, args...)
		return err
	}})
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	return tag, nil
}

func read(ctx context.Context, to sender, query string, args []any) (result *rows) {
	err := to.send(ctx, &call{text: query, run: func(ctx context.Context, conn *pgx.Conn) (err error) {
		result, err = readAll(conn.Query(ctx, query, args...))
		return err
	}})
	if err != nil {
		return &rows{err: err}
	}
	return result
}

var errCopying = errors.New("the transaction's connection is busy with a COPY; read what its source needs before CopyFrom")

type watchedSource struct {
	pgx.CopyFromSource
	started bool
}

func (s *watchedSource) Next() bool {
	s.started = true
	return s.CopyFromSource.Next()
}
