package servers

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// KafkaOptions describe a cluster. Every node is both a broker and a controller.
type KafkaOptions struct {
	// Nodes is 1 or 3. With three, a topic has three replicas, of which two must be in sync.
	Nodes int
	// Partitions is how many a new topic gets.
	Partitions int
	// Config holds further lines of each node's server.properties.
	Config []string
	// Route, if set, lets a test put a proxy on each connection. It is called once for the clients of each node, and twice for each
	// ordered pair of nodes: for replication, and for the controllers' quorum.
	Route Route
	// Listeners are added to each node.
	Listeners []KafkaListener
}

// KafkaListener is an additional listener for clients.
type KafkaListener struct {
	// Name is in capitals. Protocol is PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL.
	Name, Protocol string
}

// The listeners that every node has for clients.
const kafkaRouted, kafkaDirect = "ROUTED", "DIRECT"

// ApacheKafka is a cluster of Apache Kafka in KRaft mode. Its topics and groups survive a restart.
type ApacheKafka struct {
	// Nodes is indexed by node id.
	Nodes []*Process

	t       testing.TB
	options KafkaOptions
	// listening and advertised hold each node's addresses, by the listener's name.
	listening, advertised []map[string]string
	protocols             map[string]string
}

// StartApacheKafka starts a cluster, and waits until every node serves clients. That takes several seconds, so share one.
func StartApacheKafka(t testing.TB, options KafkaOptions) *ApacheKafka {
	t.Helper()
	k := &ApacheKafka{t: t, options: options, protocols: map[string]string{}}
	for node := range options.Nodes {
		k.addListeners(node)
	}
	var commands []Command
	for node := range options.Nodes {
		dir := t.TempDir()
		file := filepath.Join(dir, "server.properties")
		writeLines(t, file, 0o600, k.config(node, dir)...)
		Run(t, java(t, "kafka", "kafka.tools.StorageTool", "format", "--cluster-id", "cmVzZ2VuLXRlc3RzLTAwMQ", "--config", file))
		command := java(t, "kafka", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.showDateTime=true", "kafka.Kafka", file)
		command.Ready = func(ctx context.Context) error { return k.serves(ctx, node) }
		commands = append(commands, command)
	}
	k.Nodes = startTogether(t, commands)
	return k
}

// Kafka advertises one address for each listener. So each node has separate listeners for each of its peers, which lets a test cut
// the connection between two nodes without affecting the others.
func replicationListener(from int) string { return fmt.Sprint("REPLICATION", from) }
func quorumListener(from int) string      { return fmt.Sprint("QUORUM", from) }

func (k *ApacheKafka) addListeners(node int) {
	listening, advertised := map[string]string{}, map[string]string{}
	k.listening, k.advertised = append(k.listening, listening), append(k.advertised, advertised)
	add := func(name, protocol string, from int) {
		address := Address(FreePort(k.t))
		listening[name], advertised[name], k.protocols[name] = address, address, protocol
		if k.options.Route != nil && from != node {
			advertised[name] = k.options.Route(from, node, address)
		}
	}
	add(kafkaRouted, "PLAINTEXT", Client)
	add(kafkaDirect, "PLAINTEXT", node)
	for _, listener := range k.options.Listeners {
		add(listener.Name, listener.Protocol, node)
	}
	for from := range k.options.Nodes {
		add(replicationListener(from), "PLAINTEXT", from)
		add(quorumListener(from), "PLAINTEXT", from)
	}
}

func (k *ApacheKafka) config(node int, dir string) []string {
	var voters, quorumListeners []string
	for i := range k.options.Nodes {
		voters = append(voters, fmt.Sprintf("%d@%s", i, k.advertised[i][quorumListener(node)]))
		quorumListeners = append(quorumListeners, quorumListener((node+i)%k.options.Nodes)) // a node dials out with the first
	}
	list := func(values map[string]string, separator string) string {
		var pairs []string
		for name, value := range values {
			pairs = append(pairs, name+separator+value)
		}
		return strings.Join(pairs, ",")
	}
	replicas, inSync := k.options.Nodes, k.options.Nodes/2+1
	return append([]string{
		"process.roles=broker,controller", fmt.Sprint("node.id=", node), "log.dirs=" + filepath.ToSlash(filepath.Join(dir, "data")),
		"listeners=" + list(k.listening[node], "://"), "advertised.listeners=" + list(k.advertised[node], "://"),
		"listener.security.protocol.map=" + list(k.protocols, ":"), "inter.broker.listener.name=" + replicationListener(node),
		"controller.quorum.voters=" + strings.Join(voters, ","), "controller.listener.names=" + strings.Join(quorumListeners, ","),
		fmt.Sprint("num.partitions=", k.options.Partitions),
		fmt.Sprint("default.replication.factor=", replicas), fmt.Sprint("min.insync.replicas=", inSync),
		fmt.Sprint("offsets.topic.replication.factor=", replicas), "offsets.topic.num.partitions=3",
		fmt.Sprint("transaction.state.log.replication.factor=", replicas), fmt.Sprint("transaction.state.log.min.isr=", inSync),
		"transaction.state.log.num.partitions=1", "group.initial.rebalance.delay.ms=0",
		"num.network.threads=1", "num.io.threads=4", "background.threads=2", "log.cleaner.dedupe.buffer.size=2097152",
	}, k.options.Config...)
}

// serves returns nil once the node lists itself as a broker, which it does after the controller has unfenced it.
func (k *ApacheKafka) serves(ctx context.Context, node int) error {
	address := k.listening[node][kafkaDirect]
	if err := Listening(address)(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(address), kgo.WithContext(ctx))
	if err != nil {
		return err
	}
	defer admin.Close()
	brokers, err := admin.ListBrokers(ctx)
	if err == nil && !slices.Contains(brokers.NodeIDs(), int32(node)) {
		return errors.New("the node is fenced")
	}
	return err
}

// URL lists the addresses that Route gave for clients, with commas between them.
func (k *ApacheKafka) URL() string { return k.ListenerURL(kafkaRouted) }

// DirectURL is like URL, but bypasses any proxies that Route added.
func (k *ApacheKafka) DirectURL() string { return k.ListenerURL(kafkaDirect) }

// ListenerURL is like URL, for one of KafkaOptions.Listeners.
func (k *ApacheKafka) ListenerURL(name string) string {
	var addresses []string
	for _, advertised := range k.advertised {
		addresses = append(addresses, advertised[name])
	}
	return strings.Join(addresses, ",")
}
