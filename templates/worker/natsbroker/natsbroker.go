// Package natsbroker is the adapter for NATS JetStream.
//
// A queue is a subject, read through a durable pull consumer (a "durable"). The server's MaxDeliver stays off, because it
// stops delivering a message without dead-lettering it. Its BackOff stays off too, because it overrides the lease (AckWait).
package natsbroker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/singleflight"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/natsbroker/natslimits"
)

// Settings are read from environment variables. URL is a comma-separated list of servers, and may hold a password or a token.
type Settings struct {
	broker.Settings
	broker.TLS
	Replicas        int    `env:"REPLICAS"`         // of the streams that the process declares
	CredentialsFile string `env:"CREDENTIALS_FILE"` // optional: a .creds file, read for each connection
}

var errClosed = errors.New("the broker is closed")

type client struct {
	settings Settings
	log      *slog.Logger
	options  []nats.Option
	redact   broker.Redactor
	streams  sync.Map // caches the *jetstream.StreamConfig for each broker.Destination that is known to have a stream

	dials  singleflight.Group
	latest atomic.Pointer[connection] // nil until a dial has succeeded
	closed atomic.Bool
}

// connection never reconnects. The SDK's reconnecting is off, since it buffers what is sent meanwhile and reports success.
type connection struct {
	*nats.Conn
	js    jetstream.JetStream
	ended context.Context // ends with the connection
}

// Open checks the settings, and leaves connecting to the first call.
func Open(name string, s Settings, log *slog.Logger) (broker.Broker, error) {
	secure, err := s.ConfigFor(s.EnvPrefix)
	if err = cmp.Or(checkURL(s), err); err != nil {
		return nil, err
	}
	c := &client{settings: s, log: log.With("broker", name), redact: broker.NewRedactor(s.URL)}
	c.options = []nats.Option{
		nats.Name(name), nats.NoReconnect(), nats.Timeout(s.Timeout), nats.FlusherTimeout(s.Timeout),
		nats.PingInterval(s.Timeout), // a connection that has gone silent is dropped after a few of these
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			c.log.Warn("NATS reported an error", "error", c.redact.Error(err))
		}),
	}
	if secure != nil {
		c.options = append(c.options, nats.Secure(secure))
	}
	if s.CredentialsFile != "" {
		if _, err := os.Stat(s.CredentialsFile); err != nil {
			// The value isn't quoted, in case it is the credentials themselves.
			return nil, fmt.Errorf("%sCREDENTIALS_FILE can't be read (%w); give the path of a .creds file", s.EnvPrefix, errors.Unwrap(err))
		}
		c.options = append(c.options, nats.UserCredentials(s.CredentialsFile))
	}
	return c, nil
}

func checkURL(s Settings) error {
	for address := range strings.SplitSeq(s.URL, ",") {
		if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
			address = "nats://" + address
		}
		parsed, err := url.Parse(address)
		if err != nil || parsed.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, parsed.Scheme) {
			return errors.New(s.EnvPrefix + "URL is not a NATS address; write nats://HOST:PORT or tls://HOST:PORT, " +
				"with commas between servers, and percent-encode any punctuation in a password")
		}
	}
	return nil
}

func (c *client) Settings() broker.Settings { return c.settings.Settings }

// connect returns a live connection. Callers share one dial, which continues if they stop waiting.
func (c *client) connect(ctx context.Context) (*connection, error) {
	if c.closed.Load() {
		return nil, errClosed
	}
	if conn := c.latest.Load(); conn != nil && !conn.IsClosed() {
		return conn, nil
	}
	select {
	case result := <-c.dials.DoChan("", func() (any, error) { return nil, c.dial() }):
		return c.latest.Load(), result.Err
	case <-ctx.Done():
		return nil, fmt.Errorf("connect: %w", ctx.Err())
	}
}

func (c *client) dial() error {
	if conn := c.latest.Load(); conn != nil && !conn.IsClosed() { // another dial has just finished
		return nil
	}
	ended, end := context.WithCancel(context.Background())
	conn, err := nats.Connect(c.settings.URL, append(slices.Clip(c.options), nats.ClosedHandler(func(*nats.Conn) { end() }))...)
	if err != nil {
		end()
		return c.dialError(err)
	}
	js, _ := jetstream.New(conn) // only an option can make it fail
	if c.latest.Store(&connection{conn, js, ended}); c.closed.Load() {
		conn.Close()
		return errClosed
	}
	return nil
}

