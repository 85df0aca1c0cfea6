// Caller is a benchmark baseline for the service generated from testdata/caller.yaml. It reads the same environment variables, and
// makes the same calls with the HTTP client that the CLIENT variable names.
package main

import (
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/caarlos0/env/v11"
	"github.com/hashicorp/go-retryablehttp"
	"github.com/sony/gobreaker/v2"

	"github.com/resgen/resgen/golden/bench/drive"
)

type settings struct {
	URL             string        `env:"URL"`
	AttemptTimeout  time.Duration `env:"ATTEMPT_TIMEOUT"`
	MaxRetries      int           `env:"MAX_RETRIES"`
	BackoffBase     time.Duration `env:"BACKOFF_BASE"`
	BackoffMax      time.Duration `env:"BACKOFF_MAX"`
	BreakerFailures uint32        `env:"BREAKER_FAILURES"`
	BreakerOpen     time.Duration `env:"BREAKER_OPEN"`
	BreakerProbes   uint32        `env:"BREAKER_PROBES"`
	MaxConcurrent   int           `env:"MAX_CONCURRENT"`
}

var clients = map[string]func(settings) drive.Do{
	"bare": bare, "deadline": withDeadline, "retries": retries, "retries and breaker": retriesAndBreaker,
}

func main() {
	s, err := env.ParseAsWithOptions[settings](env.Options{Prefix: "PRICES_", RequiredIfNoDef: true})
	if err != nil {
		log.Fatal(err)
	}
	handler := drive.Handler(clients[os.Getenv("CLIENT")](s), s.URL)
	log.Fatal(http.ListenAndServe(net.JoinHostPort(os.Getenv("HOST"), os.Getenv("PORT")), handler))
}

func pool(s settings) *http.Transport { return &http.Transport{MaxIdleConnsPerHost: s.MaxConcurrent} }

func bare(s settings) drive.Do { return (&http.Client{Transport: pool(s)}).Do }

// withDeadline adds nothing but net/http's own timeout.
func withDeadline(s settings) drive.Do {
	return (&http.Client{Transport: pool(s), Timeout: s.AttemptTimeout}).Do
}

func retries(s settings) drive.Do {
	client := retryablehttp.NewClient()
	client.HTTPClient = &http.Client{Transport: pool(s), Timeout: s.AttemptTimeout}
	client.RetryMax, client.RetryWaitMin, client.RetryWaitMax = s.MaxRetries, s.BackoffBase, s.BackoffMax
	client.Logger = nil // it would write a line for each call
	return func(request *http.Request) (*http.Response, error) {
		return client.Do(&retryablehttp.Request{Request: request})
	}
}

func retriesAndBreaker(s settings) drive.Do {
	do := retries(s)
	breaker := gobreaker.NewCircuitBreaker[*http.Response](gobreaker.Settings{ //nolint:bodyclose // it is only a type
		MaxRequests: s.BreakerProbes, Timeout: s.BreakerOpen,
		ReadyToTrip: func(counts gobreaker.Counts) bool { return counts.ConsecutiveFailures >= s.BreakerFailures },
	})
	return func(request *http.Request) (*http.Response, error) {
		return breaker.Execute(func() (*http.Response, error) { return do(request) })
	}
}
