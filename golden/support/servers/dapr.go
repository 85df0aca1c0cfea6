package servers

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"testing"
)

// Dapr is a set of self-hosted sidecars that find each other through a SQLite file.
type Dapr struct{ configuration string }

// NewDapr writes the sidecars' shared configuration. Call StartSidecar to start each one.
func NewDapr(t testing.TB) *Dapr {
	t.Helper()
	dir := t.TempDir()
	d := &Dapr{configuration: filepath.Join(dir, "configuration.yaml")}
	// The resolver's own timeouts are too short for a loaded machine.
	writeLines(t, d.configuration, 0o600, fmt.Sprintf(`apiVersion: dapr.io/v1alpha1
kind: Configuration
metadata: {name: loopback}
spec:
  nameResolution:
    component: sqlite
    version: v1
    configuration: {connectionString: %q, timeout: 1m, busyTimeout: 1m, updateInterval: 10m}`, filepath.Join(dir, "names.db")))
	return d
}

// Sidecar is one daprd, with the addresses of its two APIs.
type Sidecar struct {
	*Process
	HTTPURL, GRPCURL string
}

// StartSidecar starts the sidecar of an app. options are extra command-line arguments.
func (d *Dapr) StartSidecar(t testing.TB, appID string, options ...string) *Sidecar {
	t.Helper()
	httpPort, grpcPort := FreePort(t), FreePort(t)
	s := &Sidecar{HTTPURL: "http://" + Address(httpPort), GRPCURL: "http://" + Address(grpcPort)}
	s.Process = Start(t, Command{
		Path: Find(t, "daprd", ".ci/tools/daprd"), Dir: t.TempDir(), Ready: respondsWith(s.HTTPURL+"/v1.0/healthz", http.StatusNoContent),
		Env: []string{"DAPR_HOST_IP=127.0.0.1"}, // the address that it gives to other sidecars
		Args: append([]string{
			"--app-id", appID, "--config", d.configuration, "--enable-metrics=false", "--dapr-graceful-shutdown-seconds", "1",
			"--dapr-listen-addresses", "127.0.0.1", "--dapr-http-port", strconv.Itoa(httpPort), "--dapr-grpc-port", strconv.Itoa(grpcPort),
			"--dapr-internal-grpc-listen-address", "127.0.0.1", "--dapr-internal-grpc-port", strconv.Itoa(FreePort(t)),
		}, options...),
	})
	return s
}
