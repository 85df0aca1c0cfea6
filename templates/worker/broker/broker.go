// Package broker is the contract between the consumer loop, publishers and each kind of message broker, with the
// parts that every adapter needs: reconnecting, dead-letter headers and keeping addresses out of errors.
//
// Delivery is at least once. When an adapter can't tell whether the broker took an action, it prefers a duplicate to a loss.
//
// These rules hold for every method of every interface here:
//   - It returns promptly when its context ends, and limits each round trip to Settings.Timeout itself.
//   - It makes one attempt, connecting first if it must. The caller retries, so the SDK's own retries are off.
//   - Its errors are safe to log (see Redactor). An error is transient unless it is ErrMisconfigured, ErrRejected or ErrLost.
package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/retrypolicy"

	"github.com/resgen/resgen/templates/base/redact"
	"github.com/resgen/resgen/templates/base/tlsfiles"
)

// Settings are read from environment variables. Every kind of broker has these, and embeds them in its own Settings.
type Settings struct {
	EnvPrefix   string        // prefix of the environment variables, such as EVENTS_, for error messages
	URL         string        `env:"URL"`
	Timeout     time.Duration `env:"TIMEOUT"`      // limits each connect, fetch, ack and publish
	BackoffBase time.Duration `env:"BACKOFF_BASE"` // between reconnects
	BackoffMax  time.Duration `env:"BACKOFF_MAX"`
	Jitter      float64       `env:"JITTER"`
}

// TLS holds optional certificate and key files. An adapter that supports TLS embeds it in its Settings, beside broker.Settings.
type TLS = tlsfiles.Files

// Common returns the settings themselves, so that generic code can reach them in any kind's Settings.
func (s Settings) Common() Settings { return s }

// Bound limits ctx to the timeout of one round trip.
func (s Settings) Bound(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, s.Timeout)
}

// Reconnect repeats try with backoff until it succeeds, fails with ErrMisconfigured, or ctx ends. The consumer loop already
// calls Subscribe and Fetch through Reconnect, so an adapter needs it only for its own background work.
func (s Settings) Reconnect(ctx context.Context, log *slog.Logger, try func() error) (err error) {
	if err = ctx.Err(); err != nil {
		return err
	}
	if err = try(); err == nil { // the consumer comes here for every fetch, so the policy is built only after a failure
		return nil
	}
	const unlimited = -1
	policy := retrypolicy.NewBuilder[any]().
		HandleIf(func(_ any, err error) bool { return err != nil && !errors.Is(err, ErrMisconfigured) }).
		WithMaxRetries(unlimited).WithBackoff(s.BackoffBase, s.BackoffMax).WithJitterFactor(s.Jitter).
		OnRetryScheduled(func(e failsafe.ExecutionScheduledEvent[any]) {
			if ctx.Err() == nil {
				log.Warn("broker unavailable; will try again", "error", e.LastError(), "attempt", e.Attempts(), "wait", e.Delay.String())
			}
		}).
		Build()
	result := failsafe.With(policy).WithContext(ctx).RunWithExecution(func(e failsafe.Execution[any]) error {
		if !e.IsFirstAttempt() && ctx.Err() == nil {
			err = try()
		}
		return err
	})
	if err == nil { // once ctx has ended, the policy reports its error even after a success
		return nil
	}
	return result
}

// Broker is one broker, shared by the process's consumers and publishers. It is safe for concurrent use.
// Opening one does no network I/O, and it recovers from a lost connection without being opened again.
type Broker interface {
	// Subscribe joins the consumers that compete for a queue, and takes no message yet. With Queue.Declare it first
	// creates what is missing, including the dead-letter queue; several replicas may do so at once. Otherwise it
	// creates nothing, and verifies what it can. The subscription outlives ctx.
	Subscribe(ctx context.Context, q Queue) (Subscription, error)
	// Publish returns nil only once the broker has stored the message where a consumer will get it. After an error
	// the message may or may not be stored. A message with no ID is sent with none, if the broker allows that.
	// A destination that doesn't exist is ErrMisconfigured; a message that can never be sent is ErrRejected.
	Publish(ctx context.Context, to Destination, m Message) error
	// DeadLetters calls visit once for each message that was dead-lettered before the call, oldest first if the broker
	// keeps an order. If visit returns true, the message is redriven: sent to the queue again with its ID, headers, body and a
	// reset delivery count, even if the broker deduplicates by ID, and only then removed from the dead-letter queue. An error
	// from visit ends the call and is returned. DeadLetters creates nothing, and doesn't disturb running consumers.
	DeadLetters(ctx context.Context, q Queue, visit func(DeadLetter) (redrive bool, err error)) error
	// Check reports whether the broker answers now.
	Check(ctx context.Context) error
	// Close ends every connection and goroutine. It may be called more than once, and on a broker never used.
	Close(ctx context.Context) error
	// Settings returns the settings that the broker was opened with.
	Settings() Settings
}

