package postgres

import (
	"context"
	"database/sql/driver"
	"errors"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

var wantsPrimary = regexp.MustCompile(`target_session_attrs\s*=\s*'?(read-write|primary)`)

// splitHosts returns a config for each of an address's hosts.
func splitHosts(config pgx.ConnConfig) (hosts []pgx.ConnConfig) {
	all := append([]*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}}, config.Fallbacks...)
	for _, each := range all {
		if last := len(hosts) - 1; last >= 0 && hosts[last].Host == each.Host && hosts[last].Port == each.Port {
			hosts[last].Fallbacks = append(hosts[last].Fallbacks, each) // the same host, with or without TLS
			continue
		}
		config.Host, config.Port, config.TLSConfig, config.Fallbacks = each.Host, each.Port, each.TLSConfig, nil
		hosts = append(hosts, config)
	}
	return hosts
}

// connectorFor returns a connector for the address. With several hosts it looks for the primary, unless
// target_session_attrs asks for another kind of server.
func connectorFor(address string, config pgx.ConnConfig) driver.Connector {
	hosts := splitHosts(config)
	unspecified := config.ValidateConnect == nil && !strings.Contains(address, "target_session_attrs")
	if len(hosts) == 1 || !unspecified && !wantsPrimary.MatchString(address) {
		return stdlib.GetConnector(config)
	}
	return &primaryFinder{Connector: stdlib.GetConnector(config), hosts: hosts}
}

// primaryFinder starts at the host that was last the primary. pgx always starts at the first, so after a failover every
// connection would wait for a host that hangs, or go back to an old primary that has restarted or resumed.
type primaryFinder struct {
	driver.Connector
	hosts []pgx.ConnConfig
	last  atomic.Int64
}

// Connect returns a standby if there is no primary and the address allows one.
func (f *primaryFinder) Connect(ctx context.Context) (driver.Conn, error) {
	var standby driver.Conn
	var failures error
	first := int(f.last.Load())
	for i := range f.hosts {
		at := (first + i) % len(f.hosts)
		conn, writable, err := connectTo(ctx, f.hosts[at])
		switch {
		case err != nil:
			failures = errors.Join(failures, err)
		case writable:
			f.last.Store(int64(at))
			if standby != nil {
				_ = standby.Close() // it has done no work
			}
			return conn, nil
		case standby == nil:
			standby = conn
		default:
			_ = conn.Close() // it has done no work
		}
	}
	if standby != nil {
		return standby, nil
	}
	return nil, failures
}

func connectTo(ctx context.Context, host pgx.ConnConfig) (conn driver.Conn, writable bool, err error) {
	writable = true // if the address sets target_session_attrs, pgx's own check rejects any host that isn't writable
	if host.ValidateConnect == nil {
		host.ValidateConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
			err := pgconn.ValidateConnectTargetSessionAttrsReadWrite(ctx, conn)
			writable = err == nil
			if conn.IsClosed() {
				return err
			}
			return nil
		}
	}
	conn, err = stdlib.GetConnector(host).Connect(ctx)
	return conn, writable, err
}
