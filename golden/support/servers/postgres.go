package servers

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// Postgres is a PostgreSQL server.
type Postgres struct {
	// Process is nil for a server that the tests didn't start.
	*Process
	admin url.URL
}

// StartPostgres starts a server for this test alone, which requires a password. fsync is off, so committed data survives a Kill but
// not a crash of the machine.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	p := preparePostgres(t, rand.Text())
	p.initialize()
	return p
}

// preparePostgres returns a server that has no data yet, and isn't running. Each of settings is NAME=VALUE.
func preparePostgres(t testing.TB, password string, settings ...string) *Postgres {
	t.Helper()
	initdb := Find(t, "initdb", "apt-get install postgresql, or .ci/tools/install postgres")
	dir, port := UnprivilegedDir(t), FreePort(t)
	args := []string{"-D", postgresData, "-p", strconv.Itoa(port)}
	for _, setting := range append(settings, "listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "max_connections=300") {
		args = append(args, "-c", setting)
	}
	p := &Postgres{admin: url.URL{
		Scheme: "postgres", User: url.UserPassword("tester", password), Host: Address(port), Path: "/postgres", RawQuery: "sslmode=disable",
	}}
	p.Process = newProcess(t, Command{
		Path: filepath.Join(filepath.Dir(initdb), "postgres"), Args: args, Dir: dir, Unprivileged: true,
		StopSignal: os.Interrupt, // SIGTERM would wait for every client to leave
		Ready:      func(ctx context.Context) error { return p.exec(ctx, "SELECT 1") },
	})
	return p
}

// postgresData is the name of the data folder, inside the server's working folder.
const postgresData = "data"

func (p *Postgres) initialize() {
	p.t.Helper()
	password, _ := p.admin.User.Password()
	writeLines(p.t, filepath.Join(p.command.Dir, "password"), 0o644, password)
	p.runTool("initdb", "-U", "tester", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8", "--locale=C")
	p.mustStart()
}

// runTool runs a program that fills the data folder, such as initdb. It runs unprivileged, since those programs refuse root.
func (p *Postgres) runTool(name string, args ...string) {
	p.t.Helper()
	Run(p.t, Command{
		Path: filepath.Join(filepath.Dir(p.command.Path), name), Args: append(args, "-D", postgresData, "--no-sync"),
		Dir: p.command.Dir, Unprivileged: true,
	})
}

// AnyPostgres returns the server that RESGEN_TEST_POSTGRES_URL names, whose user must be allowed to create databases. If that
// variable is unset, it calls StartPostgres.
func AnyPostgres(t testing.TB) *Postgres {
	t.Helper()
	address := os.Getenv("RESGEN_TEST_POSTGRES_URL")
	if address == "" {
		return StartPostgres(t)
	}
	admin, err := url.Parse(address)
	if err != nil || admin.Port() == "" {
		t.Fatal("RESGEN_TEST_POSTGRES_URL is not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE")
	}
	return &Postgres{admin: *admin}
}

// Kill is PostgreSQL's immediate shutdown: every process quits at once, and the next start recovers from the log.
// SIGKILL would leave the backends running, since each has a process group of its own.
func (p *Postgres) Kill() {
	p.end(func(process *os.Process) { terminate(process, syscall.SIGQUIT) })
}

// Address is the server's host and port.
func (p *Postgres) Address() string { return p.admin.Host }

// Database creates an empty database and returns its URL.
func (p *Postgres) Database(t testing.TB) string {
	t.Helper()
	name := "resgen_test_" + strings.ToLower(rand.Text())
	must(t, p.exec(t.Context(), "CREATE DATABASE "+name))
	if p.Process == nil {
		t.Cleanup(func() {
			if err := p.exec(context.Background(), "DROP DATABASE "+name+" WITH (FORCE)"); err != nil {
				t.Error(err)
			}
		})
	}
	database := p.admin
	database.Path = "/" + name
	return database.String()
}

func (p *Postgres) exec(ctx context.Context, statement string) error {
	_, err := p.query(ctx, statement)
	return err
}

// query returns the first value of a statement's result, or "" if it has none.
func (p *Postgres) query(ctx context.Context, statement string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := pgconn.Connect(ctx, p.admin.String())
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close(ctx) }()
	results, err := conn.Exec(ctx, statement).ReadAll()
	if err != nil || len(results[0].Rows) == 0 {
		return "", err
	}
	return string(results[0].Rows[0][0]), nil
}