// Subscription is one process's subscription to a queue. Its methods are called from one goroutine, while its deliveries are
// settled (acknowledged, retried, released or dead-lettered) from others.
type Subscription interface {
	// Fetch passes at most limit deliveries to take, each as soon as it arrives and never after Fetch has returned.
	// take doesn't block. Fetch may return once it has passed one. With none it must wait about Settings.Timeout (or
	// the broker's shortest long poll) before it returns nil, since the caller takes that to mean an empty queue.
	//
	// limit is the number of free workers. No message may wait in a buffer while its lease runs; a broker that
	// pushes buffers at most Queue.Concurrency. A delivery can stay unsettled after its worker is free, and must not
	// block other messages, except those behind it in an ordered partition.
	//
	// After an error the caller closes the subscription and, unless the error was ErrMisconfigured, subscribes again with
	// backoff. If ctx has ended, the subscription stays open whatever Fetch returns, so deliveries can still be settled.
	Fetch(ctx context.Context, limit int, take func(Delivery)) error
	// Pause says that no Fetch will come for a while, because of an outage or a shutdown. A broker that pushes stops,
	// and releases what it has buffered; others do nothing. Deliveries can still be settled. The next Fetch resumes.
	Pause(ctx context.Context) error
	// Lease is how long this process keeps a delivery without Renew: the value configured at the broker if that can be read, and
	// otherwise Queue.Lease. Zero means that deliveries last as long as the connection, and need no renewal.
	Lease() time.Duration
	// Close leaves the queue. A message that is unsettled or waiting for a retry is redelivered, at the latest when its
	// lease ends, and settling it afterwards may fail with ErrLost. Close may be called more than once.
	Close(ctx context.Context) error
}

// Delivery is one delivery of a message. The caller settles it once, with Ack, Retry, Release or DeadLetter, and
// never while Renew is running. The one exception is that a DeadLetter which failed is followed by Retry.
// A settlement returns without waiting for its delay. If it fails, the broker must redeliver the message by itself.
//
// Where Count can be 1 although a handler may have run before, a Delivery also has the method Redelivered() bool.
type Delivery interface {
	// Message returns a copy of the message as its producer sent it, without headers that the adapter added.
	Message() Message
	// Count is 1 on the first delivery. Each Retry adds one. So may a Release, a crash or an expired lease.
	Count() int
	// Ack removes the message, and returns once the broker has confirmed that, if the protocol has confirmations.
	// A broker that keeps only an offset may commit it later, at the latest when the subscription closes.
	Ack(ctx context.Context) error
	// Retry has the message delivered again, no sooner than delay, because handling it failed. If the broker can't
	// delay a message, the adapter may park it in another queue or hold it. Meanwhile other messages are delivered,
	// except those behind it in an ordered partition.
	Retry(ctx context.Context, delay time.Duration) error
	// Release is Retry for a message that was not at fault, as in an outage or a shutdown. Where the broker allows, it adds
	// nothing to Count or to the broker's own count. delay may be zero. A long delay may be cut to the queue's or the broker's
	// BackoffMax, or ignored for a message that goes to the back of the queue.
	Release(ctx context.Context, delay time.Duration) error
	// DeadLetter stores the message in the dead-letter queue, and only then removes it from the source queue. The caller has
	// applied CleanReason to reason. If the reason doesn't fit, the message is stored without it; see WarnReasonOmitted.
	DeadLetter(ctx context.Context, reason string) error
	// Renew restarts the lease. ErrLost tells the caller to stop the handler.
	Renew(ctx context.Context) error
}

// RenewalsPerLease is how often a lease is renewed within its duration. If one renewal fails, the next is still in time.
const RenewalsPerLease = 3

// Queue is what a consumer reads. An adapter ignores the fields that its broker has no use for.
type Queue struct {
	Service, Consumer string // the names of the service and its consumer; see Reader
	EnvPrefix         string // prefix of the consumer's environment variables

	Name       string // the subject, queue or topic
	Stream     string // optional: NATS's stream
	Group      string // optional: the NATS durable, Kafka group or Service Bus subscription; overrides a name derived from Reader
	DeadLetter string // optional: see DeadLetterName
	Declare    bool

	Concurrency    int
	Partitions     int // of an ordered consumer; see package ordering
	HandlerTimeout time.Duration
	Lease          time.Duration // zero if the broker has none
	MaxDeliveries  int           // enforced by the consumer, never by the adapter
	DeliveryLimit  int           // optional: the most deliveries that the broker itself should allow

	// Retry's delay doubles from BackoffBase up to BackoffMax, and then varies by the fraction Jitter either way.
	// All three are zero if MaxDeliveries is 1.
	BackoffBase, BackoffMax time.Duration
	Jitter                  float64
}

