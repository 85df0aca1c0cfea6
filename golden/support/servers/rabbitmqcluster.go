package servers

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// RabbitMQCluster is three RabbitMQ nodes. Methods that wait fail the test with t.Fatal.
type RabbitMQCluster struct {
	Nodes []*Process
	// URLs are the addresses that the Route function gave, such as a proxy's. DirectURLs are the nodes' own.
	URLs, DirectURLs []string

	t               testing.TB
	members         []*RabbitMQ
	erlCall, cookie string
}

// StartRabbitMQCluster starts the nodes and joins them. Each of config is a further line of their rabbitmq.conf.
func StartRabbitMQCluster(t testing.TB, route Route, config ...string) *RabbitMQCluster {
	t.Helper()
	c := &RabbitMQCluster{t: t, cookie: rand.Text()}
	found, _ := filepath.Glob(filepath.Join(filepath.Dir(Find(t, "epmd", ".ci/tools/install rabbitmq")), "../lib/erlang/erts-*/bin/erl_call"))
	if len(found) == 0 {
		t.Fatal("the Erlang installation has no erl_call; install RabbitMQ with: .ci/tools/install rabbitmq")
	}
	c.erlCall = found[0]

	var commands []Command
	for node := range ClusterSize {
		member, command := prepareRabbitMQ(t, rabbitName(node), c.cookie, config...)
		routed := member.address
		routed.Host = route(Client, node, member.Address())
		c.members, commands = append(c.members, member), append(commands, command)
		c.URLs, c.DirectURLs = append(c.URLs, routed.String()), append(c.DirectURLs, member.URL())
	}
	// Each node has its own epmd (Erlang's port mapper). Register each peer there under the address that route gives.
	for node, member := range c.members {
		for peer, other := range c.members {
			if peer != node {
				registerErlangNode(t, member.epmdAddress, rabbitName(peer), route(node, peer, other.peerAddress))
			}
		}
	}
	c.Nodes = startTogether(t, commands)
	for node := 1; node < ClusterSize; node++ {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		answer, err := c.eval(ctx, node, fmt.Sprintf("rabbit:stop(), ok = rabbit_db_cluster:join(%s@localhost, disc), rabbit:start()", rabbitName(0)))
		if cancel(); err != nil || answer != "ok" {
			t.Fatalf("join node %d: %s %v\n%s", node, answer, err, c.Nodes[node].Output())
		}
		await(t, "the node to serve again", 10*poll, commands[node].Ready)
	}
	return c
}

func rabbitName(node int) string { return fmt.Sprint("rabbit", node) }

// registerErlangNode sends ALIVE2_REQ, of Erlang's distribution protocol. The entry lasts as long as the connection.
func registerErlangNode(t testing.TB, epmdAddress, name, address string) {
	t.Helper()
	const alive2, normalNode, tcp, version = 120, 77, 0, 6
	request := binary.BigEndian.AppendUint16([]byte{alive2}, netip.MustParseAddrPort(address).Port())
	request = append(request, normalNode, tcp, 0, version, 0, version, 0, byte(len(name)))
	request = append(append(request, name...), 0, 0)
	conn, err := net.Dial("tcp", epmdAddress)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	var reply [2]byte // its type, and 0 for success
	if _, err = conn.Write(append([]byte{0, byte(len(request))}, request...)); err == nil {
		_, err = io.ReadFull(conn, reply[:])
	}
	if err != nil || reply[1] != 0 {
		t.Fatalf("register %s with epmd: result %d, %v", name, reply[1], err)
	}
}

// eval returns the value of Erlang expressions on a node. rabbitmqctl would start a virtual machine each time.
func (c *RabbitMQCluster) eval(ctx context.Context, node int, expressions string) (string, error) {
	cmd := exec.CommandContext(ctx, c.erlCall, "-address", c.members[node].peerAddress, "-R", "-c", c.cookie, "-e")
	cmd.Stdin = strings.NewReader(expressions + ".\n")
	output, err := cmd.CombinedOutput()
	value, ok := strings.CutPrefix(strings.TrimSpace(string(output)), "{ok, ")
	if err != nil || !ok {
		return "", errors.Join(fmt.Errorf("erl_call on node %d: %s", node, output), err)
	}
	return strings.TrimSuffix(value, "}"), nil
}

// Leader waits until every node has a running member of a quorum queue and names the same leader, and returns that node.
func (c *RabbitMQCluster) Leader(queue string) (leader int) {
	c.t.Helper()
	await(c.t, "a healthy RabbitMQ cluster", time.Second/2, func(ctx context.Context) error {
		for node := range ClusterSize {
			answer, err := c.eval(ctx, node, fmt.Sprintf(`[_, _, _] = rabbit_nodes:list_running(),
				{ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(<<"/">>, queue, <<%q>>)), {Name, _} = amqqueue:get_pid(Q),
				{ok, [_, _, _], {_, Leader}} = ra:members({Name, node()}), Leader`, queue))
			if err != nil {
				return err
			}
			earlier := leader
			if _, err := fmt.Sscanf(strings.Trim(answer, "'"), "rabbit%d", &leader); err != nil || node > 0 && leader != earlier {
				return fmt.Errorf("node %d says that the leader is %s", node, answer)
			}
		}
		return nil
	})
	return leader
}
