//resgen:optional

package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
)

// InTx reports whether calls under ctx join an open transaction of this store.
func (s *Store) InTx(ctx context.Context) bool {
	outer := s.scopeOf(ctx)
	return outer != nil && outer.lifetime.Err() == nil
}

// CheckTx returns an error unless tx is an open transaction of this store.
func (s *Store) CheckTx(tx *sql.Tx) error {
	if _, open := s.open.Load(tx); !open {
		return fmt.Errorf("tx is not an open transaction of store %s; pass the one that this store gave to the handler or Tx function", s.name)
	}
	return nil
}