// Reader identifies the consumer among all services. Neither part can hold a dot.
func (q Queue) Reader() string { return q.Service + "." + q.Consumer }

// DeadLetterName names the dead-letter queue, unless the broker has one built in or a naming rule of its own.
func (q Queue) DeadLetterName() string { return cmp.Or(q.DeadLetter, q.Name+".dead") }

// Destination is the queue as a publisher sees it.
func (q Queue) Destination() Destination {
	return Destination{Queue: q.Name, Stream: q.Stream, Declare: q.Declare, EnvPrefix: q.EnvPrefix}
}

// Destination is where a message is published.
type Destination struct {
	Queue  string
	Stream string // optional: NATS's stream
	// Declare creates the queue if it is missing, in a form that a consumer can later subscribe to. It is ignored on a
	// broker where only the consumer knows enough to do that.
	Declare   bool
	EnvPrefix string // prefix of the publisher's or consumer's environment variables
}

// Message is what a producer sends.
type Message struct {
	// ID is the producer's own, the same on every copy. It is empty if the producer gave none: an adapter never
	// fills it from a sequence number, offset or receipt.
	ID          string
	Headers     map[string]string // the first value of each, as text
	Body        []byte
	OrderingKey string // optional: an ordered consumer handles messages that share one in order
}

// Header looks up a header, preferring the exact spelling and otherwise ignoring case, as producers differ in it.
func (m Message) Header(name string) (value string, found bool) {
	if value, found = m.Headers[name]; found {
		return value, true
	}
	var chosen string
	for candidate, text := range m.Headers {
		// The spelling that sorts first wins, so that every delivery gives the same answer.
		if strings.EqualFold(candidate, name) && (!found || candidate < chosen) {
			chosen, value, found = candidate, text, true
		}
	}
	return value, found
}

// These headers are added to a dead-lettered message. There are only two, since SQS allows at most ten on a message.
const (
	HeaderReason  = "Dead-Letter-Reason"
	HeaderDetails = "Dead-Letter-Details" // DeadLetter's other fields, encoded like a URL's query
)

// maxReason is in bytes. It is well inside the tightest limit among the brokers, Service Bus's 4,096 characters.
const maxReason = 1024

// DeadLetter is a dead-lettered message. Fields that the broker didn't keep are zero.
type DeadLetter struct {
	Message
	Reason     string
	Reader     string // the Queue.Reader that dead-lettered it
	Deliveries int
	SentAt     time.Time // when the broker first took the message
	DeadAt     time.Time
	RedriveTo  string // the queue that the message would be sent back to; may be empty if that is the consumer's queue
}

// Encode returns the message with the other fields added as headers, for an adapter that stores dead letters itself.
func (d DeadLetter) Encode() Message {
	details := url.Values{"reader": {d.Reader}, "deliveries": {strconv.Itoa(d.Deliveries)}}
	for name, at := range map[string]time.Time{"sent": d.SentAt, "dead": d.DeadAt} {
		if !at.IsZero() {
			details.Set(name, at.UTC().Format(time.RFC3339Nano))
		}
	}
	m := d.Message
	m.Headers = map[string]string{}
	maps.Copy(m.Headers, d.Headers)
	m.Headers[HeaderReason] = CleanReason(d.Reason)
	m.Headers[HeaderDetails] = details.Encode()
	return m
}

// DecodeDeadLetter undoes Encode. It takes any message, since the broker or another program can dead-letter too:
// what is absent or unreadable stays zero.
func DecodeDeadLetter(m Message) DeadLetter {
	details, _ := url.ParseQuery(m.Headers[HeaderDetails])
	d := DeadLetter{Message: m, Reason: m.Headers[HeaderReason], Reader: details.Get("reader")}
	d.Deliveries, _ = strconv.Atoi(details.Get("deliveries"))
	d.SentAt, _ = time.Parse(time.RFC3339Nano, details.Get("sent"))
	d.DeadAt, _ = time.Parse(time.RFC3339Nano, details.Get("dead"))
	d.Headers = maps.Clone(m.Headers)
	delete(d.Headers, HeaderReason)
	delete(d.Headers, HeaderDetails)
	return d
}

