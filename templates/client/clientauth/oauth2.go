//resgen:optional

package clientauth

import (
	"context"
	"time"

	"github.com/resgen/resgen/templates/base/tlsfiles"
	"github.com/resgen/resgen/templates/client/guard"
)

// OAuth2 are the settings of the client credentials grant: RFC 6749, section 4.4.
type OAuth2 struct {
	OAuth2Client
	Scopes       string        `env:"SCOPES"`        // separated by spaces or commas
	TokenParams  string        `env:"TOKEN_PARAMS"`  // more parameters of the token request, as in a URL's query
	TokenTimeout time.Duration `env:"TOKEN_TIMEOUT"` // zero: the dependency's attempt-timeout
	// Fallback is the registration for the dependency's fallback endpoint, which is never sent the primary address's token.
	Fallback OAuth2Client `envPrefix:"FALLBACK_"`
}

// OAuth2Client is a registration with an authorization server.
type OAuth2Client struct {
	TokenURL     string `env:"TOKEN_URL"`
	ClientID     string `env:"CLIENT_ID"`
	ClientSecret string `env:"CLIENT_SECRET"`
}

// ForFallback returns the settings for fetching the fallback endpoint's tokens.
func (s OAuth2) ForFallback() OAuth2 {
	s.OAuth2Client = s.Fallback
	return s
}

// Tokens supplies the access tokens for one address of a dependency. Package oauth2client implements it.
type Tokens interface {
	// Authorization returns the value of the Authorization header. It waits for a token for at most total-timeout.
	Authorization(ctx context.Context) (string, error)
	// Refused discards a token that got a 401, so that the next call fetches a new one. It is for a call that can't be resent.
	Refused(authorization string)
	// Do calls send with the value of the Authorization header. If send reports that the dependency refused the token, Do
	// calls it once more with a new token. claim holds the call's idempotency key, and may be nil.
	Do(ctx context.Context, claim *guard.Claim, send func(authorization string) (refused bool, err error)) error

	// Guard returns the guard that applies timeouts, retries and a breaker to calls to the token endpoint.
	Guard() *guard.Guard
	// Check fails if there is no token and none can be fetched.
	Check(ctx context.Context) error
	// Close cancels any token request that is in flight.
	Close(ctx context.Context) error
}

// NewTokens is the type of oauth2client.New. The clients take it as an argument, so that only a service that
// uses OAuth2 depends on its library.
type NewTokens func(dependency *guard.Guard, prefix string, s OAuth2, files tlsfiles.Files) (Tokens, error)
