// Package kafkastandin runs kfake, franz-go's fake Kafka cluster, inside the process and on loopback, for
// `make run` and for tests. The real adapter talks to it over the real protocol.
package kafkastandin

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/resgen/resgen/templates/dev/dev"
	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/kafka"
)

// New returns the fake for a broker. Its topics are kept in the project's .dev folder, so they survive a restart.
func New(component, variable string) dev.Fake {
	return dev.Fake{
		Component: component, Variable: variable, Label: "kfake, an embedded Kafka emulator",
		Start: func(dir string) (string, func(), error) {
			cluster, err := Start(kfake.DataDir(filepath.Join(dir, component+"-kafka")))
			if err != nil {
				return "", nil, err
			}
			return cluster.ListenAddrs()[0], cluster.Close, nil
		},
	}
}

// Swap is like New, for a Kafka-compatible service such as Event Hubs, whose driver has its own authentication and creates no
// topics. While the fake runs, *driver is replaced with the plain Kafka driver, set to create topics.
func Swap[S interface{ Common() broker.Settings }](component, variable string, driver *func(string, S, *slog.Logger) (broker.Broker, error)) dev.Fake {
	fake := New(component, variable)
	start := fake.Start
	fake.Start = func(dir string) (string, func(), error) {
		original := *driver
		*driver = func(name string, s S, log *slog.Logger) (broker.Broker, error) {
			b, err := kafka.Open(name, kafka.Settings{Settings: s.Common()}, log)
			return topicCreatingBroker{b}, err
		}
		address, stop, err := start(dir)
		return address, func() { stop(); *driver = original }, err
	}
	return fake
}

type topicCreatingBroker struct{ broker.Broker }

func (b topicCreatingBroker) Subscribe(ctx context.Context, q broker.Queue) (broker.Subscription, error) {
	q.Declare = true
	return b.Broker.Subscribe(ctx, q)
}

func (b topicCreatingBroker) Publish(ctx context.Context, to broker.Destination, m broker.Message) error {
	to.Declare = true
	return b.Broker.Publish(ctx, to, m)
}

// Start runs one node, which accepts any session timeout, on a free port unless the options name one.
func Start(options ...kfake.Opt) (*kfake.Cluster, error) {
	own := []kfake.Opt{kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(time.Millisecond), kfake.GroupMaxSessionTimeout(math.MaxInt32 * time.Millisecond)}
	cluster, err := kfake.NewCluster(append(own, options...)...)
	if err != nil {
		return nil, fmt.Errorf("embedded Kafka: %w", err)
	}
	return cluster, nil
}

// Open starts a cluster that lasts as long as the test, and returns a broker connected to it, as consumertest.Subject needs. Each
// topic has one partition, so messages arrive in the order sent.
func Open(t *testing.T, s broker.Settings, log *slog.Logger) broker.Broker {
	t.Helper()
	cluster, err := Start(kfake.DefaultNumPartitions(1))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	s.URL = cluster.ListenAddrs()[0]
	b, err := kafka.Open("fake", kafka.Settings{Settings: s}, log)
	if err != nil {
		t.Fatal(err)
	}
	return b
}
