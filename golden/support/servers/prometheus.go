package servers

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"testing"
)

// Prometheus is a Prometheus server with no Alertmanager.
type Prometheus struct {
	*Process
	port int
}

// Promtool returns the path of Prometheus's checker.
func Promtool(t testing.TB) string {
	t.Helper()
	return Find(t, "promtool", ".ci/tools/install prometheus")
}

// StartPrometheus starts a server for this test alone, with the text of its prometheus.yml.
func StartPrometheus(t testing.TB, config string) *Prometheus {
	t.Helper()
	dir, p := t.TempDir(), &Prometheus{port: FreePort(t)}
	writeLines(t, filepath.Join(dir, "prometheus.yml"), 0o600, config)
	p.Process = Start(t, Command{
		Path: Find(t, "prometheus", ".ci/tools/install prometheus"), Dir: dir,
		Args: []string{"--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=" + Address(p.port)},
		Ready: func(ctx context.Context) error {
			_, err := p.Query(ctx, "up")
			return err
		},
	})
	return p
}

// Sample is one series of a query's result.
type Sample struct {
	Labels map[string]string `json:"metric"`
	Value  [2]any            `json:"value"` // the time, and the number as text
}

// Query evaluates PromQL now.
func (p *Prometheus) Query(ctx context.Context, query string) ([]Sample, error) {
	body, err := get(ctx, "http://"+Address(p.port)+"/api/v1/query?query="+url.QueryEscape(query), http.StatusOK)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", query, err)
	}
	var answer struct{ Data struct{ Result []Sample } }
	err = json.Unmarshal(body, &answer)
	return answer.Data.Result, err
}
