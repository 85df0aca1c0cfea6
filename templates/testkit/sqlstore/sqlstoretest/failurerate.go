//resgen:optional

package sqlstoretest

import (
	"log/slog"
	"testing"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/testkit/guard/guardtest"
)

// RunFailureRate tests the failure-rate circuit breaker of the database client that open builds.
func RunFailureRate(t *testing.T, open Constructor) {
	runWith(t, open, guardtest.ByFailureRate, Cases{"four failures in five open the breaker": func(_ *testing.T, f *Fixture) {
		for i := range f.Settings().BreakerMinCalls {
			if i%5 == 0 {
				f.WantError(f.transact(false), nil)
			} else {
				f.WantError(f.transact(true), ErrDropped)
			}
		}
		f.WantError(f.transact(false), guard.ErrOpen)
	}})
}

// runWith runs the cases on SQLite, after applying change to the database client's settings.
func runWith(t *testing.T, open Constructor, change func(guard.Settings) guard.Settings, cases Cases) {
	db := SQLite()
	db.Driver.SkipProjectMigrations = true
	db.Run(t, func(d sqlstore.Driver, s sqlstore.Settings, log *slog.Logger) (*sqlstore.Store, error) {
		s.Settings = change(s.Settings)
		return open(d, s, log)
	}, cases)
}

// transact runs an empty transaction. If fail is true, it cuts the connection to the database first.
func (f *Fixture) transact(fail bool) error {
	if f.Link.Heal(); fail {
		f.Link.Cut()
	}
	return f.Hold(f.t.Context(), succeed)
}
