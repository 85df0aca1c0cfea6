package catalog

import "github.com/resgen/resgen/templates/base/setting"

// StoreAPI is a driver's API (database/sql or pgx) that a database client provides in addition to its own methods.
type StoreAPI struct {
	// Package has the type DB and the function New, which wrap the store. TestKit is the package that the generated fault tests call.
	Package, TestKit string
	// Pgx marks the API whose transactions are a pgx.Tx. Its Package has its own Driver, and works only with a real PostgreSQL server.
	Pgx bool
}

var (
	stdlibChoice = Choice{"database/sql", "a *sql.DB's methods, for sqlc, GORM or sqlx; handlers get a *sql.Tx"}
	pgxChoice    = Choice{"pgx", "pgx's methods, with batches and COPY, for sqlc's pgx/v5; handlers get a pgx.Tx"}

	storeAPIs = map[string]StoreAPI{
		stdlibChoice.Value: {Package: "sqldb", TestKit: "sqldb/sqldbtest"},
		pgxChoice.Value:    {Package: "pgxdb", TestKit: "pgxdb/pgxdbtest", Pgx: true},
	}
)

var sqliteDriver = &Setting{
	Key: setting.KeyDriver, Type: setting.Text, Place: Structure, Optional: true, Choices: []Choice{stdlibChoice},
	Help:   "the API that sqlc, GORM or your own code uses the store through",
	Advice: "leave it unset if the store's own Exec, QueryRow and Tx are enough",
}

var postgresDriver = sqliteDriver.with(func(s *Setting) {
	s.Choices, s.AlwaysPrompt = []Choice{stdlibChoice, pgxChoice}, true
})

// APIOf returns the API that a store's driver setting asks for. It is zero if there is none.
func APIOf(store Answers) StoreAPI { return storeAPIs[store.Text(setting.KeyDriver)] }