// dialError reports a refusal as ErrMisconfigured only if these settings have never worked. Later the likelier cause is
// a server that is being reconfigured, which shouldn't stop the process.
func (c *client) dialError(cause error) error {
	var remedy string
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](cause)
	switch {
	case errors.Is(cause, nats.ErrAuthorization), errors.Is(cause, nats.ErrAuthExpired), errors.Is(cause, nats.ErrAuthRevoked):
		remedy = fmt.Sprintf("check the user and password or token in %sURL, or %[1]sCREDENTIALS_FILE", c.settings.EnvPrefix)
	case untrusted:
		remedy = fmt.Sprintf(broker.UntrustedRemedy, c.settings.EnvPrefix)
	case errors.Is(cause, nats.ErrSecureConnWanted):
		remedy = "turn TLS on at the server, or use nats:// with no " + c.settings.EnvPrefix + "TLS_* variable"
	default:
		return fmt.Errorf("connect: %w", c.redact.Error(cause))
	}
	err := fmt.Errorf("connect: %w; %s", c.redact.Error(cause), remedy)
	if c.latest.Load() != nil {
		return err
	}
	return broker.Misconfigured(err)
}

// roundTrip makes one request within the timeout. It ends early if the connection does.
func roundTrip[T any](ctx context.Context, c *client, request func(context.Context, *connection) (T, error)) (answer T, err error) {
	ctx, cancel := c.settings.Bound(ctx)
	defer cancel()
	conn, err := c.connect(ctx)
	if err != nil {
		return answer, err
	}
	defer context.AfterFunc(conn.ended, cancel)()
	answer, err = request(ctx, conn)
	return answer, c.explain(conn, err)
}

func (c *client) explain(conn *connection, err error) error {
	if err != nil {
		go c.disconnectIfIsolated(conn)
	}
	switch {
	case errors.Is(err, context.Canceled) && conn.ended.Err() != nil:
		return nats.ErrConnectionClosed
	case errors.Is(err, nats.ErrNoResponders):
		return fmt.Errorf("JetStream doesn't answer; it is restarting, or not turned on at the server: %w", err)
	}
	return c.redact.Error(err)
}

// disconnectIfIsolated drops a server that is cut off from its cluster but answers pings. The next dial picks a random server.
func (c *client) disconnectIfIsolated(conn *connection) {
	ctx, cancel := c.settings.Bound(conn.ended)
	defer cancel()
	if _, err := conn.js.AccountInfo(ctx); err != nil && conn.ConnectedClusterName() != "" { // only a cluster's leader answers
		conn.Close()
	}
}

func (c *client) Check(ctx context.Context) error {
	_, err := roundTrip(ctx, c, func(ctx context.Context, conn *connection) (any, error) { return nil, conn.FlushWithContext(ctx) })
	return err
}

func (c *client) Close(ctx context.Context) error {
	c.closed.Store(true) // a dial in progress closes its own connection
	conn := c.latest.Load()
	if conn == nil {
		return nil
	}
	go conn.Close() // it flushes, which can block
	select {
	case <-conn.ended.Done():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

const metadataPartitions = "partitions" // a metadata key that marks the durable of a consumer with ordered: true

// Codes from nats-server's errors.json that the SDK has no name for.
const (
	codeAccountStreamLimit  jetstream.ErrorCode = 10027
	codeInvalidStream       jetstream.ErrorCode = 10052
	codeSubjectsOverlap     jetstream.ErrorCode = 10065
	codeReplicasNeedCluster jetstream.ErrorCode = 10074
	codeHeadersTooLarge     jetstream.ErrorCode = 10097
	codeSecondUnfiltered    jetstream.ErrorCode = 10099
	codeSecondReader        jetstream.ErrorCode = 10100
	codeMaxBytesRequired    jetstream.ErrorCode = 10113
)

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, refusal.ErrorCode)
}

