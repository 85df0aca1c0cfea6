// Package pgxidempotency lets handlers behind the idempotency middleware use a pgx.Tx, if the store is configured for pgx.
package pgxidempotency

import (
	"database/sql"
	"net/http"

	"github.com/jackc/pgx/v5"

	"github.com/resgen/resgen/templates/client/pgxdb"
	"github.com/resgen/resgen/templates/service/idempotency"
)

// TxHandler is an [idempotency.TxHandler] that takes a pgx.Tx.
type TxHandler = func(w http.ResponseWriter, r *http.Request, tx pgx.Tx) error

// Keys is the middleware of package idempotency, with a pgx.Tx for RequireTx.
type Keys struct {
	*idempotency.Keys
	db *pgxdb.DB
}

// New wraps middleware whose store is db.
func New(db *pgxdb.DB, keys *idempotency.Keys) *Keys { return &Keys{keys, db} }

// RequireTx is [idempotency.Keys.RequireTx]: the handler's writes and its response commit in one transaction.
func (k *Keys) RequireTx(handle TxHandler) http.Handler {
	return k.Keys.RequireTx(func(w http.ResponseWriter, r *http.Request, tx *sql.Tx) error { return handle(w, r, k.db.PgxTx(tx)) })
}
