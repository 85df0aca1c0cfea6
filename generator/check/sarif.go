package check

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The parts of SARIF 2.1.0 that a report fills in.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver sarifDriver `json:"driver"`
		} `json:"tool"`
		ColumnKind string         `json:"columnKind"`
		Results    []sarifResult  `json:"results"`
		Properties map[string]any `json:"properties"`
	}
	sarifDriver struct {
		Name    string      `json:"name"`
		Version string      `json:"version"`
		Rules   []sarifRule `json:"rules"`
	}
	sarifRule struct {
		ID               string    `json:"id"`
		ShortDescription sarifText `json:"shortDescription"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
	sarifResult struct {
		RuleID           string             `json:"ruleId"`
		RuleIndex        int                `json:"ruleIndex"`
		Level            Level              `json:"level"`
		Message          sarifText          `json:"message"`
		Locations        []sarifLocation    `json:"locations"`
		RelatedLocations []sarifLocation    `json:"relatedLocations,omitempty"`
		Suppressions     []sarifSuppression `json:"suppressions"`
	}
	sarifLocation struct {
		ID       int `json:"id,omitempty"`
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				StartLine   int `json:"startLine"`
				StartColumn int `json:"startColumn,omitempty"`
			} `json:"region"`
		} `json:"physicalLocation"`
		Message *sarifText `json:"message,omitempty"`
	}
	sarifSuppression struct {
		Kind          string        `json:"kind"`
		Justification string        `json:"justification"`
		Location      sarifLocation `json:"location"`
	}
)

// SARIF returns the report in SARIF format, as a value to encode as JSON. locate turns a Place's file into an absolute path. The
// output's paths are relative to the git repository that contains root, which is what code scanning expects.
func (r Report) SARIF(version, root string, locate func(file string) string) any {
	return r.SARIFWith(version, root, locate, map[string]any{"wellArchitected": r.WellArchitected})
}

// SARIFWith is like SARIF, but the caller supplies the properties of the SARIF run.
func (r Report) SARIFWith(version, root string, locate func(file string) string, properties map[string]any) any {
	top := repositoryRoot(root)
	location := func(p Place) (l sarifLocation) {
		l.Physical.Artifact.URI = uri(top, locate(p.File))
		l.Physical.Region.StartLine, l.Physical.Region.StartColumn = max(p.Line, 1), p.Column
		return l
	}
	run := sarifRun{ColumnKind: "unicodeCodePoints", Results: []sarifResult{}, Properties: properties}
	rules := []sarifRule{}
	for _, f := range slices.Concat(r.Findings, r.Waived) {
		index := slices.IndexFunc(rules, func(rule sarifRule) bool { return rule.ID == f.Rule })
		if index < 0 {
			index, rules = len(rules), append(rules, sarifRule{ID: f.Rule, ShortDescription: sarifText{cmp.Or(summaries[f.Rule], f.Rule)}})
		}
		result := sarifResult{
			RuleID: f.Rule, RuleIndex: index, Level: f.Level, Message: sarifText{f.Message},
			Locations: []sarifLocation{location(f.Place)}, Suppressions: []sarifSuppression{},
		}
		for i, place := range f.Related {
			related := location(place)
			if related.ID = i + 1; place.Path != "" {
				related.Message = &sarifText{place.Path}
			}
			result.RelatedLocations = append(result.RelatedLocations, related)
		}
		if f.Waiver != nil {
			result.Suppressions = []sarifSuppression{{Kind: "inSource", Justification: f.Waiver.Reason, Location: location(f.Waiver.Place)}}
		}
		run.Results = append(run.Results, result)
	}
	run.Tool.Driver = sarifDriver{Name: "resgen", Version: version, Rules: rules}
	return sarifLog{Schema: "https://json.schemastore.org/sarif-2.1.0.json", Version: "2.1.0", Runs: []sarifRun{run}}
}

// repositoryRoot returns the top of the git repository that contains root, or root itself if there is none.
func repositoryRoot(root string) string {
	for dir := root; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return root
}

func uri(top, file string) string {
	if relative, err := filepath.Rel(top, file); err == nil && filepath.IsLocal(relative) {
		return (&url.URL{Path: filepath.ToSlash(relative)}).String()
	}
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(file), "/")}).String()
}
