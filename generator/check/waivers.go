package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/bypass"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/spec"
)

// applyWaivers marks the findings that an entry under "waive" in resgen.yaml accepts, and reports the invalid and unused entries.
func (ch *checker) applyWaivers() {
	used, refused := map[string]bool{}, map[string]bool{}
	for i, f := range ch.findings {
		key, found := ch.waiverOf(f)
		switch given := ch.spec.Waivers[key]; {
		case !found || f.Waiver != nil:
		case f.unwaivable:
			refused[key] = true
		default:
			used[key] = true
			ch.findings[i].Waiver = &Waiver{Reason: strings.TrimSpace(given.Text), Place: placeOf(given.At, "")}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(ch.spec.Waivers)) {
		f := Finding{Rule: bypass.BadWaiver, Level: Warning, Place: placeOf(ch.spec.Waivers[key].At, "waive."+key)}
		switch f.Message = ch.waiverProblem(key, refused[key]); {
		case used[key], f.Message == "" && ch.mayBeNeededElsewhere(key):
			continue
		case f.Message == "":
			f.Rule, f.Level, f.Message = bypass.UnusedWaiver, Note, fmt.Sprintf("%s has nothing to waive; remove it", key)
		}
		ch.findings = append(ch.findings, f)
	}
}

// waiverOf returns the key of the waiver that covers a finding. A waiver can name the finding's setting,
// rule or Well-Architected check.
func (ch *checker) waiverOf(f Finding) (key string, found bool) {
	for key, reason := range ch.spec.Waivers {
		if f.Rule == profileDeparture && ch.settingWaivedBy(key) == f.Path && spec.IsReason(reason.Text) {
			return key, true
		}
	}
	if key, found = ch.spec.Waiver(f.Rule, f.Component); found || f.Check == "" {
		return key, found
	}
	return ch.spec.Waiver(f.Check, f.Component)
}

// mayBeNeededElsewhere reports whether an unused waiver could apply in another run: with --env-file, which supplies
// the settings deferred to deploy time, with another --env, or with --profile, which names a file of a team's shared settings.
func (ch *checker) mayBeNeededElsewhere(key string) bool {
	id, _, _ := strings.Cut(key, "/")
	return slices.ContainsFunc(ch.manifest.All(), func(c *spec.Component) bool { return len(c.Deferred()) > 0 }) ||
		ch.Environment != "" || ch.Profile == nil && (isRule(id, profileDeparture) || isRule(id, profileLacksKind))
}

// waiverProblem says why a waiver is invalid. It is empty for a valid one.
func (ch *checker) waiverProblem(key string, refused bool) string {
	id, name, narrowed := strings.Cut(key, "/")
	ids := slices.Sorted(maps.Keys(summaries))
	switch {
	case refused:
		return fmt.Sprintf("%s can't be waived, since resgen would still refuse to generate, or the service to start; fix what it reports", id)
	case !slices.ContainsFunc(ids, func(known string) bool { return isRule(id, known) }):
		if nearest, ok := names.Nearest(id, ids); ok {
			return fmt.Sprintf("there is no rule %q to waive; did you mean %q?", id, nearest)
		}
		return fmt.Sprintf("there is no rule %q to waive; use the id that ends a finding, in brackets", id)
	case narrowed && ch.spec.Find(name) == nil && ch.settingWaivedBy(key) == "":
		return fmt.Sprintf("there is no component %q to waive %s for; name one, or remove the waiver", name, id)
	case !spec.IsReason(ch.spec.Waivers[key].Text):
		return fmt.Sprintf("%s gives no reason, so it waives nothing; say in words why the finding is acceptable", key)
	}
	return ""
}

// settingWaivedBy returns the setting's path for a key of the form profile-departure/PATH, and "" for any other key. Such a waiver
// covers one setting, so the component's other settings are still compared with the profile.
func (ch *checker) settingWaivedBy(key string) string {
	id, path, _ := strings.Cut(key, "/")
	if !isRule(id, profileDeparture) {
		return ""
	}
	if o, err := ch.spec.LocateOverride(path); err == nil && spec.IsEnvironmentPath(path) {
		return o.Path()
	}
	if c, settingKey, err := ch.spec.Locate(path); err == nil && c.Setting(settingKey) != nil {
		return c.Path(settingKey)
	}
	return ""
}

// isRule compares as package names do, ignoring case, hyphens and underscores.
func isRule(id, rule string) bool { return names.Package(strings.TrimSpace(id)) == names.Package(rule) }
