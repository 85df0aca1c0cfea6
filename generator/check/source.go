package check

import (
	"path"
	"slices"

	"github.com/resgen/resgen/generator/bypass"
	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/gosource"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// Source applies only the rules on Go source, for `resgen audit`. s is nil for a module with no resgen.yaml. A call that has a
// deadline but no breaker passes, since only the Well-Architected checks of `resgen check` require a breaker.
func Source(module *gosource.Module, s *spec.Spec) Report {
	ch, target := &checker{spec: s, manifest: s}, bypass.Project{}
	if s != nil {
		target = scanTarget(s)
	}
	ch.addScan(slices.DeleteFunc(bypass.Scan(module, target), func(f bypass.Finding) bool { return f.OnlyUnguarded }))
	if scanned := len(ch.findings); s != nil {
		ch.applyWaivers()
		ch.findings = ch.findings[:scanned] // the manifest's other waivers are for rules that didn't run
	}
	for i := range ch.findings {
		ch.findings[i].Check = ""
	}
	return newReport(ch.findings, nil)
}

// scanTarget tells the Go scan where the generated clients, publishers and handlers are, and which clients retry.
func scanTarget(s *spec.Spec) bypass.Project {
	p := bypass.Project{
		HasManifest: true, HasRequestTimeout: s.Project.Kind() != catalog.Adopted || s.Process.Text(setting.KeyRequestTimeout) != "",
		Guarded: map[string]string{}, Runtime: s.Project.Text(setting.KeyRuntime),
	}
	for _, c := range s.All() {
		folder := path.Join(c.Section.Key, names.Package(c.Name))
		switch {
		case c.Section == catalog.Clients || c.Section == catalog.Publishers:
			p.Guarded[names.Field(c.Name)] = folder
			if retries := c.Text(setting.KeyMaxRetries); retries != "" && retries != "0" {
				p.Retrying = append(p.Retrying, names.Field(c.Name))
			}
		case c.Section.Role:
			p.Handlers = append(p.Handlers, folder)
		}
	}
	return p
}

// scanChecks maps a rule of the Go scan to the Well-Architected check that its findings fail.
var scanChecks = map[string]string{
	bypass.DefaultClient: breakerCheck, bypass.ClientWithoutDeadline: breakerCheck, bypass.SleepRetryLoop: retryCheck,
}

func (ch *checker) addScan(scan []bypass.Finding) {
	for _, found := range scan {
		f := Finding{Rule: found.Rule, Level: Warning, Place: placeInGo(found.Position), Message: found.Message, Check: scanChecks[found.Rule]}
		for _, at := range found.Related {
			f.Related = append(f.Related, placeInGo(at))
		}
		if found.Rule == bypass.UnusedWaiver {
			f.Level = Note
		}
		if found.Waiver != "" {
			f.Waiver = &Waiver{Reason: found.Waiver, Place: f.Place}
		}
		ch.findings = append(ch.findings, f)
	}
}

func placeInGo(at gosource.Position) Place {
	return Place{File: at.File, Line: at.Line, Column: at.Column}
}
