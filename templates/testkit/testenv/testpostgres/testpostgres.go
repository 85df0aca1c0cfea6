// Package testpostgres gives a test its own PostgreSQL database, or a SQLite file if there is no PostgreSQL to run.
package testpostgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/dev/postgres/localpostgres"
	"github.com/resgen/resgen/templates/dev/sqlite/sqlitestandin"
	"github.com/resgen/resgen/templates/testkit/testenv"
)

// ServerVariable names the environment variable that may hold the URL of a server on which tests may create databases. If it is
// unset, the tests start a server. It is read from the test's own environment and then from test.env, as the variables of package
// localpostgres are.
const ServerVariable = "TEST_POSTGRES_URL"

const remedy = "install PostgreSQL, or set " + ServerVariable

// Use creates a database and puts its URL in the named environment variable, unless the test has set that variable. If there is no
// PostgreSQL, it replaces *driver with SQLite's. With a nil driver it skips the test instead.
func Use(env *testenv.Env, component, variable string, driver *sqlstore.Driver) {
	env.Helper()
	if env.Variables[variable] != "" {
		return
	}
	switch server, err := findServer(env); {
	case err == nil:
		env.Variables[variable] = createDatabase(env, server)
	case !errors.Is(err, localpostgres.ErrUnavailable):
		env.Fatal(err)
	case driver == nil:
		env.Skipf("NOT on PostgreSQL: tests that need pgx are skipped, as %v; %s", err, remedy)
	default:
		env.Logf("NOT on PostgreSQL: tests use SQLite, whose SQL dialect differs, as %v; %s", err, remedy)
		env.Use(sqlitestandin.InPlaceOfPostgres(component, variable, driver))
		driver.Remedy = "SQLite is used in place of PostgreSQL here; " + remedy
		// A migration that fails on SQLite may be valid in PostgreSQL's dialect, so skip the test instead of failing it.
		env.BeforeFailure = func(log string) {
			if strings.Contains(log, ServerVariable) && strings.Contains(log, "SQL logic error") {
				env.Skipf("a migration doesn't run on SQLite; %s to run this test", remedy)
			}
		}
	}
}

// Database returns the URL of an empty database that lasts as long as the test. It skips the test if there is no PostgreSQL.
func Database(t testing.TB) string {
	t.Helper()
	const variable = "the database's address"
	env := testenv.New(t, ".", nil)
	Use(env, "", variable, nil)
	return env.Variables[variable]
}

// local is the server that this test binary has started, for all its tests.
var local struct {
	once   sync.Once
	bin    string
	server *localpostgres.Server
	err    error
}

func findServer(env *testenv.Env) (string, error) {
	getenv := func(name string) string { return cmp.Or(os.Getenv(name), env.Variables[name]) }
	if server := getenv(ServerVariable); server != "" {
		return server, nil
	}
	local.once.Do(func() {
		if local.bin, local.err = localpostgres.Find(getenv); local.err == nil && runtime.GOOS != "windows" {
			local.server, local.err = localpostgres.StartTemporary(local.bin)
		}
	})
	server, err := local.server, local.err
	if server == nil && err == nil { // on Windows nothing would stop a shared server at exit, so each test starts its own
		if server, err = localpostgres.StartTemporary(local.bin); err == nil {
			env.Cleanup(server.Stop)
		}
	}
	if err != nil {
		return "", err
	}
	return server.URL, nil
}

func createDatabase(env *testenv.Env, server string) string {
	env.Helper()
	address, err := url.Parse(server)
	if err != nil || !strings.HasPrefix(address.Scheme, "postgres") {
		env.Fatalf("write %s as postgres://USER:PASSWORD@HOST/DATABASE", ServerVariable)
	}
	run := func(statement string) {
		ctx, cancel := context.WithTimeout(context.Background(), testenv.Timeout)
		defer cancel()
		conn, err := pgx.Connect(ctx, server)
		if err == nil {
			_, err = conn.Exec(ctx, statement)
			err = errors.Join(err, conn.Close(ctx))
		}
		if err != nil {
			env.Fatalf("%s must name a server on which its role may create databases: %v", ServerVariable, err)
		}
	}
	name := "test_" + strings.ToLower(rand.Text())
	run("CREATE DATABASE " + name)
	env.Cleanup(func() { run("DROP DATABASE " + name + " WITH (FORCE)") })
	address.Path = "/" + name
	return address.String()
}
