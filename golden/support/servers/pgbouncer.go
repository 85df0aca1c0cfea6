package servers

import (
	"fmt"
	"net/url"
	"path/filepath"
	"testing"
)

// PgBouncer is a connection pooler in transaction mode. It has few server connections and rotates through them, so a client that
// relies on session state soon fails.
type PgBouncer struct {
	*Process
	server *Postgres
	port   int
}

// StartPgBouncer starts a pooler for every database of a server.
func StartPgBouncer(t testing.TB, server *Postgres) *PgBouncer {
	t.Helper()
	p, dir := &PgBouncer{server: server, port: FreePort(t)}, UnprivilegedDir(t)
	password, _ := server.admin.User.Password()
	writeLines(t, filepath.Join(dir, "users.txt"), 0o644, fmt.Sprintf("%q %q", server.admin.User.Username(), password))
	writeLines(t, filepath.Join(dir, "pgbouncer.ini"), 0o644, fmt.Sprintf(`[databases]
* = host=%s port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = plain
auth_file = users.txt
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
server_login_retry = 1
max_client_conn = 500`, server.admin.Hostname(), server.admin.Port(), p.port))
	p.Process = Start(t, Command{
		Path: Find(t, "pgbouncer", ".ci/tools/install pgbouncer"), Args: []string{"pgbouncer.ini"},
		Dir: dir, Unprivileged: true, Ready: Listening(Address(p.port)), // PgBouncer refuses root
	})
	return p
}

// Database creates an empty database, and returns its URL through the pooler.
func (p *PgBouncer) Database(t testing.TB) string {
	t.Helper()
	address, err := url.Parse(p.server.Database(t))
	must(t, err)
	address.Host = Address(p.port)
	return address.String()
}
