package sqlstoretest

import (
	"database/sql/driver"
	"sync"
	"time"

	"modernc.org/sqlite"
)

const clockFunction = "test_clock"

var registerClock = sync.OnceFunc(func() {
	sqlite.MustRegisterScalarFunction(clockFunction, 0, func(*sqlite.FunctionContext, []driver.Value) (driver.Value, error) {
		return time.Now().UnixMilli(), nil
	})
})

// SQLiteOnTestClock returns a SQLite Database whose SQL reads the time from synctest's fake clock, so that leases stored in it
// expire when the test sleeps.
func SQLiteOnTestClock() Database {
	registerClock()
	db := SQLite()
	db.Driver.Dialect.NowMillis = clockFunction + "()"
	return db
}
