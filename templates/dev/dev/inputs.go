package dev

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/resgen/resgen/templates/base/redact"
	"github.com/resgen/resgen/templates/service/service"
)

const (
	idHeader = "Message-Id"
	// pairHeader carries one message header as NAME=VALUE. Sending NAME as an HTTP header of its own would change its case.
	pairHeader = "Message-Header"
)

// serveInputs turns POST /NAME on a free loopback port into a message, so that sending one needs no broker's tools.
func serveInputs(running context.Context, inputs []Input) (address string) {
	mux := http.NewServeMux()
	for _, input := range inputs {
		mux.HandleFunc("POST /"+url.PathEscape(input.Name), input.serve)
	}
	server := httptest.NewServer(http.NewCrossOriginProtection().Handler(mux)) // blocks posts from web pages, since the broker may be real
	context.AfterFunc(running, server.Close)
	return server.URL
}

func (input Input) serve(w http.ResponseWriter, r *http.Request) {
	headers := map[string]string{}
	for _, pair := range r.Header.Values(pairHeader) {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			http.Error(w, "write "+pairHeader+": NAME=VALUE", http.StatusBadRequest)
			return
		}
		headers[name] = value
	}
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = input.Send(r.Context(), r.Header.Get(idHeader), headers, body)
	}
	if err != nil {
		http.Error(w, "not sent: "+redact.String(err.Error()), http.StatusBadGateway)
		return
	}
	w.WriteHeader(http.StatusAccepted)
	_, _ = io.WriteString(w, "sent; the service's log shows what became of it\n") // fails only if the sender has gone
}

// firstSteps returns the sample commands that are printed once the service is ready.
func (s *session) firstSteps(svc *service.Service, inputAddress string, inputs []Input) string {
	var text strings.Builder
	step := func(title string, command ...string) {
		fmt.Fprintf(&text, "\n  # %s\n  %s\n", title, shellescape.QuoteCommand(command))
	}
	fmt.Fprintf(&text, "\n%s is ready. From another terminal:\n", svc.Name())
	if api := svc.Address(service.API); api != nil {
		step("a first request", "curl", "-i", fmt.Sprintf("http://%s/", api))
	}
	//resgen:with grpcserver
	if server := svc.Address("grpc"); server != nil {
		step("a first gRPC call", "grpcurl", "-plaintext", server.String(), "grpc.health.v1.Health/Check")
	}
	for _, input := range inputs {
		title, address := "a first message for "+input.Name, inputAddress+"/"+url.PathEscape(input.Name)
		//resgen:with Purpose
		if title = cmp.Or(input.Purpose, title); input.Purpose != "" && input.Hint == "" {
			step(title, "curl", "-X", "POST", address)
			continue
		}
		command := []string{"curl", address, "-H", idHeader + ": first"}
		for _, name := range slices.Sorted(maps.Keys(input.Headers)) {
			command = append(command, "-H", pairHeader+": "+name+"="+input.Headers[name])
		}
		step(title, append(command, "--data-raw", input.Hint)...)
	}
	step("readiness", "curl", fmt.Sprintf("http://%s/readyz", svc.Address(service.Admin)))
	title, command := "for metrics, run this and start again", []string{"resgen", "set", "process.telemetry=prometheus"}
	//resgen:with HasMetrics
	if s.HasMetrics {
		title, command = "metrics", []string{"curl", fmt.Sprintf("http://%s/metrics", svc.Address(service.Admin))}
	}
	step(title, command...)
	return text.String() + "\nCtrl-C stops it once work in flight has finished; a second one stops it at once.\n\n"
}
