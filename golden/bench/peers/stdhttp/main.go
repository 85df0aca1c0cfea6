// Stdhttp is a benchmark baseline. It serves one route with net/http, plus what the standard library offers a service: timeouts, a
// JSON log and a handler for SIGTERM.
package main

import (
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stdout, nil)))
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintln(w, "hello is running. Its routes go in internal/api/api.go.")
	})
	server := &http.Server{
		Addr: net.JoinHostPort(os.Getenv("HOST"), os.Getenv("PORT")), Handler: mux,
		ReadTimeout: duration("REQUEST_TIMEOUT"), WriteTimeout: duration("REQUEST_TIMEOUT"), IdleTimeout: duration("IDLE_TIMEOUT"),
	}
	slog.Info("starting", "api", server.Addr)
	go func() { log.Fatal(server.ListenAndServe()) }()
	slog.Info("stopping", "reason", <-signals)
}

func duration(variable string) time.Duration {
	d, err := time.ParseDuration(os.Getenv(variable))
	if err != nil {
		log.Fatal(err)
	}
	return d
}
