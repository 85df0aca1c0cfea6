// Package standardsignature verifies symmetric Standard Webhooks signatures (standardwebhooks.com), using that project's library.
package standardsignature

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/resgen/resgen/templates/service/webhook"
)

// V1 is a webhook.Signature. It covers the event's id and the time as well as the body.
type V1 struct{}

// HeaderName names the header that carries the signature.
func (V1) HeaderName() string { return standardwebhooks.HeaderWebhookSignature }

// CheckSecret returns an error unless the secret is base64, with or without the prefix whsec_.
func (V1) CheckSecret(secret string) error {
	if _, err := standardwebhooks.NewWebhook(secret); err != nil {
		return errors.New("is not a Standard Webhooks secret; give it as the provider shows it, which is whsec_ and then base64")
	}
	return nil
}

// Verify checks the signature and returns its timestamp. The caller checks the timestamp's age, since the library's
// tolerance can't be configured.
func (V1) Verify(secret string, header http.Header, body []byte) (timestamp string, err error) {
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return "", err
	}
	switch err := verifier.VerifyIgnoringTimestamp(body, header); {
	case errors.Is(err, standardwebhooks.ErrNoMatchingSignature):
		return "", webhook.ErrMismatch
	case err != nil: // the library's error may quote a header, which is untrusted input
		return "", errors.New("the request lacks webhook-id, webhook-signature, or a webhook-timestamp in seconds")
	}
	return header.Get(standardwebhooks.HeaderWebhookTimestamp), nil
}

// Sign adds webhook-timestamp and webhook-signature.
func (V1) Sign(secret string, header http.Header, body []byte, at time.Time) error {
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return err
	}
	signature, err := signer.Sign(header.Get(standardwebhooks.HeaderWebhookID), at, body)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(at.Unix(), 10))
	header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return err
}