// WarnReasonOmitted logs the reason when an adapter had to cut or omit it to keep a dead-lettered message within a size limit.
func WarnReasonOmitted(ctx context.Context, log *slog.Logger, id, reason string) {
	log.WarnContext(ctx, "a dead-lettered message is near the broker's size limit and has no room for its whole reason, so the reason is only in this log",
		"id", id, "reason", reason)
}

// CleanReason makes any text fit a header on every broker: one short line of printable UTF-8, never empty.
func CleanReason(reason string) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(reason, "?"), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	line := strings.Join(words, " ")
	if len(line) > maxReason {
		const more = "..."
		line = strings.ToValidUTF8(line[:maxReason-len(more)], "") + more
	}
	return cmp.Or(line, "no reason given")
}

// The errors that aren't transient. Test for them with errors.Is.
var (
	// ErrMisconfigured marks an error that needs an operator: refused credentials, a queue that is missing and may not be
	// declared, or one that would lose messages. It stops a consumer, and so the process. When in doubt, don't use it.
	ErrMisconfigured = errors.New("the broker is misconfigured")
	// ErrRejected marks a message that the broker can never take as it is, such as one that is too large.
	ErrRejected = errors.New("the broker can never take this message")
	// ErrLost marks a delivery that this process no longer holds. The broker delivers the message again.
	ErrLost = errors.New("the delivery was lost")
)

// UntrustedRemedy says how to fix a server certificate that fails verification. It is a format string that takes EnvPrefix.
const UntrustedRemedy = "set %sTLS_CA_FILE to the authority that signed the server's certificate, and use a host name that it lists"

// Misconfigured marks err, which should state the cause and the fix, as ErrMisconfigured. Its text is unchanged. Nil stays nil.
func Misconfigured(err error) error { return mark(err, ErrMisconfigured) }

// Misconfiguredf is Misconfigured(fmt.Errorf(format, args...)).
func Misconfiguredf(format string, args ...any) error {
	return Misconfigured(fmt.Errorf(format, args...))
}

// Rejected marks err as ErrRejected. Nil stays nil.
func Rejected(err error) error { return mark(err, ErrRejected) }

func mark(err, kind error) error {
	if err == nil {
		return nil
	}
	return redact.WithText(err.Error(), err, kind)
}

// Redactor takes addresses and credentials out of an SDK's errors. Apply it before adding text
// of your own, since a password can be any word. The zero Redactor hides only IP addresses.
type Redactor struct{ secrets *regexp.Regexp }

const hidden = "[hidden]"

var (
	ipAddress = regexp.MustCompile(`\b\d{1,3}(\.\d{1,3}){3}(:\d+)?|\[[0-9a-fA-F]*:[0-9a-fA-F:.]*(%\w+)?\](:\d+)?`)
	wordEdges = regexp.MustCompile(`^\b|\b$`)
)

// NewRedactor hides each secret. If one is a URL, a host and port, or a list of those with commas between, it also
// hides each host, user, password and query value.
func NewRedactor(secrets ...string) Redactor {
	var parts []string
	for _, secret := range secrets {
		parts = append(parts, secret)
		for address := range strings.SplitSeq(secret, ",") {
			parts = append(parts, addressParts(strings.TrimSpace(address))...)
		}
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	if len(parts) == 0 {
		return Redactor{}
	}
	slices.SortFunc(parts, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for i, part := range parts {
		// Match whole words only, or a user named "a" would hide that letter everywhere.
		parts[i] = wordEdges.ReplaceAllLiteralString(regexp.QuoteMeta(strings.ToValidUTF8(part, "\uFFFD")), `\b`)
	}
	return Redactor{secrets: regexp.MustCompile(strings.Join(parts, "|"))}
}

func addressParts(address string) []string {
	parts := []string{address}
	if !strings.Contains(address, "://") {
		address = "//" + address
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return parts
	}
	password, _ := parsed.User.Password()
	parts = append(parts, parsed.Host, parsed.Hostname(), parsed.User.String(), parsed.User.Username(), password, parsed.RawQuery)
	for _, values := range parsed.Query() {
		parts = append(parts, values...)
	}
	return parts
}

// Error returns err with addresses and credentials hidden. errors.Is and errors.As still match the original. Nil stays nil.
func (r Redactor) Error(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	// A cluster can redirect its clients to hosts that no setting names.
	if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.Name != "" {
		text = strings.ReplaceAll(text, lookup.Name, hidden)
	}
	return redact.WithText(r.Text(text), err)
}

// Text hides addresses and credentials in text, such as a log line from an SDK.
func (r Redactor) Text(text string) string {
	if r.secrets != nil {
		text = r.secrets.ReplaceAllLiteralString(text, hidden)
	}
	return ipAddress.ReplaceAllLiteralString(text, hidden)
}
