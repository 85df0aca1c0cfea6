//resgen:optional

package httpclient

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/resgen/resgen/templates/client/clientauth"
	"github.com/resgen/resgen/templates/client/guard"
)

// OAuth2Settings are the settings of a client with auth: oauth2.
type OAuth2Settings struct {
	Settings
	OAuth2 clientauth.OAuth2
}

// NewOAuth2 is New for a client that sends OAuth2 access tokens. Pass oauth2client.New as newTokens.
func NewOAuth2(spec Spec, s OAuth2Settings, log *slog.Logger, newTokens clientauth.NewTokens) (*Client, error) {
	c, err := New(spec, s.Settings, log)
	if err != nil {
		return nil, err
	}
	err = c.useTokens(s.OAuth2, newTokens)
	//resgen:with fallback.go
	if err == nil && c.fallback != nil && c.fallback.endpoint != nil {
		err = c.fallback.endpoint.useTokens(s.OAuth2.ForFallback(), newTokens)
	}
	if err != nil {
		return nil, fmt.Errorf("client %s: %w", spec.Name, err)
	}
	return c, nil
}

func (c *Client) useTokens(s clientauth.OAuth2, newTokens clientauth.NewTokens) (err error) {
	if c.base.user != nil {
		return fmt.Errorf("%sURL has a username, which would be sent instead of the token; remove it", c.settings.EnvPrefix)
	}
	c.tokens, err = newTokens(c.guard, c.settings.EnvPrefix, s, c.settings.TLS)
	return err
}

// OAuth2Tokens returns the client's source of access tokens, or nil if the client wasn't built by NewOAuth2.
func (c *Client) OAuth2Tokens() clientauth.Tokens { return c.tokens }

// withToken wraps send, which makes the call, so that the request has an access token if it needs one.
func (c *call) withToken(isStream bool, send func(context.Context) error) func(context.Context) error {
	if c.client.tokens == nil || !sameOrigin(c.request.URL, c.client.base.url) || c.request.Header.Get("Authorization") != "" {
		return send
	}
	return func(ctx context.Context) error { return c.sendWithToken(ctx, isStream, send) }
}

func (c *call) sendWithToken(ctx context.Context, isStream bool, send func(context.Context) error) error {
	tokens, header := c.client.tokens, c.request.Header
	// Waiting for a token counts against total-timeout. For a stream, and in a message handler, job or saga step, the
	// context is left unchanged, because the guard needs to see the caller's own deadline.
	if !isStream && !guard.InWork(ctx) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.client.settings.TotalTimeout)
		defer cancel()
	}
	defer func() { c.request.Header = header }() // the stale cache's key includes the headers, and must not change with the token
	var refusal *http.Response
	err := tokens.Do(ctx, c.claim, func(authorization string) (refused bool, err error) {
		c.request.Header = header.Clone() // net/http may still be reading the last one
		c.request.Header.Set("Authorization", authorization)
		c.response = nil
		if err = send(ctx); c.response == nil || c.response.StatusCode != http.StatusUnauthorized {
			return false, err
		}
		if isStream && c.request.Body != nil { // a streamed body can't be sent again
			tokens.Refused(authorization)
			return false, err
		}
		refusal = c.response
		return true, err
	})
	if c.response == refusal && guard.IsFailure(err) {
		c.response, c.received = nil, nil // report the failure to get a new token, instead of the 401
	}
	return err
}