func checkNames(q broker.Queue) error {
	for _, subject := range []string{q.Name, q.DeadLetterName()} {
		if err := natslimits.CheckSubject(subject); err != nil {
			return broker.Misconfiguredf("the subject %q %w", subject, err)
		}
	}
	for _, name := range []string{q.Stream, q.Group} {
		if err := natslimits.CheckName(name); err != nil {
			return broker.Misconfiguredf("the name %q %w", name, err)
		}
	}
	if q.Name == q.DeadLetterName() {
		return broker.Misconfiguredf("the queue and its dead letters are both %q; give %sDEAD_LETTER another subject", q.Name, q.EnvPrefix)
	}
	return nil
}

// streamOn returns the stream that captures a subject, or nil. There is at most one.
func (c *client) streamOn(ctx context.Context, subject string) (jetstream.Stream, error) {
	stream, err := roundTrip(ctx, c, func(ctx context.Context, conn *connection) (jetstream.Stream, error) {
		name, err := conn.js.StreamNameBySubject(ctx, subject)
		if err != nil {
			return nil, err
		}
		return conn.js.Stream(ctx, name)
	})
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, fmt.Errorf("look for the stream on %q: %w", subject, err)
	}
	return stream, nil
}

// configOf returns the stream's configuration, or nil if stream is nil.
func configOf(stream jetstream.Stream) *jetstream.StreamConfig {
	if stream == nil {
		return nil
	}
	return &stream.CachedInfo().Config
}

// ensureStream finds the stream that captures a subject, or creates it if to.Declare is set. It never changes an existing stream.
func (c *client) ensureStream(ctx context.Context, to broker.Destination, retention jetstream.RetentionPolicy) (*jetstream.StreamConfig, error) {
	stream, err := c.streamOn(ctx, to.Queue)
	switch found := configOf(stream); {
	case err != nil:
		return nil, err
	case found != nil && to.Stream != "" && found.Name != to.Stream:
		return nil, broker.Misconfiguredf("%q is captured by the stream %s, not %s; set %sSTREAM to %[2]s", to.Queue, found.Name, to.Stream, to.EnvPrefix)
	case found != nil:
		return found, nil
	case !to.Declare:
		return nil, broker.Misconfiguredf("no stream captures %q; create one that does, or set %sDECLARE to true", to.Queue, to.EnvPrefix)
	}

	wanted := jetstream.StreamConfig{
		Name: cmp.Or(to.Stream, natslimits.StreamName(to.Queue)), Subjects: []string{to.Queue},
		Retention: retention, Storage: jetstream.FileStorage, Replicas: c.settings.Replicas,
		Discard: jetstream.DiscardNew, // if a limit is added later, a full stream refuses messages and drops none
	}
	_, err = roundTrip(ctx, c, func(ctx context.Context, conn *connection) (jetstream.Stream, error) {
		return conn.js.CreateStream(ctx, wanted)
	})
	switch {
	case err == nil:
		return &wanted, nil
	case hasCode(err, jetstream.JSErrCodeStreamNameInUse, codeSubjectsOverlap):
		if found, lookErr := c.streamOn(ctx, to.Queue); found != nil || lookErr != nil { // another process got there first
			return configOf(found), lookErr
		}
		return nil, broker.Misconfiguredf("the stream %s can't capture %q (%w); add the subject to that stream, or change %sSTREAM", wanted.Name, to.Queue, err, to.EnvPrefix)
	case hasCode(err, codeReplicasNeedCluster):
		return nil, broker.Misconfiguredf("the server is not a cluster, so it can't keep %d replicas; set %sREPLICAS to 1", wanted.Replicas, c.settings.EnvPrefix)
	case hasCode(err, codeInvalidStream, codeMaxBytesRequired, codeAccountStreamLimit):
		return nil, broker.Misconfiguredf("the server refuses the stream %s (%w); create a stream on %q yourself, and name it in %sSTREAM", wanted.Name, err, to.Queue, to.EnvPrefix)
	}
	return nil, fmt.Errorf("declare the stream %s: %w", wanted.Name, err)
}

// queueStream is ensureStream for a consumer. With Declare, it rejects a stream that resgen didn't name, unless q.Stream selects it.
func (c *client) queueStream(ctx context.Context, q broker.Queue) (*jetstream.StreamConfig, error) {
	stream, err := c.ensureStream(ctx, q.Destination(), jetstream.WorkQueuePolicy)
	if err == nil && q.Declare && q.Stream == "" && stream.Name != natslimits.StreamName(q.Name) {
		return nil, broker.Misconfiguredf("%q overlaps the subjects of the stream %s (%q); set %sSTREAM to %[2]s to read from it, or choose another queue",
			q.Name, stream.Name, stream.Subjects, q.EnvPrefix)
	}
	return stream, err
}

