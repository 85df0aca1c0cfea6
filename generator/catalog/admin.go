package catalog

import "github.com/resgen/resgen/templates/base/setting"

// The process's settings for the admin port's optional routes.
const (
	AdminAPIKey       = "admin-api"
	AdminTokenKey     = "admin-token"
	AdminTokenFileKey = "admin-token-file"
	PprofKey          = "pprof"
)

// HasAdminAPI reports whether the admin port serves /status and the pause, resume and reset actions. The generated runbook
// uses them, so they are on when alerts are on, unless the manifest sets admin-api to false.
func HasAdminAPI(process Answers) bool {
	chosen := process.Text(AdminAPIKey)
	return hasGeneratedMain(process) && (chosen == "true" || chosen == "" && HasAlerts(process))
}

// HasPprof reports whether the admin port has /debug/pprof.
func HasPprof(process Answers) bool {
	return hasGeneratedMain(process) && process.Text(PprofKey) == "true"
}

var adminSettings = []*Setting{
	{
		Key: AdminAPIKey, Type: setting.Bool, Place: Structure, Optional: true, Applies: hasGeneratedMain,
		Help: "serve /status on the admin port, and let an operator pause a consumer or reset a breaker",
	},
	{
		Key: PprofKey, Type: setting.Bool, Place: Structure, Optional: true, Applies: hasGeneratedMain,
		Help: "serve Go's profiles at /debug/pprof/ on the admin port",
	},
	optionalEnvVar(AdminTokenKey, setting.Secret, "the token that turns on the admin port's actions: pause, resume and reset").when(HasAdminAPI),
	optionalEnvVar(AdminTokenFileKey, setting.Text, "a file that holds the admin port's token, in place of ADMIN_TOKEN").when(HasAdminAPI),
}
