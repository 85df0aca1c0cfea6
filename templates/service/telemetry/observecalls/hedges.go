//resgen:optional

package observecalls

import (
	"context"

	"go.opentelemetry.io/otel/metric"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/service/telemetry"
)

// Hedges counts a client's hedged attempts by outcome: won, lost, or withheld (not sent, because of the retry budget,
// the breaker or a limit).
func Hedges(t *telemetry.Telemetry, g *guard.Guard) {
	hedges := t.Counter("resilience.hedges", "{attempt}", "Second attempts that were due because the first was slow.")
	dependency := dependencyKey.String(g.Name())
	for _, outcome := range []guard.HedgeOutcome{guard.HedgeWon, guard.HedgeLost, guard.HedgeWithheld} {
		hedges.Add(context.Background(), 0, metric.WithAttributes(dependency, outcomeKey.String(string(outcome))))
	}
	g.OnHedge(func(ctx context.Context, outcome guard.HedgeOutcome) {
		recordEvent(ctx, hedges, "hedged", dependency, outcomeKey.String(string(outcome)))
	})
}
