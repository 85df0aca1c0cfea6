//resgen:optional guard.Guard

package grpcserver

import (
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/resgen/resgen/templates/client/guard"
)

// dependencyStatus returns the gRPC status for an error from a call to a dependency that failed, timed out or was rejected. It
// returns nil for any other error.
func dependencyStatus(err error) error {
	switch {
	case !guard.IsFailure(err):
		return nil
	case guard.HTTPStatus(err) == http.StatusGatewayTimeout:
		return status.Error(codes.DeadlineExceeded, "a dependency timed out")
	default:
		return status.Error(codes.Unavailable, "a dependency is unavailable")
	}
}
