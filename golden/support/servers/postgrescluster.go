package servers

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// PostgresCluster is a primary and two standbys. A commit waits until one of the standbys has it. The test takes the
// place of a cluster manager, and calls Failover and Rejoin. Methods that wait fail the test with t.Fatal.
type PostgresCluster struct {
	Nodes   []*Postgres
	Primary int

	t       testing.TB
	clients []string                         // the address that clients dial for each node
	peers   [ClusterSize][ClusterSize]string // the address that each node dials for each other node
}

// StartPostgresCluster starts the servers, with node 0 as the primary.
func StartPostgresCluster(t testing.TB, route Route) *PostgresCluster {
	t.Helper()
	c, password := &PostgresCluster{t: t}, rand.Text()
	for to := range ClusterSize {
		node := preparePostgres(t, password, "synchronous_standby_names=ANY 1 (node0, node1, node2)", "shared_buffers=32MB",
			"wal_keep_size=1GB", "wal_retrieve_retry_interval=100ms")
		t.Cleanup(node.Kill) // a graceful stop waits for the standbys
		c.Nodes, c.clients = append(c.Nodes, node), append(c.clients, route(Client, to, node.Address()))
		for from := range ClusterSize {
			if from != to {
				c.peers[from][to] = route(from, to, node.Address())
			}
		}
	}
	c.Nodes[0].initialize()
	for node := 1; node < ClusterSize; node++ {
		c.Rejoin(node)
	}
	return c
}

// Database creates an empty database. It returns one URL that lists every node's address as the Route function gave
// it, and each node's direct URL.
func (c *PostgresCluster) Database(t testing.TB) (routed string, direct []string) {
	t.Helper()
	address, err := url.Parse(c.Nodes[c.Primary].Database(t))
	must(t, err)
	for _, node := range c.Nodes {
		address.Host = node.Address()
		direct = append(direct, address.String())
	}
	address.Host = strings.Join(c.clients, ",")
	return address.String(), direct
}

// Failover stops both standbys from replicating, promotes the one that has more of the WAL, and makes the other replicate from it.
// It doesn't touch the old primary: if that is still running it accepts writes, but its commits wait for a standby for ever.
func (c *PostgresCluster) Failover() {
	c.t.Helper()
	ahead, behind := (c.Primary+1)%ClusterSize, (c.Primary+2)%ClusterSize
	c.follow(ahead, "")
	c.follow(behind, "")
	if c.finalPosition(behind) > c.finalPosition(ahead) {
		ahead, behind = behind, ahead
	}
	c.awaitTrue(ahead, "SELECT NOT pg_is_in_recovery() OR pg_promote()")
	c.Primary = ahead
	c.follow(behind, c.connectionInfo(behind))
}

// Rejoin kills a node, and starts it again as a standby with a fresh copy of the primary's data.
func (c *PostgresCluster) Rejoin(node int) {
	c.t.Helper()
	server := c.Nodes[node]
	server.Kill()
	must(c.t, os.RemoveAll(filepath.Join(server.command.Dir, postgresData)))
	server.runTool("pg_basebackup", "--dbname", c.connectionInfo(node), "--checkpoint=fast", "--write-recovery-conf", "--no-manifest")
	server.mustStart()
	c.follow(node, c.connectionInfo(node)) // pg_basebackup leaves the application's name out
	c.awaitTrue(c.Primary, fmt.Sprintf("SELECT count(*) > 0 FROM pg_stat_replication WHERE application_name = 'node%d' AND sync_state = 'quorum' AND state = 'streaming'", node))
}

// connectionInfo is the address at which a standby reaches the primary.
func (c *PostgresCluster) connectionInfo(standby int) string {
	address := c.Nodes[c.Primary].admin
	address.Host = c.peers[standby][c.Primary]
	return fmt.Sprintf("%s&application_name=node%d", &address, standby)
}

func (c *PostgresCluster) follow(standby int, connectionInfo string) {
	c.t.Helper()
	c.query(standby, "ALTER SYSTEM SET primary_conninfo = '"+connectionInfo+"'")
	c.query(standby, "SELECT pg_reload_conf()")
}

// finalPosition waits until a standby has stopped receiving the WAL, and returns how many bytes of it the standby has.
func (c *PostgresCluster) finalPosition(standby int) int64 {
	c.t.Helper()
	c.awaitTrue(standby, "SELECT count(*) = 0 FROM pg_stat_wal_receiver")
	position, err := strconv.ParseInt(c.query(standby, "SELECT greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn()) - '0/0'"), 10, 64)
	must(c.t, err)
	return position
}

func (c *PostgresCluster) query(node int, statement string) string {
	c.t.Helper()
	answer, err := c.Nodes[node].query(c.t.Context(), statement)
	if err != nil {
		c.t.Fatalf("node %d: %v", node, err)
	}
	return answer
}

func (c *PostgresCluster) awaitTrue(node int, statement string) {
	c.t.Helper()
	await(c.t, statement, poll, func(ctx context.Context) error {
		answer, err := c.Nodes[node].query(ctx, statement)
		if err == nil && answer != "t" {
			err = fmt.Errorf("node %d answers %q", node, answer)
		}
		return err
	})
}
