//resgen:optional

package grpcclienttest

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/resgen/resgen/templates/client/clientauth"
	"github.com/resgen/resgen/templates/client/grpcclient"
	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/testkit/guard/guardtest"
	"github.com/resgen/resgen/templates/testkit/oauth2client/oauth2clienttest"
)

// ServeAuthorized runs a server that answers a call only if accepts approves its authorization, and returns its URL.
func ServeAuthorized(t testing.TB, accepts func(string) bool) string {
	return "http://" + Serve(t, grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		if !accepts(strings.Join(metadata.ValueFromIncomingContext(stream.Context(), "authorization"), ",")) {
			return status.Error(codes.Unauthenticated, "the token is not valid")
		}
		return stream.SendMsg(wrapperspb.String(answer))
	})))
}

// RunOAuth2 tests how the client that open builds gets its tokens. It returns a constructor to pass to the other suites. The
// clients that it builds have already fetched a token.
func RunOAuth2(t *testing.T, open func(grpcclient.OAuth2Settings, *slog.Logger) (*grpcclient.Client, error)) Constructor {
	oauth2clienttest.Run(t, func(t *testing.T, limits guard.Settings, s clientauth.OAuth2, log *slog.Logger, accepts func(string) bool) oauth2clienttest.Subject {
		settings := Settings(ServeAuthorized(t, accepts))
		settings.Settings = limits
		client := guardtest.Open(t, open, grpcclient.OAuth2Settings{Settings: settings, OAuth2: s}, log)
		t.Cleanup(func() { _ = client.Close(context.Background()) })
		return oauth2clienttest.Subject{Guard: client.Guard(), Tokens: client.OAuth2Tokens(), Write: func(ctx context.Context) error {
			return client.Conn().Invoke(ctx, Write, wrapperspb.String("thing"), new(wrapperspb.StringValue))
		}}
	})
	issuer := oauth2clienttest.NewIssuer(t)
	return func(s grpcclient.Settings, log *slog.Logger) (*grpcclient.Client, error) {
		client, err := open(grpcclient.OAuth2Settings{Settings: s, OAuth2: issuer.Settings()}, log)
		if err == nil {
			oauth2clienttest.AwaitToken(client.OAuth2Tokens())
		}
		return client, err
	}
}
