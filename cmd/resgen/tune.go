package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/generator/tune"
)

// tuneReport is the JSON form of `resgen tune`.
type tuneReport struct {
	OK bool `json:"ok"`
	tune.Report
	Command string `json:"command,omitempty"`
}

func (c *cli) tuneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tune --metrics FILE|URL",
		Short: "Compare the numbers with a running service's metrics",
		Long: `Tune reads the Prometheus metrics of the running service, and says which numbers they contradict:
a timeout under the p99.9, a pool that is often full, a breaker that flaps.

It prints a "resgen set" command that passes the validation rules, and changes nothing.`,
		Example: `  resgen tune --metrics http://localhost:9090/metrics
  resgen tune --env prod --metrics replica1.txt --metrics replica2.txt`,
		Args:              arguments(0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	sources := cmd.Flags().StringArray("metrics", nil, "read Prometheus text from `FILE|URL`, or - for standard input; repeat it to add up replicas")
	environment := c.declareEnvironment(cmd, "compare with the values of the environment `NAME`, and suggest overrides for it")
	service := cmd.Flags().String("service-name", "", "expect the metrics under `NAME`, if OTEL_SERVICE_NAME renames the service")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if len(*sources) == 0 {
			return usageErrorf("--metrics is missing; give the service's /metrics page, as a URL or a file")
		}
		text, err := c.readManifest(cmd.Context())
		if err != nil {
			return err
		}
		s, problems := parseValid(text)
		if len(problems) > 0 {
			return problems
		}
		if _, err := environment.resolve(s); err != nil {
			return err
		}
		var pages []tune.Metrics
		for _, source := range *sources {
			page, err := c.readMetrics(cmd.Context(), source, s, cmp.Or(*service, s.Name()))
			if err != nil {
				return err
			}
			pages = append(pages, page)
		}
		c.printTuning(tune.Compare(s, environment.name, tune.Merge(pages...)), environment.name)
		return nil
	}
	return cmd
}

// readMetrics reads and parses one --metrics source. Its error gives exit code 1 if a URL can't be fetched, and 2 if the
// source is unreadable or has the wrong content.
func (c *cli) readMetrics(ctx context.Context, source string, s *spec.Spec, service string) (metrics tune.Metrics, err error) {
	var page []byte
	shown := tune.Describe(source)
	switch {
	case tune.IsURL(source):
		if page, err = tune.Fetch(ctx, source); err != nil {
			return metrics, fmt.Errorf("--metrics %s: %w", shown, err)
		}
	case source == "-":
		page, err = tune.Read(c.stdin)
	default:
		file, openErr := os.Open(c.path(source))
		if openErr != nil && strings.Contains(source, ":") {
			return metrics, usageErrorf("--metrics %s is neither a file nor a URL that starts with http:// or https://", shown)
		} else if openErr != nil {
			return metrics, unreadableFile("--metrics", source, openErr)
		}
		defer func() { _ = file.Close() }() // only read from
		page, err = tune.Read(file)
	}
	if err == nil {
		metrics, err = tune.Parse(page)
	}
	if err == nil {
		err = metrics.RequireService(s, service)
	}
	if err != nil {
		return metrics, usageErrorf("--metrics %s: %w", shown, err)
	}
	return metrics, nil
}

func (c *cli) printTuning(report tune.Report, environment string) {
	var command []string
	if len(report.Changes) > 0 {
		command = c.setCommandFor(report.Changes, environment)
	}
	if c.json {
		c.printJSON(tuneReport{OK: true, Report: report, Command: shellescape.QuoteCommand(command)})
		return
	}
	counts := map[tune.Status]int{}
	for _, group := range []struct {
		status  tune.Status
		heading string
	}{{tune.Holds, "Consistent with the metrics"}, {tune.Undecided, "Undecided"}, {tune.Contradicted, "Contradicted"}} {
		for _, f := range report.Findings {
			if f.Status != group.status {
				continue
			}
			if counts[f.Status]++; counts[f.Status] == 1 {
				c.printf("%s:\n", group.heading)
			}
			c.printf("  %s (%s)\n      %s\n", f.Path, f.Value, f.Message)
		}
		if counts[group.status] > 0 {
			c.printf("\n")
		}
	}
	for _, note := range report.Notes {
		c.printf("Note: %s\n\n", note)
	}
	if len(report.Changes) > 0 {
		c.printf("These changes follow, with those that the validation rules then need:\n%s\n%s\n\n", changeTable(report.Changes), quoteAndWrap(command))
	}
	c.printf("%s contradicted, %d undecided and %d consistent. Nothing was changed.\n",
		plural(counts[tune.Contradicted], "number"), counts[tune.Undecided], counts[tune.Holds])
}
