// Package testgrpc connects a test to the service's own gRPC server.
package testgrpc

import (
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/resgen/resgen/templates/service/grpcserver"
	"github.com/resgen/resgen/templates/service/service"
)

// Dial returns a plaintext connection to a service that is running, for the New...Client functions that protoc generates.
// It is closed when the test ends, and is nil if the ROLE variable excludes the server from this process.
func Dial(t testing.TB, svc *service.Service) *grpc.ClientConn {
	t.Helper()
	address := svc.Address(grpcserver.Name)
	if address == nil {
		return nil
	}
	conn, err := grpc.NewClient("passthrough:///"+address.String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() }) // it fails only if the test has closed it
	return conn
}
