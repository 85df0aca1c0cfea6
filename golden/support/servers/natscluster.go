package servers

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// NATSCluster is three NATS servers with JetStream. Methods that wait fail the test with t.Fatal.
type NATSCluster struct {
	Nodes []*Process
	// URLs are the addresses that the Route function gave, such as a proxy's. DirectURLs are the servers' own.
	URLs, DirectURLs []string

	t testing.TB
}

// StartNATSCluster starts the servers, and waits until they have elected a leader.
func StartNATSCluster(t testing.TB, route Route) *NATSCluster {
	t.Helper()
	program, err := natsProgram()
	must(t, err)
	c := &NATSCluster{t: t}
	var peerAddresses [ClusterSize]string
	for node := range peerAddresses {
		peerAddresses[node] = Address(FreePort(t))
	}
	var commands []Command
	for node, peerAddress := range peerAddresses {
		var routes []string
		for peer, address := range peerAddresses {
			if peer != node {
				routes = append(routes, strconv.Quote("nats://"+route(node, peer, address)))
			}
		}
		dir, address, monitor := t.TempDir(), Address(FreePort(t)), Address(FreePort(t))
		file, routed := filepath.Join(dir, "nats.conf"), route(Client, node, address)
		writeLines(t, file, 0o600,
			fmt.Sprintf(`server_name: "%d", listen: %q, client_advertise: %q, http: %q, jetstream {store_dir: %q}`, node, address, routed, monitor, dir),
			// Servers also dial the addresses that their peers advertise. Advertise an unused port, so that they connect only
			// through the addresses that route gave.
			fmt.Sprintf(`cluster {name: test, listen: %q, advertise: %q, routes: [%s]}`, peerAddress, Address(FreePort(t)), strings.Join(routes, ", ")))
		c.URLs, c.DirectURLs = append(c.URLs, "nats://"+routed), append(c.DirectURLs, "nats://"+address)
		// The health check passes once the server has caught up on every stream and consumer.
		commands = append(commands, Command{Path: program, Args: []string{"-c", file}, Ready: respondsWith("http://"+monitor+"/healthz", http.StatusOK)})
	}
	c.Nodes = startTogether(t, commands)
	return c
}

// Leader waits until every node is healthy, and returns the one that leads the stream on a subject.
func (c *NATSCluster) Leader(subject string) (node int) {
	c.t.Helper()
	await(c.t, "a healthy NATS cluster", 10*poll, func(ctx context.Context) error {
		for _, each := range c.Nodes {
			if err := each.command.Ready(ctx); err != nil {
				return err
			}
		}
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second) // a stream with no leader doesn't answer
		defer cancel()
		conn, err := nats.Connect(strings.Join(c.DirectURLs, ","))
		if err != nil {
			return err
		}
		defer conn.Close()
		js, _ := jetstream.New(conn) // only an option can make it fail
		name, err := js.StreamNameBySubject(ctx, subject)
		if err != nil {
			return err
		}
		stream, err := js.Stream(ctx, name)
		if err != nil {
			return err
		}
		cluster := stream.CachedInfo().Cluster
		for _, follower := range cluster.Replicas {
			if !follower.Current {
				return fmt.Errorf("node %s is behind", follower.Name)
			}
		}
		node, err = strconv.Atoi(cluster.Leader)
		return err
	})
	return node
}
