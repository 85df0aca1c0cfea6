package catalog

import (
	"slices"

	"github.com/resgen/resgen/templates/base/budget"
)

var storeLink = &Link{Section: budget.Clients, Noun: "store", Accepts: func(kind *Kind) bool { return kind.Store }}

var sqliteStore = &Kind{
	Name: "sqlite", Summary: "an embedded SQL database in one file, for one replica", Store: true,
	Settings: append(slices.Clone(guardSettings), address("the database file's path"), sqliteDriver),
	Code:     storeCode(Code{Driver: "sqlite", Fake: Fake{Package: "sqlite/sqlitestandin", Func: "New"}}),
	Deploy:   Deployment{File: true},
}

var postgresStore = &Kind{
	Name: "postgres", Summary: "a PostgreSQL database", Store: true,
	Settings: append(slices.Clone(guardSettings),
		address("the connection URL, as postgres://USER:PASSWORD@HOST/DATABASE").
			withAddressForm(addressForm{schemes: []string{"postgres", "postgresql"}, hostOptional: true, keyValue: true}),
		postgresDriver),
	Code: storeCode(Code{
		Driver:        "postgres",
		ServerTestKit: "postgres/postgrestest",
		Fake:          Fake{Package: "postgres/localpostgres", Func: "New", ReplacesDriver: true},
	}),
	Deploy: Deployment{Container: postgresContainer, SpareConnections: 1},
}

// storeCode adds the packages that every store has.
func storeCode(code Code) Code {
	code.Package, code.TestKit, code.Stub = "sqlstore", "sqlstore/sqlstoretest", "client/stubs/store.go.tmpl"
	return code
}

func postgresContainer(host, password string) Container {
	return Container{
		Image:       "postgres:18-alpine",
		Environment: map[string]string{"POSTGRES_USER": containerUser, "POSTGRES_PASSWORD": password},
		Data:        "/var/lib/postgresql",
		// The check uses TCP, since the temporary server that initialises the database listens only on a Unix socket.
		Check: []string{"pg_isready", "--host", "127.0.0.1", "--username", containerUser},
		URL:   "postgres://" + containerUser + ":" + password + "@" + host + ":5432/" + containerUser + "?sslmode=disable",
	}
}
