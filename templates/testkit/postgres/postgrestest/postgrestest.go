// Package postgrestest tests a PostgreSQL client under faults, on a real server and through its real driver.
package postgrestest

import (
	"testing"

	"github.com/resgen/resgen/templates/client/postgres"
	"github.com/resgen/resgen/templates/testkit/sqlstore/sqlstoretest"
	"github.com/resgen/resgen/templates/testkit/testenv/testpostgres"
)

// Run runs sqlstoretest.Conform on the PostgreSQL server that the project's other tests use. Its cases skip if there is none.
func Run(t *testing.T, open sqlstoretest.Constructor) {
	t.Run("on PostgreSQL", func(t *testing.T) {
		sqlstoretest.Conform(t, sqlstoretest.Database{Driver: postgres.Driver(), Create: testpostgres.Database}, open)
	})
}
