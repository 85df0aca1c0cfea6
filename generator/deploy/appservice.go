package deploy

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/templates/base/setting"
)

var sitesZone = catalog.PrivateZone{Symbol: "sitesZone", Name: "privatelink.azurewebsites.net"}

// appService is the data for the Azure App Service templates.
type appService struct {
	*azure
	// MayBePrivate is set if the API has a private endpoint, with the manifest's base values or in any environment.
	MayBePrivate bool
}

func (w *writer) appService(d deployment) {
	// All environments share one set of files, so the files need every parameter that any environment needs.
	mayBePrivate := d.HasAPI && slices.ContainsFunc(append(d.inEnvironments(), d), func(each deployment) bool { return each.Setting(setting.KeyIngress) != "external" })
	w.azure(d, func(each deployment) azurePlatform { return newAppService(each, mayBePrivate) })
}

func newAppService(d deployment, mayBePrivate bool) *appService {
	a := &appService{azure: newAzure(d, "Azure App Service"), MayBePrivate: mayBePrivate}
	texts := d.platformEnv("")
	appSettings := map[string]string{
		"WEBSITES_PORT":                       cmp.Or(d.Port, d.AdminPort), // a worker serves only its health endpoints
		"WEBSITES_CONTAINER_START_TIME_LIMIT": strconv.Itoa(roundUp(seconds(d.number(setting.KeyStartupTimeout)))),
		"WEBSITES_CONTAINER_STOP_TIME_LIMIT":  strconv.Itoa(d.GraceSeconds()),
		"WEBSITES_ENABLE_APP_SERVICE_STORAGE": "false",
		"WEBSITE_WARMUP_PATH":                 "/readyz",
		"WEBSITE_WARMUP_STATUSES":             "200", // otherwise any response counts as ready
	}
	if d.Setting(setting.KeyGoMemoryLimit) != "" {
		appSettings["GOMEMLIMIT"] = texts["GOMEMLIMIT"]
	}
	delete(texts, "GOMEMLIMIT")
	a.values["appSettings"], a.values["plan"] = appSettings, d.Setting(setting.KeyPlan)
	a.values["instances"], a.values["failedChecks"] = int(d.number(setting.KeyReplicas)), int(d.number(setting.KeyProbeFailures))

	a.addWorkspace()
	a.addResources(texts, map[string]string{})
	a.addParameter(parameter{
		Name: "appSubnetId", Optional: len(a.Modules) == 0,
		Help: "The resource id of a subnet that is delegated to Microsoft.Web/serverFarms, from which the service reaches your network.",
	})
	if mayBePrivate {
		a.addZone(sitesZone)
	}
	a.addVault()
	return a
}
