// Package ledger holds the settings and the database transaction that the baseline consumers share. They are compared with a
// generated inbox consumer, which records each message's key in the same transaction as the message's effect.
package ledger

import (
	"context"
	"database/sql"
	"log"
	"time"

	"github.com/caarlos0/env/v11"
	_ "github.com/jackc/pgx/v5/stdlib" // the generated store's driver
)

// Ledger records each message once.
type Ledger struct {
	DatabaseURL string        `env:"DB_URL"`
	Connections int           `env:"DB_MAX_CONCURRENT"`
	BrokerURL   string        `env:"EVENTS_URL"`
	Queue       string        `env:"PLACED_QUEUE"`
	Stream      string        `env:"PLACED_STREAM"`
	Concurrency int           `env:"PLACED_CONCURRENCY"`
	Timeout     time.Duration `env:"PLACED_HANDLER_TIMEOUT"`
	Lease       time.Duration `env:"PLACED_LEASE"`
	// Prefetch lets the client library buffer its default number of messages, instead of one for each worker.
	Prefetch bool `env:"PREFETCH"`

	db *sql.DB
}

// Open reads the settings from environment variables, and opens the database.
func Open() *Ledger {
	l := Must(env.ParseAs[Ledger]())
	l.db = Must(sql.Open("pgx", l.DatabaseURL))
	l.db.SetMaxOpenConns(l.Connections)
	l.db.SetMaxIdleConns(l.Connections)
	return &l
}

// Record inserts the message's key and its row in the effects table in one transaction, unless the key is already recorded.
func (l *Ledger) Record(key string, body []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), l.Timeout)
	defer cancel()
	tx, err := l.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	claim, err := tx.ExecContext(ctx, `INSERT INTO resgen_inbox (service, consumer, message_key, recorded_at)
		VALUES ($1, $2, $3, CAST(extract(epoch FROM statement_timestamp()) * 1000 AS BIGINT)) ON CONFLICT DO NOTHING`,
		"ledger", "placed", key)
	if err != nil {
		return err
	}
	if inserted, err := claim.RowsAffected(); err != nil || inserted == 0 {
		return err
	}
	if _, err := tx.ExecContext(ctx, "INSERT INTO effects (message_key, body) VALUES ($1, $2)", key, body); err != nil {
		return err
	}
	return tx.Commit()
}

// Check exits the process on an error. None is expected during a benchmark.
func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Must is Check for a call with a result.
func Must[T any](result T, err error) T {
	Check(err)
	return result
}
