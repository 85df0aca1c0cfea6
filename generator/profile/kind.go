package profile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// kind is a set of components that can share timeouts, retry counts and limits. The process has one kind, with no name.
type kind struct {
	section *catalog.Section
	name    string
}

// Package catalog has one kind of publisher. A profile has two, because only a direct publisher's deadline covers retries.
const (
	directPublisher = "direct"
	outboxPublisher = "outbox"
)

// onlyKind names the kind of a section whose components are all alike, such as sagas.
const onlyKind = "default"

// sections lists the sections that a profile can hold. Feature flags are left out: a flag's only numeric setting is its
// default, which no other flag shares.
func sections() []*catalog.Section {
	return slices.DeleteFunc(slices.Clone(catalog.Sections), func(s *catalog.Section) bool { return s == catalog.Project || s == catalog.Flags })
}

func kindNames(section *catalog.Section) []string {
	switch {
	case section == catalog.Publishers:
		return []string{directPublisher, outboxPublisher}
	case len(section.Kinds) == 1:
		return []string{onlyKind}
	}
	return section.KindNames()
}

// kindOf returns a component's kind. It returns false if a profile doesn't cover the component, or its kind isn't set yet.
func kindOf(c *spec.Component) (kind, bool) {
	switch {
	case c.Kind() == nil || !slices.Contains(sections(), c.Section):
		return kind{}, false
	case c.Section == catalog.Publishers && c.Text(setting.KeyOutbox) != "":
		return kind{c.Section, outboxPublisher}, true
	case c.Section == catalog.Publishers:
		return kind{c.Section, directPublisher}, true
	case c.Section.Single:
		return kind{section: c.Section}, true
	case len(c.Section.Kinds) == 1:
		return kind{c.Section, onlyKind}, true
	}
	return kind{c.Section, c.Kind().Name}, true
}

// String is the kind's path in a profile.
func (k kind) String() string {
	if k.name == "" {
		return k.section.Key
	}
	return k.section.Key + "." + k.name
}

// settings lists the settings that some component of the kind can have, in the manifest's order.
func (k kind) settings() []*catalog.Setting {
	if k.section == catalog.Publishers {
		s := spec.New()
		s.Process.Set(catalog.TelemetryKey, spec.Value{Text: catalog.Prometheus})
		s.Process.Set(setting.KeyAlerts, spec.Value{Text: "true"})         // with alerts on, the most settings apply
		publisher, _ := s.Add(k.section, k.name+"-example", spec.Origin{}) // the name is valid
		if k.name == outboxPublisher {
			publisher.Set(setting.KeyOutbox, spec.Value{Text: "db"})
		}
		return publisher.Settings()
	}
	own := cmp.Or(k.section.KindNamed(k.name), k.section.Kinds[0]) // the only kind of a section has no name
	return catalog.InOrder(slices.Concat(k.section.Settings, own.Settings, k.section.LinkedSettings()))
}

// checkShareable returns nil for a setting that a profile can hold, and otherwise the reason that it can't.
func checkShareable(section *catalog.Section, s *catalog.Setting) error {
	switch {
	case s.Place == catalog.Environment:
		return errors.New("belongs to the deployment, not a profile; remove it")
	case !s.Type.IsNumber():
		return fmt.Errorf("is not a number, and a profile holds only numbers; remove it, and give it for each %s", section.Noun)
	case isFact(section, s):
		return fmt.Errorf("is a fact about one %s, which is not true of others; remove it, and give it in that project's manifest", section.Noun)
	}
	return nil
}

// isFact reports whether a setting describes one service or dependency, as a quota does, instead of being a team's choice. The
// validation rules assume that such a value is true, so one copied from another dependency would make them pass wrongly.
func isFact(section *catalog.Section, s *catalog.Setting) bool {
	ofAdoptedServer := section == catalog.Process && s.Key == setting.KeyRequestTimeout && s.Optional
	// A limit that all replicas share is one dependency's quota, and would be far too high as another client's per-replica limit.
	forAllReplicas := s.Key == setting.KeyRateLimit && !s.Optional || s.Key == setting.KeyRateLimitFallback
	return s.Group == catalog.Facts || ofAdoptedServer || forAllReplicas ||
		slices.Contains([]string{setting.KeyQuotaRate, setting.KeyQuotaConnections, setting.KeyKeyLifetime}, s.Key)
}

// shareableSettings lists the component's settings that a profile can hold and that have an effect.
func shareableSettings(c *spec.Component) []*catalog.Setting {
	return slices.DeleteFunc(c.Settings(), func(s *catalog.Setting) bool {
		return checkShareable(c.Section, s) != nil || !spec.Question{Component: c, Setting: s}.HasEffect()
	})
}
