package bookpayment

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"

	"example.com/ledger/internal/deps"
	"example.com/ledger/internal/platform/consumer"
	"example.com/ledger/internal/platform/guard"
	"example.com/ledger/internal/platform/outbox"
	"example.com/ledger/internal/sagas/settlement"
)

// Handler records a payment in the database, and sends a receipt message through the outbox.
type Handler struct {
	d *deps.Deps
}

// New runs once, at startup.
func New(d *deps.Deps) (*Handler, error) {
	return &Handler{d: d}, nil
}

// Handle writes first, so that every failure has both a row and a message to roll back.
func (h *Handler) Handle(ctx context.Context, tx *sql.Tx, m consumer.Message) error {
	var payment struct {
		Account                      string
		Seconds                      float64
		Saga, Refused, Flaky, Poison bool
	}
	if err := json.Unmarshal(m.Body, &payment); err != nil {
		return consumer.Permanent(err)
	}
	if _, err := tx.ExecContext(ctx, `INSERT INTO payments (id) VALUES ($1)`, m.Key); err != nil {
		return err
	}
	// The account's row stays locked until the commit, so its receipts enter the outbox in the order of their numbers.
	var number int
	err := tx.QueryRowContext(ctx, `INSERT INTO accounts VALUES ($1, 1) ON CONFLICT (id) DO UPDATE SET receipts = accounts.receipts + 1
		RETURNING receipts`, payment.Account).Scan(&number)
	if err != nil {
		return err
	}
	receipt := outbox.Message{Body: fmt.Appendln(nil, m.Key, payment.Account, number)}
	if os.Getenv("ORDERED") == "true" {
		receipt.OrderingKey = payment.Account
	}
	if err := h.d.Receipts.Enqueue(guard.WithOperation(ctx, "send-receipt"), tx, receipt); err != nil {
		return err
	}
	if payment.Saga {
		if _, err := h.d.Settlement.StartTx(ctx, tx, m.Key, settlement.Data{Refused: payment.Refused}); err != nil {
			return err
		}
	}
	// The replicas share this call's rate limit through the database that holds the transaction.
	if err := h.d.Rates.JSON(ctx, http.MethodGet, "/", nil, nil); err != nil {
		return err
	}
	// Sleep inside PostgreSQL, where the test can see which replica is busy.
	if _, err := tx.ExecContext(ctx, `SELECT pg_sleep($1)`, payment.Seconds); err != nil {
		return err
	}
	if payment.Poison || payment.Flaky && m.Delivery == 1 {
		return errors.New("the payment was refused")
	}
	return nil
}
