//resgen:optional

package sqlitestandin

import (
	"github.com/resgen/resgen/templates/client/sqlite"
	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/dev/dev"
)

// InPlaceOfPostgres returns a fake that uses a SQLite file for a PostgreSQL store. Starting it replaces *driver with SQLite's, so
// read *driver only afterwards. SQL that only PostgreSQL understands fails on it.
func InPlaceOfPostgres(component, variable string, driver *sqlstore.Driver) dev.Fake {
	return dev.Fake{
		Component: component,
		Variable:  variable,
		Label:     "a SQLite file, NOT PostgreSQL (SQL that only PostgreSQL understands will fail)",
		Start: func(dir string) (string, func(), error) {
			*driver = sqlite.Driver()
			driver.Remedy = "SQLite is used in place of PostgreSQL here; set " + variable + " to use a real server"
			return file(dir, component)
		},
	}
}
