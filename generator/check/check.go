package check

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/resgen/resgen/generator"
	"github.com/resgen/resgen/generator/bypass"
	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/envfile"
	"github.com/resgen/resgen/generator/gosource"
	"github.com/resgen/resgen/generator/manifest"
	"github.com/resgen/resgen/generator/profile"
	"github.com/resgen/resgen/generator/project"
	"github.com/resgen/resgen/generator/spec"
)

// Options change what Project checks. Any may be empty.
type Options struct {
	// EnvFiles hold a deployment's values.
	EnvFiles []envfile.File
	// Environment limits the check to one environment, to which EnvFiles then apply.
	Environment string
	// Profile holds a team's standard timeouts, retry counts and limits, to compare the project's with.
	Profile *profile.Profile
}

// Project checks the project that a session has open.
func Project(session *project.Session, options Options) (Report, error) {
	text, err := session.Manifest()
	if err != nil {
		return Report{}, err
	}
	s, problems := Complete(project.ManifestFile, text)
	if s.Documents = project.DocumentsIn(session.Root()); len(problems) == 0 {
		problems = s.Validate()
	}
	if len(problems) > 0 {
		return Refused(problems), nil
	}
	if options.Environment != "" {
		if err := s.RequireEnvironment(options.Environment); err != nil {
			return Report{}, spec.Problems{{At: spec.Origin{Flag: "--env"}, Message: err.Error()}}
		}
	}
	want, err := generator.Want(s, text)
	if problems, isInput := errors.AsType[spec.Problems](err); isInput {
		return Refused(problems), nil
	} else if err != nil {
		return Report{}, err
	}
	drift, err := session.Drift(want)
	if err != nil {
		return Report{}, err
	}
	folder := os.DirFS(session.Root())
	return checkSpec(s, options, folder, drift, bypass.Scan(gosource.Load(folder), scanTarget(s))), nil
}

// Complete parses a manifest (resgen.yaml), and reports every invalid or missing setting that would prevent code generation.
func Complete(file string, text []byte) (*spec.Spec, spec.Problems) {
	s, problems := manifest.Parse(file, text)
	if problems = append(problems, s.Validate()...); len(problems) > 0 {
		slices.SortStableFunc(problems, func(a, b spec.Problem) int { return a.At.Line - b.At.Line })
		return s, problems // a setting that seems missing is probably one that was misspelt
	}
	for _, q := range s.Missing() {
		problems = append(problems, spec.Problem{
			At: q.Component.At, Path: q.Path(),
			Message: fmt.Sprintf("is missing (%s); add it, or run `resgen sync` to be asked", q.Setting.Help),
		})
	}
	return s, problems
}

// Refused returns the report for invalid input, on which no other check can run.
func Refused(problems spec.Problems) Report { return newReport(fromProblems(problems), nil) }

func fromProblems(problems spec.Problems) []Finding {
	var findings []Finding
	for _, p := range problems {
		f := Finding{Rule: cmp.Or(p.Rule, invalidManifest), Level: levelOf(p.Warning), Place: placeOf(p.At, p.Path), unwaivable: !p.Warning}
		f.File, f.Environment = cmp.Or(f.File, project.ManifestFile), p.Environment
		p.At = spec.Origin{}
		f.Message = p.String()
		findings = append(findings, f)
	}
	return findings
}

func levelOf(warning bool) Level {
	if warning {
		return Warning
	}
	return Error
}

// checker gathers the findings on one valid manifest.
type checker struct {
	Options
	// manifest is the parsed resgen.yaml, and spec is the same with the values of the env files applied.
	spec, manifest *spec.Spec
	// folder is the project's root, from which each deployment's override files are read.
	folder   fs.FS
	findings []Finding
}

func checkSpec(s *spec.Spec, options Options, folder fs.FS, drift []project.Drift, scan []bypass.Finding) Report {
	if options.Environment != "" {
		s = s.InEnvironment(options.Environment)
	}
	deployed, problems := envfile.Overlay(s, options.EnvFiles)
	ch := &checker{Options: options, spec: deployed, manifest: s, folder: folder, findings: fromProblems(problems)}
	ch.addDrift(drift)
	ch.addValidationFindings()
	ch.addReadiness()
	ch.addUnknownQuotas()
	ch.addProfileDifferences()
	ch.addEnvironments()
	ch.addScan(scan)
	results := ch.wellArchitected()
	ch.applyWaivers()
	ch.applyPolicy()
	report := newReport(ch.findings, ch.finalResults(results))
	report.checksRequired = catalog.FollowsWAF(deployed.Project)
	return report
}

// add records a finding on a setting, or on a whole component if the key is empty.
func (ch *checker) add(rule string, level Level, c *spec.Component, key, format string, args ...any) {
	ch.findings = append(ch.findings, Finding{Rule: rule, Level: level, Place: placeOfSetting(c, key), Component: c.Name, Message: fmt.Sprintf(format, args...)})
}

// placeOfSetting is where a setting is written, or where its component is if the setting is left out.
func placeOfSetting(c *spec.Component, key string) Place {
	given, _ := c.Given(key)
	place := placeOf(cmp.Or(given.At, c.At), "")
	if key != "" {
		place.Path = c.Path(key)
	}
	return place
}

var driftCauses = map[project.State]string{
	project.Edited:   "resgen owns this file, and it was edited",
	project.Missing:  "resgen owns this file, and it is missing",
	project.Stale:    "this file was written for an earlier manifest or resgen",
	project.Orphaned: "resgen no longer generates this file",
}

func (ch *checker) addDrift(drift []project.Drift) {
	for _, d := range drift {
		ch.findings = append(ch.findings, Finding{
			Rule: "file-" + string(d.State), Level: Error, Place: Place{File: d.Path}, Message: driftCauses[d.State] + "; " + d.Remedy, unwaivable: true,
		})
	}
}
