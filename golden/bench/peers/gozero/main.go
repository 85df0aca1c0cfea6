// Gozero is a benchmark baseline. It serves the same single route as a newly generated project, with go-zero given only a name, a
// host and a port. Setting QUIET turns off go-zero's request log, since a generated service doesn't write one.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"

	"github.com/zeromicro/go-zero/core/conf"
	"github.com/zeromicro/go-zero/rest"
)

func main() {
	var config rest.RestConf
	if err := conf.LoadFromYamlBytes([]byte(os.ExpandEnv("Name: hello\nHost: $HOST\nPort: $PORT\n")), &config); err != nil {
		log.Fatal(err)
	}
	config.Middlewares.Log = os.Getenv("QUIET") == ""
	config.CpuThreshold = 0 // the benchmark keeps every core busy, at which go-zero would shed requests
	server := rest.MustNewServer(config)
	server.AddRoute(rest.Route{Method: http.MethodGet, Path: "/", Handler: func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintln(w, "hello is running. Its routes go in internal/api/api.go.")
	}})
	server.Start()
}