func (c *client) ensureDeadLetters(ctx context.Context, q broker.Queue) error {
	stream, err := c.ensureStream(ctx, broker.Destination{Queue: q.DeadLetterName(), Declare: q.Declare, EnvPrefix: q.EnvPrefix}, jetstream.LimitsPolicy)
	if err == nil && stream.Retention == jetstream.InterestPolicy {
		return broker.Misconfiguredf("dead letters on %q would go to the stream %s, whose interest retention drops what nobody reads; "+
			"set %sDEAD_LETTER to a subject outside that stream", q.DeadLetterName(), stream.Name, q.EnvPrefix)
	}
	return err
}

// ensureDurable finds the durable, or creates it if q.Declare is set. It doesn't change an existing one.
func (c *client) ensureDurable(ctx context.Context, stream string, q broker.Queue) (jetstream.Consumer, error) {
	const unlimited = -1
	name := cmp.Or(q.Group, natslimits.DurableName(q.Service, q.Consumer))
	durable, err := roundTrip(ctx, c, func(ctx context.Context, conn *connection) (jetstream.Consumer, error) {
		durable, err := conn.js.Consumer(ctx, stream, name)
		if !q.Declare || !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return durable, err
		}
		return conn.js.CreateConsumer(ctx, stream, jetstream.ConsumerConfig{
			Durable: name, FilterSubject: q.Name, AckPolicy: jetstream.AckExplicitPolicy, AckWait: q.Lease, MaxDeliver: unlimited,
			MaxAckPending: unlimited, // messages in backoff count as pending, and would hold up the rest
		})
	})
	switch {
	case errors.Is(err, jetstream.ErrConsumerNotFound):
		return nil, broker.Misconfiguredf("the stream %s has no durable named %s; set %sGROUP to one that it has, or %[3]sDECLARE to true", stream, name, q.EnvPrefix)
	case errors.Is(err, jetstream.ErrNotPullConsumer):
		return nil, broker.Misconfiguredf("the durable %s is a push consumer; set %sGROUP to a pull consumer", name, q.EnvPrefix)
	case hasCode(err, codeSecondReader, codeSecondUnfiltered):
		return nil, broker.Misconfiguredf("the stream %s is a work queue, and another durable already reads %q; set %sGROUP to that durable to share "+
			"its work, delete it if it is left over, or use a stream with limits or interest retention", stream, q.Name, q.EnvPrefix)
	case err != nil:
		return nil, fmt.Errorf("find the durable %s: %w", name, err)
	}
	return durable, nil
}

// verifyDurable refuses a durable that would lose, stall or misroute messages.
func verifyDurable(config jetstream.ConsumerConfig, stream *jetstream.StreamConfig, q broker.Queue) error {
	filters := config.FilterSubjects
	if config.FilterSubject != "" {
		filters = []string{config.FilterSubject}
	} else if len(filters) == 0 {
		filters = stream.Subjects
	}
	var problem string
	switch {
	case !slices.Equal(filters, []string{q.Name}):
		problem = fmt.Sprintf("reads %q; filter it on %q alone", filters, q.Name)
	case config.AckPolicy != jetstream.AckExplicitPolicy:
		problem = "would count unfinished messages as done; give it the explicit ack policy"
	case config.MaxDeliver > 0:
		problem = fmt.Sprintf("stops delivering a message after %d deliveries, even those of an outage; set its max deliver to -1, and use %sDELIVERY_LIMIT", config.MaxDeliver, q.EnvPrefix)
	case len(config.BackOff) > 0:
		problem = "has a backoff, which overrides the lease and distorts delays; remove it"
	case config.Metadata[metadataPartitions] != "" && q.Partitions == 0:
		problem = "is an ordered consumer's, so this one would get one message at a time and none from its partitions; set ordered: true, or let those empty, remove partitions from its metadata and set its max ack pending to -1"
	case config.HeadersOnly:
		problem = "delivers no bodies; turn headers-only off"
	default:
		return nil
	}
	return broker.Misconfiguredf("the durable %s on the stream %s %s", config.Name, stream.Name, problem)
}
