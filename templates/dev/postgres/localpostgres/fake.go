package localpostgres

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/dev/dev"
	"github.com/resgen/resgen/templates/dev/sqlite/sqlitestandin"
)

// New returns the fake for a PostgreSQL store under `make run`: a local server whose data is kept between runs. If PostgreSQL is
// unavailable, it uses SQLite and replaces *driver, so read *driver only after the fake has started. If driver is nil, it fails
// instead of using SQLite.
func New(component, variable string, driver *sqlstore.Driver) dev.Fake {
	return dev.Fake{Component: component, Variable: variable, Choose: func(environ map[string]string) (dev.Fake, error) {
		bin, err := Find(func(name string) string { return environ[name] })
		switch {
		case errors.Is(err, ErrUnavailable) && driver != nil:
			fake := sqlitestandin.InPlaceOfPostgres(component, variable, driver)
			fake.Label = fmt.Sprintf("a SQLite file, NOT PostgreSQL: its SQL dialect differs, and %v. Install PostgreSQL to run on it", err)
			return fake, nil
		case errors.Is(err, ErrUnavailable):
			return dev.Fake{}, fmt.Errorf("store %s uses pgx, and %w; install PostgreSQL, or set %s in .env", component, err, variable)
		}
		return dev.Fake{
			Component: component, Variable: variable,
			Label: fmt.Sprintf(`a local PostgreSQL server: psql "$(cat .dev/%s.url)"`, component),
			Start: func(dir string) (string, func(), error) {
				server, err := Start(bin, filepath.Join(dir, component+".postgres"))
				if err != nil {
					return "", nil, err
				}
				return server.URL, server.Stop, os.WriteFile(filepath.Join(dir, component+".url"), []byte(server.URL), 0o600)
			},
		}, err
	}}
}
