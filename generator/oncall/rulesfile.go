package oncall

import (
	"bytes"
	"fmt"
	"strings"
)

// rulesFile renders the alert rules, in the format that both Prometheus's rule_files and a PrometheusRule's spec accept.
func (s service) rulesFile(header string) []byte {
	var file bytes.Buffer
	line := func(format string, args ...any) { fmt.Fprintf(&file, format+"\n", args...) }
	line("# %s\n# The thresholds are settings in resgen.yaml. RUNBOOK.md says what to do about each alert.", header)
	line("groups:\n  - name: %q\n    rules:", strings.TrimSuffix(s.Name()+"."+s.Environment(), "."))
	for _, r := range s.rules() {
		line("      - alert: %s\n        expr: |\n          %s", r.name, strings.ReplaceAll(r.expr, "\n", "\n          "))
		if r.wait > 0 {
			line("        for: %s", promDuration(r.wait))
		}
		labels := fmt.Sprintf("service: %q, severity: %s", s.Name(), r.severity)
		if s.Environment() != "" {
			labels += fmt.Sprintf(", environment: %q", s.Environment())
		}
		if r.subject != nil {
			labels += fmt.Sprintf(", %s: %q", labelOf[r.subject.Section], r.subject.Name)
		}
		line("        labels: {%s}", labels)
		line("        annotations:\n          summary: %q\n          runbook: %q", r.summary, runbookFile+"#"+strings.ToLower(r.name))
	}
	return file.Bytes()
}
