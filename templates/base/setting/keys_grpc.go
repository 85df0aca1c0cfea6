//resgen:optional

package setting

// KeyGRPCPort is the key of the gRPC server's port.
const KeyGRPCPort = "grpc-port"
