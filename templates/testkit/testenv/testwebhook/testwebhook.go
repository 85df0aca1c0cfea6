// Package testwebhook lets a test act as the external provider that sends events to one of the service's webhooks.
package testwebhook

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/dev/webhook/webhookdev"
	"github.com/resgen/resgen/templates/service/service"
	"github.com/resgen/resgen/templates/service/webhook"
	"github.com/resgen/resgen/templates/testkit/testenv"
	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/consumer"
)

// Provider signs events and posts them, one at a time.
type Provider struct {
	env     *testenv.Env
	service *service.Service
	store   *sqlstore.Store
	spec    webhook.Spec
	secret  string
	hook    *webhook.Webhook
	results *results
	last    map[string]consumer.Result // by event id
	stopped error                      // set once the handler has returned consumer.ErrUnwritten
}

// New returns the Provider for a webhook, or nil if the ROLE variable excludes its handler. Call it before the service runs.
func New(env *testenv.Env, svc *service.Service, store *sqlstore.Store, spec webhook.Spec, s webhook.Settings, hook *webhook.Webhook) *Provider {
	worker, isInRole := svc.RemoveWorker(spec.Name).(*consumer.Consumer)
	if !isInRole {
		return nil
	}
	p := &Provider{
		env: env, service: svc, store: store, spec: spec, secret: s.Secret, hook: hook,
		results: &results{unread: map[string][]consumer.Result{}}, last: map[string]consumer.Result{},
	}
	worker.SetObserver(p.results)
	svc.AddWorker(spec.Name, worker)
	return p
}

// Deliver is DeliverMessage for an event with this id and body. If the provider sends ids in the body, that id is used.
func (p *Provider) Deliver(id, body string) consumer.Result {
	p.env.Helper()
	return p.DeliverMessage(broker.Message{ID: id, Body: []byte(body)})
}

// DeliverMessage posts an event, and returns how its handling ended. Result.Err is nil only if it was acknowledged.
// To send a duplicate, or to have an event that failed handled again without its backoff, call it again.
func (p *Provider) DeliverMessage(event broker.Message) consumer.Result {
	p.env.Helper()
	if p.stopped != nil {
		return consumer.Result{Settlement: consumer.Released, Err: p.stopped}
	}
	id, isNew := p.post(event)
	if !isNew {
		if last := p.last[id]; last.Settlement == consumer.Acknowledged || last.Settlement == consumer.DeadLettered {
			last.Duplicate = true
			return last
		}
		p.endBackoff(id)
	}
	var result consumer.Result
	p.env.Await("the webhook "+p.spec.Name+" to finish the event", func() bool { return p.results.next(id, &result) })
	p.last[id] = result
	switch {
	case errors.Is(result.Err, consumer.ErrUnwritten):
		p.stopped = result.Err
	case errors.Is(result.Err, guard.ErrNoKey): // a call had no idempotency key, which no retry can fix, so always fail the test
		p.env.Fatal("the handler would fail in production:", result.Err)
	}
	return result
}

// post sends a signed event through the API's real server, or straight to the webhook's handler if the service has no API.
func (p *Provider) post(event broker.Message) (id string, isNew bool) {
	p.env.Helper()
	r, err := webhookdev.Request(p.env.Context(), p.spec, p.secret, event, time.Now())
	if err != nil {
		p.env.Fatal(err)
	}
	sent, lines := broker.Message{Headers: map[string]string{}, Body: event.Body}, []string{}
	for name := range r.Header {
		sent.Headers[name], lines = r.Header.Get(name), append(lines, name+": "+r.Header.Get(name))
	}
	if id, err = (consumer.Spec{Key: p.spec.Key}).KeyOf(sent); err != nil {
		p.env.Fatal("the webhook would refuse this event:", err)
	}
	var answer testenv.Response
	if api := p.env.API(p.service); api != nil {
		answer = api.Do(http.MethodPost, p.spec.Path, string(event.Body), lines...)
	} else {
		recorded := httptest.NewRecorder()
		p.hook.ServeHTTP(recorded, r)
		answer = testenv.Response{Status: recorded.Code, Body: recorded.Body.String()}
	}
	if answer.Status != http.StatusOK {
		p.env.Fatalf("the webhook %s answered %d: %s", p.spec.Name, answer.Status, answer.Body)
	}
	return id, answer.Body == webhook.Stored
}

func (p *Provider) endBackoff(id string) {
	p.env.Helper()
	_, err := p.store.Exec(p.env.Context(), `UPDATE resgen_webhooks SET due_at = 0
		WHERE service = $1 AND webhook = $2 AND event_id = $3 AND due_at IS NOT NULL AND claim IS NULL`, p.spec.Service, p.spec.Name, id)
	if err != nil {
		p.env.Fatal(err)
	}
}

// results keeps how each delivery ended until the test has seen it.
type results struct {
	mu     sync.Mutex
	unread map[string][]consumer.Result
}

func (r *results) Delivery(ctx context.Context, m broker.Message) (context.Context, func(consumer.Result)) {
	return ctx, func(result consumer.Result) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if result.Err == nil && result.Settlement != consumer.Acknowledged {
			result.Err = errors.New("the event ended as " + string(result.Settlement) + "; the service's log says why")
		}
		r.unread[m.ID] = append(r.unread[m.ID], result)
	}
}

func (r *results) next(id string, into *consumer.Result) (found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if found = len(r.unread[id]) > 0; found {
		*into, r.unread[id] = r.unread[id][0], r.unread[id][1:]
	}
	return found
}
