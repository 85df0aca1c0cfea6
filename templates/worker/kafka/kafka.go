// Package kafka is the adapter for Apache Kafka, over franz-go.
//
// Kafka keeps only a committed offset for each partition, so the adapter does the rest. It delivers one message of a
// partition at a time, retries a failed one in place, and commits only past finished messages.
package kafka

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/resgen/resgen/templates/worker/broker"
)

// Settings are read from a Kafka broker's environment variables. URL is a comma-separated list of bootstrap servers.
type Settings struct {
	broker.Settings
	broker.TLS
	Mechanism string `env:"SASL_MECHANISM"`
	Username  string `env:"USERNAME"`
	Password  string `env:"PASSWORD"`
}

// Cluster says how to connect to a service that speaks Kafka's protocol.
type Cluster struct {
	Options    []kgo.Opt // bootstrap servers, TLS, SASL, and any overrides of this package's options
	MaxRequest int32     // in bytes
	Redactor   broker.Redactor
	// Remedy is optional. It returns advice on fixing an error that is specific to this service, or "".
	Remedy func(error) string
	// HeaderText is optional. It decodes a header's value, on a service where some producers encode them.
	HeaderText func(value []byte) string
	// TopicScoped says that the service may close the connection on a metadata request that names no topic.
	TopicScoped bool
}

type client struct {
	settings broker.Settings
	cluster  Cluster
	log      *slog.Logger

	shared    *kgo.Client // publishes, and asks about topics
	large     *kgo.Client // publishes one record at a time, with no batch size limit of its own
	largeLock chan struct{}

	topics   sync.Map    // the topics known to exist
	signedIn atomic.Bool // whether any request has succeeded

	lifetime context.Context // cancelling it stops every SDK client
	end      context.CancelFunc
}

// Open checks the settings, and leaves connecting to the first call.
func Open(name string, s Settings, log *slog.Logger) (broker.Broker, error) {
	cluster, err := s.cluster()
	if err != nil {
		return nil, err
	}
	return OpenCluster(name, s.Settings, cluster, log)
}

// OpenCluster is Open for a service with its own way of signing in.
func OpenCluster(name string, s broker.Settings, cluster Cluster, log *slog.Logger) (broker.Broker, error) {
	if cluster.HeaderText == nil {
		cluster.HeaderText = func(value []byte) string { return string(value) }
	}
	c := &client{settings: s, cluster: cluster, log: log.With("broker", name), largeLock: make(chan struct{}, 1)}
	c.lifetime, c.end = context.WithCancel(context.Background())
	var err error
	if c.shared, err = c.connect(c.lifetime, noRetries(s)...); err == nil {
		c.large, err = c.connect(c.lifetime, append(noRetries(s), kgo.ProducerBatchMaxBytes(cluster.MaxRequest))...)
	}
	if err != nil {
		c.end()
		return nil, err
	}
	return c, nil
}

// connect creates an SDK client, which does no I/O yet. The client stops when lifetime ends.
func (c *client) connect(lifetime context.Context, options ...kgo.Opt) (*kgo.Client, error) {
	own := []kgo.Opt{kgo.WithContext(lifetime), kgo.BrokerMaxWriteBytes(c.cluster.MaxRequest)}
	sdk, err := kgo.NewClient(slices.Concat(own, timeoutOptions(c.settings), options, c.cluster.Options)...)
	return sdk, c.cluster.Redactor.Error(err)
}

func (c *client) Settings() broker.Settings { return c.settings }

// roundTrip makes one request within the timeout. It enforces that itself, since the SDK ignores the context while it
// connects.
func (c *client) roundTrip(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := c.settings.Bound(ctx)
	defer cancel()
	if err := errors.Join(ctx.Err(), c.lifetime.Err()); err != nil {
		return err
	}
	err := broker.Call(ctx, request)
	if err == nil {
		c.signedIn.Store(true)
	}
	return c.explain(err)
}

func (c *client) Check(ctx context.Context) error {
	if !c.cluster.TopicScoped {
		return c.roundTrip(ctx, c.shared.Ping)
	}
	// Ping asks for metadata with no topic. This request needs no permission, and its connection still has to sign in.
	return c.roundTrip(ctx, func(ctx context.Context) error {
		_, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, c.shared)
		return err
	})
}

func (c *client) Close(context.Context) error {
	if c.lifetime.Err() == nil {
		c.end()
		c.shared.Close()
		c.large.Close()
	}
	return nil
}
