package postgres

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/resgen/resgen/templates/client/sqlstore"
)

// newConnector replaces the errors of parsing and connecting with its own, instead of filtering their text. pgx, package net
// and the server all quote hosts, users and databases, and a password with an unescaped slash is parsed as one of those.
func newConnector(s sqlstore.Settings) (driver.Connector, error) {
	errAddress := errors.New(s.EnvPrefix + "URL is not a usable PostgreSQL address: write postgres://USER:PASSWORD@HOST:PORT/DATABASE, " +
		"percent-encode any of @ : / ? # % in the password, and check the options and the files that they name")
	address := strings.TrimSpace(s.URL)
	if address == "" { // pgx would try its default server
		return nil, errAddress
	}
	if scheme, rest, ok := strings.Cut(address, "://"); ok && !strings.Contains(scheme, "=") {
		scheme = strings.ToLower(scheme)
		if scheme != "postgres" && scheme != "postgresql" {
			return nil, errAddress
		}
		address = scheme + "://" + rest
	}
	config, err := pgx.ParseConfig(address)
	if err != nil {
		return nil, errAddress
	}
	if config.ConnectTimeout == 0 && len(config.Fallbacks) > 0 {
		// With several hosts, one that hangs must leave time to try the next.
		config.ConnectTimeout = s.AttemptTimeout / time.Duration(len(splitHosts(*config)))
	}
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return redactedConn{conn}, nil
	}
	c := &connector{Connector: connectorFor(address, *config), prefix: s.EnvPrefix}
	if !strings.Contains(address, "default_query_exec_mode") {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe // uses no named prepared statement
	}
	c.pooled = connectorFor(address, *config)
	return c, nil
}

// connector detects a pooler such as PgBouncer, and from then on opens connections that keep no state on the server.
type connector struct {
	driver.Connector
	pooled    driver.Connector
	hasPooler atomic.Bool
	prefix    string // of the store's environment variables, for error messages
}

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	if !c.hasPooler.Load() {
		conn, err := c.Connector.Connect(ctx)
		if err != nil {
			return nil, newConnectFailure(err, c.prefix)
		}
		pooled, err := isPooled(ctx, pgxConn(conn))
		if err == nil && !pooled {
			return withPipelining(conn.(*stdlib.Conn)), nil
		}
		_ = conn.Close() // it has done no work
		if err != nil {
			return nil, newConnectFailure(err, c.prefix)
		}
		c.hasPooler.Store(true)
	}
	conn, err := c.pooled.Connect(ctx)
	if err != nil {
		return nil, newConnectFailure(err, c.prefix)
	}
	return pooledConn{conn.(*stdlib.Conn)}, nil
}

func pgxConn(conn driver.Conn) *pgx.Conn { return conn.(interface{ Conn() *pgx.Conn }).Conn() }

// connectFailure says why connecting failed. Its cause, if it has one, contains no part of the address.
type connectFailure struct {
	reason string
	fault  sqlstore.Fault
	cause  error
}

func (f *connectFailure) Error() string { return f.reason }
func (f *connectFailure) Unwrap() error { return f.cause }

// connectErrorTexts are messages by SQLSTATE code. %s stands for the prefix of the store's environment variables.
var connectErrorTexts = map[string]string{
	"28000": "the server doesn't admit this user from here: check the user in %sURL, its sslmode, and pg_hba.conf",
	"28P01": "the server refused the password: check the user and password in %sURL",
	"3D000": "the database in %sURL doesn't exist",
	"42501": "the user in %sURL may not connect to that database",
	"42704": "the server doesn't know an option in %sURL",
	"53300": "the server has no connection to spare: lower %sMAX_CONCURRENT or raise its max_connections",
	"57P03": "the server is starting up or shutting down",
}

func newConnectFailure(err error, prefix string) *connectFailure {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		failure := &connectFailure{fault: sqlstore.Damaged}
		failure.reason = fmt.Sprintf("%s (SQLSTATE %s)", cmp.Or(strings.ReplaceAll(connectErrorTexts[refusal.Code], "%s", prefix), "the server refused the connection"), refusal.Code)
		if classify(refusal) == sqlstore.Unreachable {
			failure.fault = sqlstore.Unreachable
		}
		return failure
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &connectFailure{fault: sqlstore.Damaged, reason: "the server's certificate isn't trusted for the host in " + prefix + "URL: check sslrootcert"}
	}
	if strings.Contains(err.Error(), "server refused TLS connection") && !errors.Is(err, context.DeadlineExceeded) { // pgx has no type for it
		return &connectFailure{fault: sqlstore.Unreachable, reason: "the server doesn't offer TLS, or dropped the connection: check sslmode in " + prefix + "URL"}
	}
	failure := &connectFailure{fault: sqlstore.Unreachable, reason: "the server dropped the connection, or isn't one that " + prefix + "URL's options accept"}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		failure.reason = "the host in " + prefix + "URL could not be looked up"
	} else if errno, ok := errors.AsType[syscall.Errno](err); ok {
		failure.reason, failure.cause = errno.Error(), errno
	} else if errors.Is(err, context.Canceled) {
		failure.reason, failure.cause = "cancelled", context.Canceled
	} else if pgconn.Timeout(err) || errors.Is(err, context.DeadlineExceeded) {
		failure.reason, failure.cause = "the server didn't answer in time", context.DeadlineExceeded
	}
	return failure
}

// redactedConn takes the addresses out of a connection's errors, which reach handlers and from there the logs.
type redactedConn struct{ net.Conn }

func (c redactedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	return n, withoutAddresses(err)
}

func (c redactedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	return n, withoutAddresses(err)
}

func (c redactedConn) Close() error { return withoutAddresses(c.Conn.Close()) }

func withoutAddresses(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return &net.OpError{Op: op.Op, Err: op.Err}
	}
	return err
}
