// Package grpcstandin fakes a gRPC dependency under `make run`.
package grpcstandin

import (
	"fmt"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/resgen/resgen/templates/dev/dev"
)

// New returns a fake server that answers every method with one empty message, which decodes as any type.
func New(component, variable string) dev.Fake {
	note := metadata.Pairs("stand-in", fmt.Sprintf("Nothing was done. Set %s in .env to call the real dependency.", variable))
	answer := func(_ any, stream grpc.ServerStream) error {
		if err := stream.SendHeader(note); err != nil {
			return err
		}
		return stream.SendMsg(new(emptypb.Empty))
	}
	return dev.Fake{
		Component: component,
		Variable:  variable,
		Label:     "a gRPC server that answers everything with an empty message",
		Start: func(string) (string, func(), error) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				return "", nil, fmt.Errorf("listening on loopback: %w", err)
			}
			server := grpc.NewServer(grpc.UnknownServiceHandler(answer))
			grpc_health_v1.RegisterHealthServer(server, health.NewServer())
			go func() { _ = server.Serve(listener) }() // Stop ends it, and waits for that
			return "http://" + listener.Addr().String(), server.Stop, nil
		},
	}
}
