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

// Needed reports whether the setting must have an answer, given the others.
func (q Question) Needed() bool {
	s := q.Setting
	return !s.Optional && s.Default == "" && s.Place != catalog.Environment && q.HasEffect()
}

// HasEffect is false while the number that the setting depends on is zero, as for backoff with no retries.
func (q Question) HasEffect() bool {
	return q.Setting.NeededWhen == "" || q.Component.Text(q.Setting.NeededWhen) != "0"
}

// Open reports whether the setting is needed and has no answer.
func (q Question) Open() bool { return !q.Component.Named(q.Setting.Key) && q.Needed() }

// Missing lists the open questions. Answering a kind or a link can open more.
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

// Offers lists the values that the user may take for a number: the module's and the project's own first, then sums and cited ones.
func (q Question) Offers() []catalog.Offer {
	if !q.Setting.Type.IsNumber() || q.Setting.Group == catalog.Facts {
		return nil
	}
	offers := q.OffersInModule()
	for _, peer := range q.Component.spec.In(q.Component.Section) {
		text := peer.Text(q.Setting.Key)
		known := slices.ContainsFunc(offers, func(o catalog.Offer) bool { return o.Value == text })
		if peer != q.Component && q.sharedWith(peer) && text != "" && text != catalog.Deferred && !known && q.suitedBy(peer) {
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

// sharedWith is false for a peer whose answer means something else, as the default of a flag of another type does.
func (q Question) sharedWith(peer *Component) bool {
	return peer.Section != catalog.Flags || peer.Kind() == q.Component.Kind()
}

// OffersInModule lists the numbers that the module's own code has for the question.
func (q Question) OffersInModule() []catalog.Offer {
	if inModule := q.Component.spec.ModuleOffers; inModule != nil {
		return inModule(q)
	}
	return nil
}

// suitedBy is false for a peer's value that would do harm here. A remote API's times and pool say nothing of a database's or a cache's.
func (q Question) suitedBy(peer *Component) bool {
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

// AboveCeiling reports whether a value is more than suits the setting, as an HTTP breaker's minute is on a database.
func (q Question) AboveCeiling(text string) bool {
	parsed, _ := q.Setting.Parse(text) // a value that isn't a number is above nothing
	return q.Setting.OfferCeiling > 0 && parsed.Number > q.Setting.OfferCeiling
}

// Accept records an offer as the answer, with its source.
func (q Question) Accept(offer catalog.Offer, at Origin) {
	q.Component.Set(q.Setting.Key, Value{Text: offer.Value, Note: offer.Source, At: at})
}

// Targets lists the existing components that a link may name.
func (q Question) Targets() []*Component {
	link := q.Setting.Link
	return slices.DeleteFunc(q.Component.spec.In(catalog.SectionByKey(link.Section)), func(c *Component) bool {
		formsCycle := q.Setting.Key == setting.KeyRateLimitStore && q.Component.checkRateLimitStore(c.Name) != nil
		return c == q.Component || formsCycle || !slices.Contains(link.Kinds(), c.Kind())
	})
}

// LinkToOnlyTargets answers each open link that has just one component to name.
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
