package check

import (
	"fmt"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/profile"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/budget"
)

// The rule ids for --profile, which compares the project with a team's standard timeouts, retry counts and limits.
const (
	invalidProfile   = "profile"
	profileDeparture = "profile-departure"
	profileLacksKind = "profile-lacks-kind"
)

// RefusedProfile returns the report on a profile that can't be read.
func RefusedProfile(problems spec.Problems) Report {
	report := Refused(problems)
	for i := range report.Findings {
		report.Findings[i].Rule = invalidProfile
	}
	return report
}

// addProfileDifferences reports the deployed values that differ from the profile's.
func (ch *checker) addProfileDifferences() {
	if ch.Profile == nil {
		return
	}
	for _, c := range ch.spec.All() {
		if lack := ch.Profile.Lacks(c); lack != "" {
			ch.add(profileLacksKind, Note, c, "", "%s %s, so it wasn't compared; add that kind to the profile", ch.Profile.File, lack)
		}
		for _, d := range ch.Profile.Departures(c) {
			ch.addProfileDifference(d)
		}
	}
}

func (ch *checker) addProfileDifference(d profile.Departure) {
	c, key := d.Component, d.Setting.Key
	ref := budget.Ref{Section: c.Section.Key, Name: c.Name, Key: key}
	inManifest := ch.manifest.Component(ref)
	if d.Agreed.Text == catalog.Deferred && (inManifest.Text(key) == catalog.Deferred || inManifest.IsOverridden(key)) {
		return // the profile lets each deployment choose this value
	}
	remedy := fmt.Sprintf("run \"resgen set %s=%s\"", c.Path(key), d.Agreed.Text)
	if ch.overridden(ch.spec, ref) {
		remedy = "change it here"
	} else if d.Agreed.Text == "" {
		remedy = fmt.Sprintf("run \"resgen set --unset %s\"", c.Path(key))
	}
	ch.findings = append(ch.findings, Finding{
		Rule: profileDeparture, Level: Warning, Place: placeOfSetting(c, key), Component: c.Name,
		Related: []Place{placeOf(d.Agreed.At, c.Path(key))},
		Message: fmt.Sprintf("%s is %s, but %s in %s; %s, or add \"%s/%s: REASON\" under waive", ch.nameOf(ref),
			describeValue(c.Text(key)), describeValue(d.Agreed.Text), d.Agreed.At, remedy, profileDeparture, c.Path(key)),
	})
}

func describeValue(text string) string {
	switch text {
	case "":
		return "not set"
	case catalog.Deferred:
		return "left to deploy time"
	}
	return text
}
