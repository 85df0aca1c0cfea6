package oncall

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// series selects one of the service's metrics.
func (s service) series(metric string, matchers ...string) string {
	return metric + "{" + strings.Join(append([]string{s.selector}, matchers...), ",") + "}"
}

func labelEquals(label, value string) string { return label + "=" + strconv.Quote(value) }

// aggregate applies an operator such as sum, and keeps the labels in by.
func aggregate(operator, expr string, by ...string) string {
	if len(by) > 0 {
		operator += " by (" + strings.Join(by, ", ") + ") "
	}
	return operator + "(" + expr + ")"
}

func sumOfRates(series, window string, by ...string) string {
	return aggregate("sum", "rate("+series+"["+window+"])", by...)
}

// promDuration formats a duration for Prometheus, which accepts no fraction and nothing finer than a millisecond.
func promDuration(d time.Duration) (text string) {
	d = max(d.Round(time.Millisecond), time.Millisecond)
	for _, unit := range []struct {
		name string
		size time.Duration
	}{{"h", time.Hour}, {"m", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond}} {
		if d >= unit.size {
			text, d = fmt.Sprintf("%s%d%s", text, int64(d/unit.size), unit.name), d%unit.size
		}
	}
	return text
}

func decimal(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }
