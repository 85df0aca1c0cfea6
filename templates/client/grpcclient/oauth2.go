//resgen:optional

package grpcclient

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/resgen/resgen/templates/client/clientauth"
	"github.com/resgen/resgen/templates/client/guard"
)

const authorizationKey = "authorization"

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
	if c.tokens, err = newTokens(c.guard, s.EnvPrefix, s.OAuth2, s.TLS); err == nil && c.endpoint != nil {
		c.endpoint.tokens, err = newTokens(c.endpoint.guard, c.endpoint.settings.EnvPrefix, s.OAuth2.ForFallback(), s.TLS)
	}
	if err != nil {
		_ = c.Close(context.Background()) // it never connected
		return nil, fmt.Errorf("client %s: %w", spec.Name, err)
	}
	return c, nil
}

// OAuth2Tokens returns the client's source of access tokens, or nil if the client wasn't built by NewOAuth2.
func (c *Client) OAuth2Tokens() clientauth.Tokens { return c.tokens }

// tokensFor returns the source of access tokens, or nil if there is none or the caller has set its own authorization metadata.
func (c *Client) tokensFor(ctx context.Context) clientauth.Tokens {
	if c.tokens == nil {
		return nil
	}
	if own, _ := metadata.FromOutgoingContext(ctx); len(own[authorizationKey]) > 0 {
		return nil
	}
	return c.tokens
}

// withToken wraps send, which makes the call, so that the outgoing metadata has an access token if the call needs one.
func (c *Client) withToken(claim *guard.Claim, send func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error { return c.sendWithToken(ctx, claim, send) }
}

func (c *Client) sendWithToken(ctx context.Context, claim *guard.Claim, send func(context.Context) error) error {
	tokens := c.tokensFor(ctx)
	if tokens == nil {
		return send(ctx)
	}
	// Waiting for a token counts against total-timeout. In a message handler, job or saga step the context is left
	// unchanged, because the guard needs to see that work's own deadline.
	if !guard.InWork(ctx) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.settings.TotalTimeout)
		defer cancel()
	}
	return tokens.Do(ctx, claim, func(authorization string) (refused bool, err error) {
		err = send(metadata.AppendToOutgoingContext(ctx, authorizationKey, authorization))
		return status.Code(err) == codes.Unauthenticated, err
	})
}

// streamWithToken adds an access token to a stream's context. If the server refuses the token, the stream isn't
// reopened, since the refusal arrives only when the caller reads from it. The next call gets a new token.
func (c *Client) streamWithToken(ctx context.Context, options *[]grpc.CallOption) (context.Context, error) {
	tokens := c.tokensFor(ctx)
	if tokens == nil {
		return ctx, nil
	}
	authorization, err := tokens.Authorization(ctx)
	*options = append(slices.Clip(*options), grpc.OnFinish(func(err error) {
		if status.Code(err) == codes.Unauthenticated {
			tokens.Refused(authorization)
		}
	}))
	return metadata.AppendToOutgoingContext(ctx, authorizationKey, authorization), err
}
