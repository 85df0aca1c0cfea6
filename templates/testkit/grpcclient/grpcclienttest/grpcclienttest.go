// Package grpcclienttest runs the conformance suite on a gRPC client, against a real server on loopback.
// Serve and Settings are also for testing your own typed methods.
package grpcclienttest

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/resgen/resgen/templates/client/clientauth"
	"github.com/resgen/resgen/templates/client/grpcclient"
	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/stale"
	"github.com/resgen/resgen/templates/testkit/guard/guardtest"
)

// The test service's methods take and return a wrapperspb.StringValue. Read has the option idempotency_level = NO_SIDE_EFFECTS.
const (
	Read  = "/faults.Things/Read"
	Write = "/faults.Things/Write"
)

// describe registers the descriptors that protoc would generate for those methods.
var describe = sync.OnceValue(func() error {
	text := new(".google.protobuf.StringValue")
	file, err := protodesc.NewFile(&descriptorpb.FileDescriptorProto{
		Name: new("faults/things.proto"), Package: new("faults"), Dependency: []string{"google/protobuf/wrappers.proto"},
		Service: []*descriptorpb.ServiceDescriptorProto{{Name: new("Things"), Method: []*descriptorpb.MethodDescriptorProto{
			{Name: new("Write"), InputType: text, OutputType: text},
			{Name: new("Read"), InputType: text, OutputType: text, Options: &descriptorpb.MethodOptions{
				IdempotencyLevel: descriptorpb.MethodOptions_NO_SIDE_EFFECTS.Enum(),
			}},
		}}},
	}, protoregistry.GlobalFiles)
	if err != nil {
		return err
	}
	return protoregistry.GlobalFiles.RegisterFile(file)
})

// Constructor builds a client, as a project's generated constructor does.
type Constructor = func(grpcclient.Settings, *slog.Logger) (*grpcclient.Client, error)

// Settings returns test settings for a client of the server at url. They suit a client with any credentials and any fallback.
func Settings(url string) grpcclient.Settings {
	return grpcclient.Settings{
		Settings: guardtest.Settings(), URL: url, FallbackURL: url, MaxResponseSize: guardtest.Roomy,
		Stale:               stale.Settings{MaxAge: guardtest.Never, MaxSize: guardtest.Roomy},
		Credentials:         clientauth.Credentials{Token: "first-test-token", Username: "first-test-user"},
		FallbackCredentials: clientauth.Credentials{Token: "second-test-token", Username: "second-test-user"},
	}
}

// Serve runs the server on loopback until the test ends, and returns its host and port.
func Serve(t testing.TB, server *grpc.Server) string {
	t.Helper()
	if err := describe(); err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }() // ends with Stop
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

const answer = "ok"

// startScriptedServer starts a server that injects the script's faults, and returns a TCP proxy to it.
func startScriptedServer(t testing.TB, script *guardtest.Script) *guardtest.Link {
	var link *guardtest.Link
	linked := make(chan struct{})
	defer close(linked)
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		if method, _ := grpc.MethodFromServerStream(stream); method != Read && method != Write {
			return status.Error(codes.Unimplemented, "no such method")
		}
		if _, bounded := stream.Context().Deadline(); !bounded {
			t.Error("a call arrived without a deadline")
		}
		switch script.Next() {
		case guardtest.Answer:
			return stream.SendMsg(wrapperspb.String(answer))
		case guardtest.Throttle:
			stream.SetTrailer(metadata.Pairs("grpc-retry-pushback-ms", "1"))
			return status.Error(codes.Unavailable, "come back later")
		case guardtest.Decline:
			return status.Error(codes.NotFound, "no such thing")
		case guardtest.Drop:
			<-linked
			link.Sever()
		case guardtest.Hang:
		}
		<-stream.Context().Done()
		return status.FromContextError(stream.Context().Err()).Err()
	}))
	link = guardtest.NewLink(t, Serve(t, server), nil)
	return link
}

// Run tests the client that open builds. Each case gets its own server and client.
func Run(t *testing.T, open Constructor) {
	guardtest.Run(t, subjectOf(open))
}

func subjectOf(open Constructor) guardtest.Start {
	return func(t *testing.T, limits guard.Settings) guardtest.Subject {
		script := new(guardtest.Script)
		link := startScriptedServer(t, script)
		settings := Settings("http://" + link.Address)
		settings.Settings, settings.FallbackURL = limits, "http://"+startScriptedServer(t, new(guardtest.Script)).Address
		client := guardtest.Open(t, open, settings, guardtest.Log(t))
		if client.Spec().Fallback == guard.Custom {
			client.SetFallback(func(_ context.Context, _ string, _, reply any, _ *guard.Error) error {
				proto.Merge(reply.(proto.Message), wrapperspb.String(answer))
				return nil
			})
		}
		invoke := func(method string) func(context.Context) error {
			return func(ctx context.Context) error {
				reply := new(wrapperspb.StringValue)
				ctx = metadata.AppendToOutgoingContext(ctx, "user", guardtest.User(ctx))
				err := client.Conn().Invoke(ctx, method, wrapperspb.String("thing"), reply)
				if err == nil && reply.GetValue() != answer || status.Code(err) == codes.Unknown {
					t.Errorf("the call returned %q and %v, want an answer or a status code", reply.GetValue(), err)
				}
				return err
			}
		}
		return guardtest.Subject{
			Client: client, Server: script, Link: link, Read: invoke(Read), Write: invoke(Write), Fallback: client.Spec().Fallback,
		}
	}
}
