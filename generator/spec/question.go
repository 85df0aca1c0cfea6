package spec

import (
	"slices"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/templates/base/setting"
)

// Question is one setting of one component.
type Question struct {
	Component *Component
	Setting   *catalog.Setting
}

// Path is how --set names the setting.
func (q Question) Path() string { return q.Component.Path(q.Setting.Key) }

// Needed reports whether the setting must have a value, given the other settings.
func (q Question) Needed() bool {
	s := q.Setting
	return !s.Optional && s.Default == "" && s.Place != catalog.Environment && q.HasEffect()
}

// HasEffect is false while the setting that this one depends on is zero, as for backoff-base with max-retries: 0.
func (q Question) HasEffect() bool {
	return q.Setting.NeededWhen == "" || q.Component.Text(q.Setting.NeededWhen) != "0"
}

// Open reports whether the setting is needed and has no value.
func (q Question) Open() bool { return !q.Component.Named(q.Setting.Key) && q.Needed() }

// Missing lists the settings that are needed and have no value. Setting a component's kind, broker or store can add more.
func (s *Spec) Missing() []Question {
	var missing []Question
	for _, c := range s.All() {
		for _, setting := range c.Settings() {
			if q := (Question{c, setting}); q.Open() {
				missing = append(missing, q)
			}
		}
	}
	return missing
}

// Offers lists the values to suggest for a numeric setting. The order is: values found in the module's Go code, those of
// other components, one computed from other settings, and published defaults.
func (q Question) Offers() []catalog.Offer {
	if !q.Setting.Type.IsNumber() || q.Setting.Group == catalog.Facts {
		return nil
	}
	offers := q.OffersInModule()
	for _, peer := range q.Component.spec.In(q.Component.Section) {
		text := peer.Text(q.Setting.Key)
		known := slices.ContainsFunc(offers, func(o catalog.Offer) bool { return o.Value == text })
		if peer != q.Component && q.meansSameFor(peer) && text != "" && text != catalog.Deferred && !known && q.canOfferValueOf(peer) {
			offers = append(offers, catalog.Offer{Value: text, Source: "as " + peer.Name})
		}
	}
	if q.Setting.Derive != nil {
		if offer, ok := q.Setting.Derive(q.Component); ok {
			offers = append(offers, offer)
		}
	}
	return append(offers, q.Setting.Offers...)
}

// meansSameFor reports whether the setting means the same for peer. It doesn't for the default of a feature flag of another type.
func (q Question) meansSameFor(peer *Component) bool {
	return peer.Section != catalog.Flags || peer.Kind() == q.Component.Kind()
}

// OffersInModule lists the values for the setting that were found in the user's own Go code.
func (q Question) OffersInModule() []catalog.Offer {
	if inModule := q.Component.spec.ModuleOffers; inModule != nil {
		return inModule(q)
	}
	return nil
}

// canOfferValueOf reports whether peer's value is safe to suggest. A remote API's durations and pool size don't suit a
// database or a cache.
func (q Question) canOfferValueOf(peer *Component) bool {
	own, other := q.Component.Kind(), peer.Kind()
	switch {
	case own == other:
		return true
	case q.Setting.OfferCeiling > 0:
		return !q.AboveCeiling(peer.Text(q.Setting.Key))
	case own != nil && other != nil && other.Remote && !own.Remote:
		return q.Setting.Type != setting.Duration && q.Setting.Group != catalog.Capacity
	}
	return true
}

// AboveCeiling reports whether a value exceeds the setting's OfferCeiling. For example, a breaker-open of one minute suits
// an HTTP API but not a database.
func (q Question) AboveCeiling(text string) bool {
	parsed, _ := q.Setting.Parse(text) // a value that isn't a number parses as zero
	return q.Setting.OfferCeiling > 0 && parsed.Number > q.Setting.OfferCeiling
}

// Accept sets the setting to a suggested value, and records the value's source.
func (q Question) Accept(offer catalog.Offer, at Origin) {
	q.Component.Set(q.Setting.Key, Value{Text: offer.Value, Note: offer.Source, At: at})
}

// Targets lists the existing components that the setting may refer to. The setting must have a Link.
func (q Question) Targets() []*Component {
	link := q.Setting.Link
	return slices.DeleteFunc(q.Component.spec.In(catalog.SectionByKey(link.Section)), func(c *Component) bool {
		formsCycle := q.Setting.Key == setting.KeyRateLimitStore && q.Component.checkRateLimitStore(c.Name) != nil
		return c == q.Component || formsCycle || !slices.Contains(link.Kinds(), c.Kind())
	})
}

// LinkToOnlyTargets fills in each missing reference, such as a consumer's broker, for which there is exactly one candidate.
func (s *Spec) LinkToOnlyTargets() {
	for _, q := range s.Missing() {
		if q.Setting.Link == nil {
			continue
		}
		if targets := q.Targets(); len(targets) == 1 {
			q.Component.Set(q.Setting.Key, Value{Text: targets[0].Name})
		}
	}
}
