package servers

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// ValkeyPassword is the password of every server in a ValkeyGroup.
const ValkeyPassword = "group-password"

// failureTimeout is how long, in milliseconds, a server is silent before the others replace it.
const failureTimeout = "1500"

// ValkeyGroup is a primary and its replica, with the servers that can promote the replica.
type ValkeyGroup struct {
	Primary, Replica *Valkey
	// Voters are the Sentinels, or the cluster's other primaries.
	Voters []*Valkey
	URL    string
}

var replicationArgs = []string{"--requirepass", ValkeyPassword, "--primaryauth", ValkeyPassword, "--repl-diskless-sync-delay", "0"}

// StartValkeySentinel starts three Sentinels, which monitor the primary under the name main.
func StartValkeySentinel(t testing.TB) ValkeyGroup {
	t.Helper()
	g := ValkeyGroup{Primary: StartValkey(t, replicationArgs...)}
	g.Replica = StartValkey(t, append([]string{"--replicaof", "127.0.0.1", strconv.Itoa(g.Primary.port)}, replicationArgs...)...)
	g.Replica.await(t, "master_link_status:up", "info", "replication")
	for range 3 {
		v, dir := &Valkey{port: FreePort(t)}, t.TempDir()
		config := fmt.Sprintf("bind 127.0.0.1\nport %d\nrequirepass %s\nsentinel monitor main 127.0.0.1 %d 2\nsentinel auth-pass main %[2]s\n"+
			"sentinel down-after-milliseconds main %[4]s\nsentinel failover-timeout main 4000", v.port, ValkeyPassword, g.Primary.port, failureTimeout)
		writeLines(t, filepath.Join(dir, "sentinel.conf"), 0o600, config)
		v.Process = Start(t, Command{Path: g.Primary.command.Path, Args: []string{"sentinel.conf", "--sentinel"}, Dir: dir, Ready: Listening(v.Address())})
		g.Voters = append(g.Voters, v)
	}
	for _, v := range g.Voters {
		v.await(t, "slaves=1,sentinels=3", "info", "sentinel")
	}
	g.URL = fmt.Sprintf("redis://:%s@%s?master_name=main&addr=%s&addr=%s", ValkeyPassword, g.Voters[0].Address(), g.Voters[1].Address(), g.Voters[2].Address())
	return g
}

// StartValkeyCluster starts three primaries and one replica. Primary has every hash slot but the first two, which the Voters have,
// so a test's keys almost always land on Primary.
func StartValkeyCluster(t testing.TB) ValkeyGroup {
	t.Helper()
	var nodes []*Valkey
	for i, slots := range [][]string{{"2", "16383"}, {"0", "0"}, {"1", "1"}, nil} {
		bus := strconv.Itoa(FreePort(t))
		v := StartValkey(t, append([]string{"--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-node-timeout", failureTimeout,
			"--cluster-allow-replica-migration", "no"}, replicationArgs...)...)
		if slots != nil {
			v.await(t, "OK", "cluster", "addslotsrange", slots[0], slots[1])
			v.await(t, "OK", "cluster", "set-config-epoch", strconv.Itoa(i+1))
		}
		for _, earlier := range nodes {
			earlier.await(t, "OK", "cluster", "meet", "127.0.0.1", strconv.Itoa(v.port), bus)
		}
		nodes = append(nodes, v)
	}
	g := ValkeyGroup{Primary: nodes[0], Voters: nodes[1:3], Replica: nodes[3]}
	g.Replica.await(t, "OK", "cluster", "replicate", g.Primary.Run(t, "cluster", "myid"))
	g.Replica.await(t, "master_link_status:up", "info", "replication")
	for _, v := range nodes {
		v.await(t, "cluster_state:ok", "cluster", "info")
		v.await(t, "slave", "cluster", "nodes")
	}
	g.URL = fmt.Sprintf("redis://:%s@%s?addr=%s", ValkeyPassword, g.Primary.Address(), g.Voters[0].Address())
	return g
}

// Run sends a command to one server of a ValkeyGroup, and returns the reply or the error as valkey-cli prints it.
func (v *Valkey) Run(t testing.TB, command ...string) string {
	output, _ := Command{
		Path: Find(t, "valkey-cli", ".ci/tools/install valkey"),
		Args: append([]string{"-p", strconv.Itoa(v.port), "--no-auth-warning", "-a", ValkeyPassword}, command...),
	}.build().CombinedOutput()
	return strings.TrimSpace(string(output))
}

// await repeats a command until its reply holds the text.
func (v *Valkey) await(t testing.TB, text string, command ...string) {
	t.Helper()
	await(t, fmt.Sprintf("%q in the reply to %q", text, command), 4*poll, func(context.Context) error {
		if reply := v.Run(t, command...); !strings.Contains(reply, text) {
			return fmt.Errorf("the reply is %q\n%s", reply, v.Output())
		}
		return nil
	})
}
