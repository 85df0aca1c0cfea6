// Package webhookdev imitates a webhook's provider (the outside service that sends its events) under `make run` and in tests.
package webhookdev

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/resgen/resgen/templates/dev/dev"
	"github.com/resgen/resgen/templates/service/webhook"
	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/consumer"
)

// NewSecret returns a random secret that suits every kind of signature.
func NewSecret() string { return "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text())) }

// Provider returns a fake that sets the webhook's secret variable to a new random secret on each run.
func Provider(component, variable string) dev.Fake {
	return dev.Fake{
		Component: component, Variable: variable, Label: "a provider that signs what you send it",
		Start: func(string) (string, func(), error) { return NewSecret(), nil, nil },
	}
}

// Sample returns the smallest event that has the id.
func Sample(spec webhook.Spec, id string) broker.Message {
	return consumer.Spec{Key: spec.Key}.Sample(id)
}

// Request builds the signed request that the provider would send for an event. If spec.Key names a header, that header gets event.ID.
func Request(ctx context.Context, spec webhook.Spec, secret string, event broker.Message, at time.Time) (*http.Request, error) {
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, spec.Path, bytes.NewReader(event.Body))
	r.Header.Set("Content-Type", "application/json")
	for _, headers := range []map[string]string{Sample(spec, event.ID).Headers, event.Headers} {
		for name, value := range headers {
			r.Header.Set(name, value)
		}
	}
	return r, spec.Signature.Sign(secret, r.Header, event.Body, at)
}

// Input signs an event, and gives it to the webhook.
func Input(spec webhook.Spec, s webhook.Settings, h *webhook.Webhook) dev.Input {
	// If the event's id is in the body, the sample gets a random one, or it would be skipped as a duplicate of the last run's. If
	// it is in a header, it comes from the request's Message-Id, so the sample's headers are left out: they would override it.
	sample := Sample(spec, rand.Text())
	return dev.Input{
		Name: spec.Name, Purpose: "a first event for " + spec.Name + ", which is signed for you", Hint: string(sample.Body),
		Send: func(ctx context.Context, id string, headers map[string]string, body []byte) error {
			r, err := Request(ctx, spec, s.Secret, broker.Message{ID: id, Headers: headers, Body: body}, time.Now())
			if err != nil {
				return err
			}
			answer := httptest.NewRecorder()
			if h.ServeHTTP(answer, r); answer.Code != http.StatusOK {
				return fmt.Errorf("the webhook answered %d: %s", answer.Code, bytes.TrimSpace(answer.Body.Bytes()))
			}
			return nil
		},
	}
}
