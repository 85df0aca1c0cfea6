package catalog

import (
	"errors"
	"strings"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
	"github.com/resgen/resgen/templates/service/flags/flagrules"
)

// FlagSources are the places that feature flags are read from. All flags of a source are loaded together.
var FlagSources = &Section{
	Key: flagrules.Section, Noun: "flag-source", Summary: "a place that feature flags are read from",
	KindKey: setting.KeyKind, KindHelp: "where the flags are kept",
	Kinds: []*Kind{environmentFlags, ofrepFlags, appConfigFlags},
	Settings: []*Setting{readiness, {
		Key: setting.KeyRefreshInterval, Type: setting.Duration, Group: Refresh,
		Help: "the pause between loads of the source's flags", Advice: "how long a change may take to reach every replica, within the source's quota",
	}},
}

var flagTimeout = &Setting{
	Key: setting.KeyTimeout, Type: setting.Duration, Group: Refresh,
	Help: "the deadline of one load, and so the longest that startup or a read waits for it", Advice: "a little above the source's slowest healthy answers",
}

var environmentFlags = &Kind{
	Name: "environment", Summary: "variables, and a mounted file that overrides them without a restart",
	Settings: []*Setting{optionalEnvVar(setting.KeyFile, setting.Text, "a file of KEY=VALUE lines that override the flags' defaults while the process runs")},
	Code:     flagSourceCode("flagfile", ""),
}

var ofrepFlags = &Kind{
	Name: "ofrep", Summary: "a server of OpenFeature's remote evaluation protocol",
	Settings: []*Setting{
		slowLatency, flagTimeout,
		{
			Key: setting.KeyMaxTargets, Type: setting.CountOrZero, Group: Refresh,
			Help:   "how many users' or tenants' values are cached",
			Advice: "those active on one replica; with 0, all get the same values and no read waits",
		},
		address("the server, as https://HOST").withAddressForm(webAddress),
		optionalEnvVar(setting.KeyToken, setting.Secret, "a bearer token"),
		optionalEnvVar(setting.KeyAPIKey, setting.Secret, "a key to send as X-API-Key"),
		tlsCAFile,
		optionalEnvVar(setting.KeyTLSCertFile, setting.Text, "a PEM file with the client's certificate, for mutual TLS"),
		optionalEnvVar(setting.KeyTLSKeyFile, setting.Text, "a PEM file with that certificate's key"),
	},
	Rules: flagrules.Rules,
	Code:  flagSourceCode("ofrep", "flags/flagrules"),
}

var appConfigFlags = &Kind{
	Name: "appconfig", Summary: "Azure App Configuration, with managed or workload identity",
	Settings: []*Setting{
		slowLatency,
		flagTimeout.with(func(s *Setting) {
			s.Help, s.Advice = "the deadline of one load, and so the longest that startup waits for it", "room to sign in and list every flag; no read waits for it"
		}),
		address("the store, as https://NAME.azconfig.io").
			withAddressForm(addressForm{schemes: []string{"https"}, schemeOptional: true}),
		optionalEnvVar(setting.KeyLabel, setting.Text, "the label of the flags to read, if they have one"),
		azureClientID,
		tlsCAFile,
	},
	Code:   flagSourceCode("appconfig", ""),
	Deploy: Deployment{Azure: appConfigStore, Identity: AzureIdentity},
}

func flagSourceCode(pkg, rules string) Code {
	folder := "flags/" + pkg
	return Code{
		Package: folder, Rules: rules, TestKit: folder + "/" + pkg + "test",
		Fake: Fake{Package: "flags/flagstandin", Func: "StandIn", ReplacesDriver: true},
	}
}

// Flags are feature flags. A flag's kind is the type of its value.
var Flags = &Section{
	Key: "flags", Noun: "flag", Summary: "a feature flag, whose value changes without a restart",
	KindKey: setting.KeyType, KindHelp: "what the flag holds",
	// The first kind decides how the command line parses --default. It isn't bool, because a bool command-line flag takes no argument.
	Kinds: []*Kind{
		flagType("string", "a line of text", flagDefault.with(func(s *Setting) { s.Check = checkPlainText })),
		flagType("bool", "on or off; it can be a client's kill switch", flagDefaultOf(setting.Bool), killSwitchOf),
		flagType("int", "a whole number", flagDefaultOf(setting.Integer)),
		flagType("float", "a number with a fraction", flagDefaultOf(setting.Decimal)),
	},
	Settings: []*Setting{
		linkTo(&Link{Section: flagrules.Section, Noun: "flag source"}, setting.KeySource, "where the flag is read from"),
		{
			Key: setting.KeyKey, Type: setting.Name, Place: Structure, Optional: true,
			Help: "what the source calls the flag, if not by its name here",
		},
	},
}

func flagType(name, summary string, settings ...*Setting) *Kind {
	return &Kind{Name: name, Summary: summary, Settings: settings, Code: Code{Package: "flags"}}
}

var flagDefault = &Setting{
	Key: setting.KeyDefault, Type: setting.Text,
	Help: "the flag's value while its source has given none", Advice: "what is safe for a replica that starts while the source is down",
}

func flagDefaultOf(as setting.Type) *Setting {
	return flagDefault.with(func(s *Setting) {
		if s.Type = as; as.IsNumber() {
			s.Group = Degradation
		}
	})
}

var killSwitchOf = &Setting{
	Key: setting.KeyKillSwitchOf, Type: setting.Text, Place: Structure, Optional: true,
	Link: &Link{Section: budget.Clients, Noun: "switchable client", Accepts: func(kind *Kind) bool { return !kind.Store }},
	Help: "a client that sends nothing while this is true: calls get its fallback, or with none fail at once",
}

// checkPlainText rejects characters that shells, Docker and godotenv would read differently in service.env.
func checkPlainText(text string) error {
	if strings.ContainsAny(text, "#$\"'`\\") {
		return errors.New("has one of # $ \" ' ` \\, which env files treat specially; leave it out, or give \"env\" and set the variable at deploy time")
	}
	return nil
}

func appConfigStore(_, _ []Answers) AzureResource {
	return AzureResource{Module: "appconfiguration", Zone: PrivateZone{"configurationZone", "privatelink.azconfig.io"}}
}
