package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/templates/base/setting"
)

// whyInapplicable explains a key that isn't among the component's settings, and says what would make it apply.
func (c *Component) whyInapplicable(key string) error {
	if c.Section.Setting(key) == nil {
		return fmt.Errorf("is not a setting; %s", names.Hint(key, c.acceptedKeys()))
	}
	if !c.SettingsKnown() {
		return nil // it may apply once the kind is known, and the kind has its own error
	}
	candidate, feature := catalog.Find(c.candidates(), key), c.decidingFeature(key)
	hasProtocol, isHTTPClient := c.Setting(setting.KeyProtocol) != nil, c.Text(setting.KeyKind) == "http"
	switch {
	case key == setting.KeyHedgeDelay:
		return fmt.Errorf("can't be used here: %s; remove it", catalog.WhyNoHedging(c))
	case hasProtocol && key == setting.KeyPort:
		return fmt.Errorf("is the HTTP server's, and protocol: grpc has none; give %s instead, or set %s to both",
			c.Path(setting.KeyGRPCPort), c.Path(setting.KeyProtocol))
	case hasProtocol && (key == setting.KeyGRPCPort || key == setting.KeyGRPCMaxStreams):
		return fmt.Errorf("applies only to a gRPC server; set %s to grpc or both, or remove this", c.Path(setting.KeyProtocol))
	case isHTTPClient && key == setting.KeyOpenAPI:
		return fmt.Errorf("decides for each operation what is retried, and idempotency: %s decides for all of them; set %s=openapi too",
			c.Text(setting.KeyIdempotency), c.Path(setting.KeyIdempotency))
	case isHTTPClient && (key == setting.KeyOperations || key == setting.KeyRetrySafety):
		return fmt.Errorf("applies only with an OpenAPI document; set %s too, or remove this", c.Path(setting.KeyOpenAPI))
	case candidate != nil && c.Section == catalog.Deploy:
		return fmt.Errorf("applies only %s; remove it otherwise", catalog.DeployCondition(key))
	case key == setting.KeyAlerts:
		return fmt.Errorf("needs metrics; set process.telemetry to %s, %s or %s, or remove it", catalog.Prometheus, catalog.OTLP, catalog.Both)
	case candidate != nil && candidate.Group == catalog.Alerts && !catalog.HasAlerts(c):
		return fmt.Errorf("applies only with alerts; set process.%s to true, or remove it", setting.KeyAlerts)
	case c.Setting(setting.KeyAdaptiveLimit) != nil && c.wouldApply(key, setting.KeyAdaptiveLimit, "true"):
		return fmt.Errorf("applies only with an adaptive limit; set %s=true too, or remove this", c.Path(setting.KeyAdaptiveLimit))
	case feature != "" && c.Named(feature):
		return fmt.Errorf("is replaced by %s; remove one of the two", feature)
	case feature != "":
		return fmt.Errorf("applies only with %s; set %s too, or remove this", feature, c.Path(feature))
	case candidate != nil && key == setting.KeyPartitions:
		return fmt.Errorf("applies only to an ordered consumer; set %s to true, or remove this", c.Path(setting.KeyOrdered))
	case c.Section == catalog.Webhooks && (key == setting.KeyTolerance || key == setting.KeySignedPrefix) && c.Setting(setting.KeyTimestamp) != nil:
		return fmt.Errorf("applies only to a signature that covers a time; set %s, or remove this", c.Path(setting.KeyTimestamp))
	case c.Section == catalog.Webhooks && key == setting.KeyMaxRequestSize:
		return fmt.Errorf(`is the API's here; set process.%s, or add a route with the pattern "POST %s" and a limit of its own`, key, catalog.WebhookPath(c))
	case key == setting.KeyRateLimitFallback && c.Setting(setting.KeyRateLimitStore) != nil:
		return fmt.Errorf("applies only with a rate-limit-store; set %s, or remove this", c.Path(setting.KeyRateLimitStore))
	case candidate != nil && candidate.Group == catalog.Telemetry:
		return fmt.Errorf("doesn't apply with telemetry: %s; remove it, or set process.telemetry to %s", cmp.Or(c.Text(catalog.TelemetryKey), "none"), catalog.OTLP)
	default:
		return fmt.Errorf("doesn't apply to %s; remove it", c.describeChoices())
	}
}

// acceptedKeys lists the keys that a manifest can have under the component, of which an unknown one may be a typo.
func (c *Component) acceptedKeys() (keys []string) {
	for _, s := range c.Section.AllSettings() {
		if s.Place != catalog.Environment && !slices.Contains(keys, s.Key) && (!c.SettingsKnown() || c.Setting(s.Key) != nil) {
			keys = append(keys, s.Key)
		}
	}
	if c.Section == catalog.Project {
		keys = append(keys, SectionKeys()...)
	}
	return keys
}

// decidingFeature returns the key of an optional feature that would make the setting key apply if it were turned on or
// off. It is empty if there is none.
func (c *Component) decidingFeature(key string) string {
	for _, s := range c.Settings() {
		toggled := catalog.Deferred
		if c.Named(s.Key) {
			toggled = ""
		}
		if s.TurnsOn && c.wouldApply(key, s.Key, toggled) {
			return s.Key
		}
	}
	return ""
}

// wouldApply reports whether the setting key would apply if the setting other had the value text. An empty text means no value.
func (c *Component) wouldApply(key, other, text string) bool {
	trial := c.copyFor(c.spec)
	trial.values[other] = Value{Text: text}
	if text == "" {
		delete(trial.values, other)
	}
	return trial.Setting(key) != nil
}

// describeChoices describes the component by the values that decide which settings it has, for an error message.
func (c *Component) describeChoices() string {
	if c.Section.Single && c.spec.Project.Kind() == catalog.Adopted {
		return "an adopted project"
	}
	if c.Section.Single {
		return "a " + c.spec.Project.Text(setting.KeyKind)
	}
	var choices []string
	for _, s := range c.Settings() {
		if linked := c.Linked(s.Key); s.Link != nil && linked != nil && linked.Kind() != nil {
			choices = append(choices, s.Key+": "+linked.Kind().Name)
		} else if len(s.Choices) > 0 && s.Key != setting.KeyReadiness && c.Text(s.Key) != "" {
			choices = append(choices, s.Key+": "+c.Text(s.Key))
		}
	}
	if c.Section.NamedByKind() {
		choices = slices.Insert(choices, 0, c.Name)
	}
	return fmt.Sprintf("this %s (%s)", c.Section.Noun, strings.Join(choices, ", "))
}
