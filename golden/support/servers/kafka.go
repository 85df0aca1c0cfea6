package servers

import (
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/resgen/resgen/templates/dev/kafka/kafkastandin"
)

// Kafka is kfake, a fake Kafka node that runs inside the test. Its topics and groups survive Stop and Start. Its methods
// may be called from any goroutine, and report a failure with t.Errorf.
type Kafka struct {
	t       testing.TB
	port    int
	options []kfake.Opt

	mu      sync.Mutex
	cluster *kfake.Cluster // nil while stopped
}

// StartKafka starts a node that gives each new topic the given number of partitions.
func StartKafka(t testing.TB, partitions int) *Kafka {
	t.Helper()
	k := &Kafka{t: t, port: FreePort(t)}
	k.options = []kfake.Opt{kfake.Ports(k.port), kfake.DataDir(t.TempDir()), kfake.DefaultNumPartitions(partitions)}
	t.Cleanup(k.Stop)
	if !k.Start() {
		t.FailNow()
	}
	return k
}

// URL is the node's host and port.
func (k *Kafka) URL() string { return Address(k.port) }

// Start starts the node if it isn't running, and reports whether it could.
func (k *Kafka) Start() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.cluster == nil {
		var err error
		if k.cluster, err = kafkastandin.Start(k.options...); err != nil {
			k.t.Error(err)
		}
	}
	return k.cluster != nil
}

// Stop shuts the node down, and drops its connections.
func (k *Kafka) Stop() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.cluster != nil {
		k.cluster.Close()
		k.cluster = nil
	}
}
