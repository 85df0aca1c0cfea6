//resgen:optional

package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// HMAC is a Signature that is an HMAC-SHA256 of the body, in hex or base64. The header may hold several fields separated by commas,
// semicolons or spaces, each with or without a name, as in "sha256=HEX" and "t=TIME,v1=HEX,v1=HEX". One matching field is enough.
type HMAC struct {
	Header string
	// Timestamp says where the signed time is: "header:NAME" for another header, or "field:NAME" for a field of Header. It is empty
	// if the provider (the webhook's sender) signs no time.
	Timestamp string
	// SignedPrefix is what the provider signs before the body. {timestamp} stands for the time.
	SignedPrefix string
}

// HeaderName names the header that carries the signature.
func (s HMAC) HeaderName() string { return s.Header }

// CheckSecret refuses an empty secret, with which anyone could sign.
func (HMAC) CheckSecret(secret string) error {
	if secret == "" {
		return errors.New("is empty; give the signing secret that the provider shows")
	}
	return nil
}

func (s HMAC) sum(secret, timestamp string, body []byte) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(strings.ReplaceAll(s.SignedPrefix, "{timestamp}", timestamp)))
	mac.Write(body)
	return mac.Sum(nil)
}

// Verify checks the signature in constant time, and returns the signed timestamp, if any.
func (s HMAC) Verify(secret string, header http.Header, body []byte) (timestamp string, err error) {
	fields := strings.FieldsFunc(strings.Join(header.Values(s.Header), ","), func(r rune) bool { return strings.ContainsRune(",; ", r) })
	if len(fields) == 0 {
		return "", fmt.Errorf("the request has no header %s", s.Header)
	}
	if timestamp = s.timestamp(header, fields); timestamp == "" && s.Timestamp != "" {
		return "", fmt.Errorf("the request has no timestamp (%s)", s.Timestamp)
	}
	want := s.sum(secret, timestamp, body)
	for _, field := range fields {
		field = strings.TrimRight(field, "=") // base64's padding
		encoded := field[strings.Index(field, "=")+1:]
		for _, decode := range []func(string) ([]byte, error){hex.DecodeString, base64.RawStdEncoding.DecodeString, base64.RawURLEncoding.DecodeString} {
			if got, err := decode(encoded); err == nil && hmac.Equal(got, want) {
				return timestamp, nil
			}
		}
	}
	return "", ErrMismatch
}

func (s HMAC) timestamp(header http.Header, fields []string) string {
	source, name, _ := strings.Cut(s.Timestamp, ":")
	if source == "header" {
		return header.Get(name)
	}
	for _, field := range fields {
		if value, found := strings.CutPrefix(field, name+"="); found && source == "field" {
			return value
		}
	}
	return ""
}

// Sign writes the signature in hex.
func (s HMAC) Sign(secret string, header http.Header, body []byte, at time.Time) error {
	timestamp := strconv.FormatInt(at.Unix(), 10)
	signature := hex.EncodeToString(s.sum(secret, timestamp, body))
	switch source, name, _ := strings.Cut(s.Timestamp, ":"); source {
	case "header":
		header.Set(name, timestamp)
	case "field":
		signature = name + "=" + timestamp + "," + signature
	}
	header.Set(s.Header, signature)
	return nil
}
