package main

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/resgen/resgen/generator"
	"github.com/resgen/resgen/generator/check"
	"github.com/resgen/resgen/generator/spec"
)

// checkReport is the JSON form of a check.
type checkReport struct {
	OK bool `json:"ok"`
	check.Report
}

// checkOptions are the flags of `check`.
type checkOptions struct {
	format      *string
	envFiles    *[]string
	environment *environmentFlag
	profile     string
	strict, waf bool
}

func (c *cli) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Audit the project, for CI",
		Long: `Check reports generated files that have drifted, numbers that don't fit together,
and calls in your own Go that bypass the clients' timeouts, retries and breakers.
Azure's Well-Architected checks are reported under policy: waf, or with --waf.

It checks the base values, every environment, and the overrides that each deployment loads, such as
deploy/kubernetes/overrides.env.

It exits 1 on an error, or with --strict on a warning too.`,
		Example: `  resgen check
  resgen check --env prod
  resgen check --env-file production.env --strict
  resgen check --profile ../team.yaml --strict
  resgen check --format sarif > resgen.sarif`,
		Args:              arguments(0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	o := checkOptions{
		format: c.formatFlag(cmd, "sarif"), envFiles: envFileFlag(cmd), environment: c.declareEnvironment(cmd, "check only the environment `NAME`"),
	}
	cmd.Flags().BoolVar(&o.strict, "strict", false, "fail on warnings too")
	cmd.Flags().StringVar(&o.profile, "profile", "", "list the numbers that depart from the profile in `FILE`")
	cobra.CheckErr(cmd.MarkFlagFilename("profile", "yaml", "yml"))
	cmd.Flags().BoolVar(&o.waf, "waf", false, "report Azure's Well-Architected checks, even without policy: waf")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return c.check(cmd, o) }
	return cmd
}

func (c *cli) check(cmd *cobra.Command, o checkOptions) error {
	session, err := c.openProject(cmd.Context())
	if err != nil {
		return err
	}
	defer c.closeSession(session)
	files, syntaxErrors, err := c.readEnvFiles(*o.envFiles)
	if err != nil {
		return err
	}
	report := check.Refused(syntaxErrors)
	team, err := c.readProfile(cmd, o.profile)
	if problems, invalid := errors.AsType[spec.Problems](err); invalid {
		report = check.RefusedProfile(problems)
	} else if err != nil {
		return err
	} else if len(syntaxErrors) == 0 {
		if report, err = check.Project(session, check.Options{EnvFiles: files, Environment: o.environment.name, Profile: team}); err != nil {
			return err
		}
	}

	if !o.waf {
		report = report.WithoutOptionalChecks()
	}
	code := exitDone
	if report.BadInput() {
		code = exitBadInput
	} else if report.Count(check.Error) > 0 || o.strict && report.Count(check.Warning) > 0 {
		code = exitFailed
	}
	switch *o.format {
	case "json":
		c.printJSON(checkReport{OK: code == exitDone, Report: report})
	case "sarif":
		c.printJSON(report.SARIF(generator.Version, session.Root(), func(file string) string {
			if slices.Contains(*o.envFiles, file) || file == o.profile {
				return realPath(c.path(file))
			}
			return filepath.Join(session.Root(), file)
		}))
	default:
		c.printf("%s", report.Text())
	}
	if code != exitDone {
		return reportedError{code}
	}
	return nil
}
