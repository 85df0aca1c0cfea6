package filereceipt

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"example.com/ledger/internal/deps"
	"example.com/ledger/internal/platform/consumer"
)

// Handler stores the receipts that the payment consumer sent through its outbox.
type Handler struct{}

// New runs once, at startup.
func New(*deps.Deps) (*Handler, error) {
	return &Handler{}, nil
}

// Handle inserts the receipt. One in 20 fails on its first delivery, which gives later receipts a chance to overtake it.
func (*Handler) Handle(ctx context.Context, tx *sql.Tx, m consumer.Message) error {
	var id, account string
	var number int
	if _, err := fmt.Sscan(string(m.Body), &id, &account, &number); err != nil {
		return consumer.Permanent(err)
	}
	if number%20 == 1 && m.Delivery == 1 {
		return errors.New("the receipt was refused")
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO receipts (id, account, number) VALUES ($1, $2, $3)`, id, account, number)
	return err
}
