package sdkclient

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
)

// Classify wraps the failures that look the same in every SDK, to tell package guard whether to retry them and count them against
// the breaker. Those are network and TLS errors, and errors with an HTTPStatusCode method. It returns any other error unchanged.
func Classify(err error) error {
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, network := errors.AsType[net.Error](err)
	switch status := statusOf(err); {
	case badCertificate:
		return guard.Broken(err)
	case status >= http.StatusBadRequest:
		return ByStatus(err, status, 0)
	case network, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return guard.Transient(err)
	}
	return err
}

// ByStatus classifies an error by its HTTP status. retryAfter is zero if the dependency didn't say when to retry.
func ByStatus(err error, status int, retryAfter time.Duration) error {
	if _, done := errors.AsType[*conflict](err); done || err == nil {
		return err
	}
	if status == http.StatusConflict {
		return &conflict{err, retryAfter}
	}
	if classified := guard.ByStatus(withStatus{err, status}, status, retryAfter); guard.Classified(classified) {
		return classified
	}
	return err
}

// conflict is a 409. Whether it is retried depends on the call's idempotency key and earlier attempts; see guard.Claim.Conflict.
type conflict struct {
	error
	retryAfter time.Duration
}

func (c *conflict) Unwrap() error { return c.error }

type statusCarrier interface {
	error
	HTTPStatusCode() int
}

type withStatus struct {
	error
	status int
}

func (e withStatus) Unwrap() error       { return e.error }
func (e withStatus) HTTPStatusCode() int { return e.status }

func statusOf(err error) int {
	if carrier, ok := errors.AsType[statusCarrier](err); ok {
		return carrier.HTTPStatusCode()
	}
	return 0
}

// isClientError reports whether err is a 4xx, for which the fallback is never used.
func isClientError(err error) bool {
	status := statusOf(err)
	return status >= http.StatusBadRequest && status < http.StatusInternalServerError
}
