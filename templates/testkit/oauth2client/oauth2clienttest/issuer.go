// Package oauth2clienttest has a token endpoint that injects faults, and the suite that every client with OAuth2 passes.
package oauth2clienttest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"

	"github.com/resgen/resgen/templates/client/clientauth"
	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/testkit/guard/guardtest"
)

// The credentials that an Issuer accepts. The secret has characters that need URL escaping, so a client that doesn't escape it fails.
const (
	ClientID     = "test-client"
	ClientSecret = "test/secret+of=the&client"
)

// Issuer is a token endpoint on loopback. It also decides, for a fake dependency, which tokens are valid.
type Issuer struct {
	URL string

	mu       sync.Mutex
	faults   []http.HandlerFunc
	requests int
	issued   int
	valid    map[string]bool // by the value of the Authorization header
}

// NewIssuer starts an issuer, and stops it when the test ends.
func NewIssuer(t testing.TB) *Issuer {
	i := &Issuer{valid: map[string]bool{}}
	server := httptest.NewServer(http.HandlerFunc(i.serve))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	i.URL = server.URL
	return i
}

// Settings returns the settings of a client of the issuer, with a timeout that no test will reach.
func (i *Issuer) Settings() clientauth.OAuth2 {
	client := clientauth.OAuth2Client{TokenURL: i.URL, ClientID: ClientID, ClientSecret: ClientSecret}
	return clientauth.OAuth2{OAuth2Client: client, Fallback: client, TokenTimeout: guardtest.Never / 2}
}

// Play makes the handlers answer the next requests in turn, and the last handler repeats. With no handlers, every request gets a
// token.
func (i *Issuer) Play(script ...http.HandlerFunc) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.faults = script
}

func (i *Issuer) serve(w http.ResponseWriter, r *http.Request) {
	_ = r.ParseForm() // net/http notices a closed connection only once the body is read
	i.mu.Lock()
	i.requests++
	answer := i.Issue
	if len(i.faults) > 0 {
		answer = i.faults[0]
		i.faults = i.faults[min(1, len(i.faults)-1):]
	}
	i.mu.Unlock()
	answer(w, r)
}

// Issue answers with a new token that lasts an hour, if the request has the right grant and credentials.
func (i *Issuer) Issue(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if id, secret, _ := r.BasicAuth(); id != ClientID || secret != url.QueryEscape(ClientSecret) || r.PostFormValue("grant_type") != "client_credentials" {
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = fmt.Fprint(w, `{"error":"invalid_client"}`)
		return
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.issued++
	token := fmt.Sprintf("access-token-%d.", i.issued)
	i.valid["Bearer "+token] = true
	_, _ = fmt.Fprintf(w, `{"access_token":%q,"token_type":"bearer","expires_in":3600}`, token)
}

// Requests counts the requests so far.
func (i *Issuer) Requests() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.requests
}

// Accepts reports whether the value of an Authorization header holds a token that was issued and not revoked.
func (i *Issuer) Accepts(authorization string) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.valid[authorization]
}

// Revoke invalidates every token so far.
func (i *Issuer) Revoke() {
	i.mu.Lock()
	defer i.mu.Unlock()
	clear(i.valid)
}

// AwaitToken returns once an Issuer has given the client a token, which on a busy machine can outlast a test's timeouts.
func AwaitToken(tokens clientauth.Tokens) {
	for errors.Is(tokens.Check(context.Background()), guard.ErrTimeout) {
		continue // each check waits for the same fetch
	}
}
