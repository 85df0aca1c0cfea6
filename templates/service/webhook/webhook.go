// Package webhook receives events over HTTP from a provider: the outside service that sends the webhook.
//
// It verifies the signature on the raw body, stores the event unless its id is already stored, and only then responds with 200. A
// consumer.Consumer then runs your handler on the stored events, so the provider never waits for the handler or sees it fail.
package webhook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/consumer"
	"github.com/resgen/resgen/templates/worker/eventqueue"
	"github.com/resgen/resgen/templates/worker/sweep"
)

// Spec holds the parts of a webhook's configuration that are fixed in generated code. Settings holds the rest.
type Spec struct {
	Service, Name string
	Path          string
	Key           string // where an event's id is: header:NAME or json:PATH
	Signature     Signature
}

// Consumer describes the consumer of the stored events. Its deduplication key is the message id, which is the event's id.
func (s Spec) Consumer() consumer.Spec {
	return consumer.Spec{Service: s.Service, Name: s.Name, Key: "message-id"}
}

// Signature is a provider's way of signing a request.
type Signature interface {
	// CheckSecret says why a secret can't be used, without quoting it.
	CheckSecret(secret string) error
	// Verify returns the time that the signature covers, in seconds since 1970, or "" if it covers none.
	Verify(secret string, header http.Header, body []byte) (timestamp string, err error)
	// Sign adds the provider's signature headers, for tests and `make run`. The event's id must already be in the header or body.
	Sign(secret string, header http.Header, body []byte, at time.Time) error
	// HeaderName names the header that carries the signature.
	HeaderName() string
}

// ErrMismatch means that a request has a signature, but it wasn't made with this secret.
var ErrMismatch = errors.New("the signature doesn't match")

// Settings are read from a webhook's environment variables.
type Settings struct {
	consumer.Settings
	Secret         string        `env:"SECRET"`
	PreviousSecret string        `env:"PREVIOUS_SECRET"`
	Tolerance      time.Duration `env:"TOLERANCE"`
	PollInterval   time.Duration `env:"POLL_INTERVAL"`
	// MaxRequestSize is zero if resgen generates the API server, since that server limits every body.
	MaxRequestSize int64 `env:"MAX_REQUEST_SIZE"`
}

// Consumer returns the settings of the consumer of the stored events. Its queue has the webhook's name.
func (s Settings) Consumer(spec Spec) consumer.Settings {
	s.Queue = spec.Name
	return s.Settings
}

// Webhook is the http.Handler that a provider posts to.
type Webhook struct {
	spec     Spec
	settings Settings
	queue    *eventqueue.Queue
	log      *slog.Logger
}

// New validates the secrets, and tells the store to create the table of events.
func New(store *sqlstore.Store, spec Spec, s Settings, log *slog.Logger) (*Webhook, error) {
	if err := spec.Signature.CheckSecret(s.Secret); err != nil {
		return nil, fmt.Errorf("%sSECRET: %w", s.EnvPrefix, err)
	}
	if err := spec.Signature.CheckSecret(s.PreviousSecret); err != nil && s.PreviousSecret != "" {
		return nil, fmt.Errorf("%sPREVIOUS_SECRET: %w", s.EnvPrefix, err)
	}
	return &Webhook{
		spec: spec, settings: s, log: log.With("webhook", spec.Name),
		queue: eventqueue.New(store, spec.Service, spec.Name, s.PollInterval),
	}, nil
}

// Queue returns the table of stored events as a broker, for the consumer to read.
func (h *Webhook) Queue() broker.Broker { return h.queue }

// Run deletes expired event ids until intake is canceled at shutdown. It implements service.Worker.
func (h *Webhook) Run(intake, _ context.Context) error {
	s := h.settings
	h.queue.Sweeper(sweep.Settings{Retention: s.DedupRetention, Interval: s.SweepInterval, Batch: s.SweepBatch}, h.log).Maintain(intake)
	return nil
}

// Mount serves the webhook at its path, and passes every other request to next. Events therefore bypass any middleware in next,
// which might read the body first or require authentication.
func (h *Webhook) Mount(next http.Handler) http.Handler {
	if next == nil {
		return nil // httpserver.New panics on a nil handler, and says how to fix it
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != h.spec.Path || r.Method != http.MethodPost {
			next.ServeHTTP(w, r)
			return
		}
		r.Pattern = http.MethodPost + " " + h.spec.Path // for telemetry, as a router would
		h.ServeHTTP(w, r)
	})
}

// The bodies of the responses with status 200.
const (
	Stored    = "stored\n"
	Duplicate = "duplicate\n"
)

func (h *Webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	refuse := func(status int, answer string, cause error) {
		h.log.WarnContext(r.Context(), "refused an event", "status", status, "error", cause)
		http.Error(w, answer, status)
	}
	if h.settings.MaxRequestSize > 0 {
		r.Body = http.MaxBytesReader(w, r.Body, h.settings.MaxRequestSize)
	}
	body, err := io.ReadAll(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		refuse(http.StatusRequestEntityTooLarge, "the body is too large", err)
		return
	} else if err != nil {
		refuse(http.StatusBadRequest, "the body could not be read", err)
		return
	}
	if err := h.verify(r.Header, body); err != nil {
		refuse(http.StatusUnauthorized, "the signature is missing, wrong or too old", err)
		return
	}
	event := broker.Message{Headers: h.headersToStore(r.Header), Body: body}
	if event.ID, err = (consumer.Spec{Key: h.spec.Key}).KeyOf(event); err != nil {
		refuse(http.StatusBadRequest, "the event has no usable id", err)
		return
	}
	isNew, err := h.queue.Add(r.Context(), event)
	if err != nil {
		refuse(max(guard.HTTPStatus(err), http.StatusServiceUnavailable), "the event was not stored; send it again", err)
		return
	}
	answer := Stored
	if !isNew {
		answer = Duplicate
		h.log.DebugContext(r.Context(), "duplicate absorbed", "key", event.ID)
	}
	_, _ = io.WriteString(w, answer) // if the provider has disconnected, it sends the event again
}

func (h *Webhook) verify(header http.Header, body []byte) error {
	s := h.settings
	timestamp, err := h.spec.Signature.Verify(s.Secret, header, body)
	if errors.Is(err, ErrMismatch) && s.PreviousSecret != "" {
		timestamp, err = h.spec.Signature.Verify(s.PreviousSecret, header, body)
	}
	if errors.Is(err, ErrMismatch) {
		return fmt.Errorf("%w; if the provider sent this, check %sSECRET, and that no proxy changes the body", err, s.EnvPrefix)
	} else if err != nil || timestamp == "" {
		return err
	}
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if err != nil {
		return errors.New("the signed timestamp is not a number of seconds since 1970")
	}
	if off := time.Since(time.Unix(seconds, 0)).Abs(); off > s.Tolerance {
		return fmt.Errorf("it was signed %s from now, and %sTOLERANCE is %s; it is a replay, or a clock is wrong", off.Round(time.Second), s.EnvPrefix, s.Tolerance)
	}
	return nil
}

// headersToStore leaves out credentials, which the dead-letters command would print.
func (h *Webhook) headersToStore(header http.Header) map[string]string {
	credentials := []string{"Authorization", "Proxy-Authorization", "Cookie", http.CanonicalHeaderKey(h.spec.Signature.HeaderName())}
	kept := map[string]string{}
	for name := range header {
		if !slices.Contains(credentials, name) {
			kept[name] = header.Get(name)
		}
	}
	return kept
}
