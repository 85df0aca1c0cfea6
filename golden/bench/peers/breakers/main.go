// Breakers is a benchmark baseline for the service generated from testdata/caller.yaml. It makes the same HTTP calls with no
// retries, through the circuit breaker library that the CLIENT variable names, with that library's defaults.
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/sony/gobreaker/v2"
	"github.com/zeromicro/go-zero/core/breaker"
	"github.com/zeromicro/go-zero/core/logx"

	"github.com/resgen/resgen/golden/bench/drive"
)

// protection runs a call through a circuit breaker, which may reject it.
type protection func(call func() error) error

var protections = map[string]func() protection{
	"no protection": func() protection { return func(call func() error) error { return call() } },
	"go-zero":       func() protection { return breaker.NewBreaker().Do },
	"gobreaker": func() protection {
		b := gobreaker.NewCircuitBreaker[any](gobreaker.Settings{})
		return func(call func() error) error {
			_, err := b.Execute(func() (any, error) { return nil, call() })
			return err
		}
	},
}

func main() {
	logx.Disable()
	timeout, err := time.ParseDuration(os.Getenv("PRICES_ATTEMPT_TIMEOUT"))
	if err != nil {
		log.Fatal(err)
	}
	const idleConnections = 256 // enough that calls reuse them, as the generated client's do
	client := &http.Client{Timeout: timeout, Transport: &http.Transport{MaxIdleConnsPerHost: idleConnections}}
	protect := protections[os.Getenv("CLIENT")]()
	do := func(request *http.Request) (response *http.Response, err error) {
		err = protect(func() (err error) {
			if response, err = client.Do(request); err != nil || response.StatusCode == http.StatusOK { //nolint:bodyclose // drive closes it
				return err
			}
			_, _ = io.Copy(io.Discard, response.Body) // so that the connection is reused
			_ = response.Body.Close()
			return fmt.Errorf("status %d", response.StatusCode)
		})
		return response, err
	}
	log.Fatal(http.ListenAndServe(net.JoinHostPort(os.Getenv("HOST"), os.Getenv("PORT")), drive.Handler(do, os.Getenv("PRICES_URL"))))
}
