package idempotency

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// maxKeyLength is the limit of Stripe's API, which clients keep to. The IETF's Idempotency-Key draft leaves the limit to each server.
const maxKeyLength = 255

// identity holds what must match for two requests to be the same. The fingerprint is a hash of the method, URI and body.
type identity struct{ caller, key, fingerprint string }

// identify returns the request's identity, or the error response to send. It reads the whole body, whose size the server has
// limited, and returns a copy for the handler to read.
func (k *Keys) identify(r *http.Request) (id identity, body io.ReadCloser, refusal *problem) {
	caller, err := k.callerOf(r)
	switch {
	case errors.Is(err, ErrUnwritten):
		k.log.ErrorContext(r.Context(), "a keyed request was refused", "error", err)
		return id, nil, &problem{Status: http.StatusNotImplemented, Detail: err.Error()}
	case err != nil || caller == "":
		k.log.DebugContext(r.Context(), "a keyed request has no known caller", "error", err)
		return id, nil, &problem{Status: http.StatusUnauthorized, Detail: "an " + Header + " belongs to its caller, and this request has none"}
	}
	key, err := parseKey(r.Header.Values(Header))
	if err != nil {
		return id, nil, &problem{Status: http.StatusBadRequest, Detail: err.Error()}
	}
	payload, err := io.ReadAll(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return id, nil, &problem{Status: http.StatusRequestEntityTooLarge, Detail: "the body is too large"}
	}
	if err != nil {
		return id, nil, &problem{Status: http.StatusRequestTimeout, Detail: "the body didn't arrive whole; send the request again"}
	}

	// Don't change this encoding: fingerprints that an earlier release stored would no longer match, and repeats would get 422.
	fingerprint := sha256.New()
	fingerprint.Write([]byte(r.Method + " " + r.URL.RequestURI() + "\n"))
	fingerprint.Write(payload)
	id = identity{caller: fmt.Sprintf("%x", sha256.Sum256([]byte(caller))), key: key, fingerprint: fmt.Sprintf("%x", fingerprint.Sum(nil))}
	return id, io.NopCloser(bytes.NewReader(payload)), nil
}

// parseKey accepts a quoted string (RFC 8941, section 3.3.3), as the IETF draft requires, or the unquoted one that most clients send.
func parseKey(values []string) (string, error) {
	if len(values) != 1 {
		return "", fmt.Errorf("send one %s header, with a value that is unique to this operation, such as a UUID", Header)
	}
	key := strings.TrimSpace(values[0])
	if strings.HasPrefix(key, `"`) {
		key, _ = strconv.Unquote(key) // empty if it is malformed
	}
	unprintable := func(r rune) bool { return r < ' ' || r > '~' }
	if key == "" || len(key) > maxKeyLength || strings.ContainsFunc(key, unprintable) {
		return "", fmt.Errorf("an %s is 1 to %d printable ASCII characters, bare or in double quotes", Header, maxKeyLength)
	}
	return key, nil
}
