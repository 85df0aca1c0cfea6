package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/resgen/resgen/templates/base/redact"
)

// token holds the values of ADMIN_TOKEN and ADMIN_TOKEN_FILE.
type token struct{ text, file string }

func (t token) isSet() bool { return t.text != "" || t.file != "" }

// read returns the token, or "" if none is set. It reads the file each time, so a new token needs no restart.
func (t token) read() (string, error) {
	text, variable := t.text, "ADMIN_TOKEN"
	if t.file != "" {
		if t.text != "" {
			return "", errors.New("ADMIN_TOKEN and ADMIN_TOKEN_FILE are both set; unset one of them")
		}
		content, err := os.ReadFile(t.file)
		if err != nil { // the path is left out, since it may be the token itself, put there by mistake
			return "", fmt.Errorf("ADMIN_TOKEN_FILE names a file that can't be read (%w); give the path of a readable one", errors.Unwrap(err))
		}
		if text, variable = strings.TrimSpace(string(content)), "the file in ADMIN_TOKEN_FILE"; text == "" {
			return "", errors.New("the file in ADMIN_TOKEN_FILE is empty; put a token in it, or unset the variable to turn the actions off")
		}
	}
	if strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s must hold one word of printable ASCII, since it is sent in a header; `openssl rand -hex 32` makes one", variable)
	}
	redact.Add(text)
	return text, nil
}

// authorize returns a *refusal unless the request carries the token.
func (t token) authorize(r *http.Request) *refusal {
	if !t.isSet() {
		return &refusal{http.StatusForbidden, "actions are off; to turn them on, set ADMIN_TOKEN or ADMIN_TOKEN_FILE and restart the process"}
	}
	want, err := t.read()
	if err != nil {
		return &refusal{http.StatusServiceUnavailable, err.Error()}
	}
	scheme, got, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Digests are compared, so that the time taken doesn't reveal the token's length either.
	gotSum, wantSum := sha256.Sum256([]byte(strings.TrimSpace(got))), sha256.Sum256([]byte(want))
	if subtle.ConstantTimeCompare(gotSum[:], wantSum[:]) != 1 || !strings.EqualFold(scheme, "Bearer") {
		return &refusal{http.StatusUnauthorized, `the token is missing or wrong; send the header "Authorization: Bearer $ADMIN_TOKEN"`}
	}
	return nil
}
