package deploy

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/resgen/resgen/generator/catalog/deployrules"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// containerApps is the data for the Azure Container Apps templates.
type containerApps struct {
	*azure
	Apps     []workload
	Probes   []probe
	Rules    []appRule
	Policies []resiliencyPolicy
	// ScalerValues holds, by secret name, the expressions that aren't confidential but that KEDA accepts only as secrets.
	ScalerValues map[string]string
}

// appRule is a scale rule.
type appRule struct {
	scaleRule
	// Computed holds the metadata values that are Bicep or Terraform expressions. Auth maps each KEDA parameter
	// to the app's secret for it.
	Computed, Auth map[string]string
	// UsesIdentity marks a rule that signs in with the scaler's managed identity.
	UsesIdentity bool
}

// resiliencyPolicy is the Container Apps retry and breaker policy on the app that a client calls. Symbol is
// also its key in azure.values.
type resiliencyPolicy struct{ Symbol, Label, Parameter string }

func (w *writer) containerApps(d deployment) {
	w.azure(d, newContainerApps)
	if d.Setting(setting.KeyScrapeMetrics) == "true" {
		folder := d.Folder()
		if isTerraform(d.config) {
			folder += "/service"
		}
		w.add(folder+"/scraper.sh", Resgen, "containerapps/scraper.sh", d)
	}
}

func newContainerApps(d deployment) azurePlatform {
	startup, liveness, readiness := d.probes(deployrules.MaxProbeFailures)
	// Container Apps restarts a replica that fails its readiness probe. That probe begins once the startup probe has
	// passed, so the startup probe waits for readiness, and migrations get all of startup-timeout.
	startup.Path = readiness.Path
	a := &containerApps{azure: newAzure(d, "Azure Container Apps"), Probes: []probe{startup, liveness, readiness}, ScalerValues: map[string]string{}}
	a.Parameters = slices.Insert(a.Parameters, 0, parameter{Name: "environmentId", Variable: "ENVIRONMENT_ID", Help: "The resource id of the Container Apps environment."})
	for _, app := range d.workloads() {
		app.Name = dnsLabel(app.Name, maxAppNameLength)
		a.Apps = append(a.Apps, app)
	}

	texts := d.platformEnv("localhost")
	a.values["GOMEMLIMIT"] = texts["GOMEMLIMIT"]
	for _, file := range d.MountedFiles() {
		delete(texts, file.Name) // it is set together with its secret
	}
	a.addResources(texts, a.addPolicies())
	a.Secrets = append(a.Secrets, d.MountedFiles()...)
	a.addRules()
	a.addScraper()
	a.addVault()
	a.addValues()
	return a
}

func (a *containerApps) addValues() {
	maps.Copy(a.values, map[string]any{
		"port": int(cmp.Or(number(a.Spec.Process, setting.KeyPort), number(a.Spec.Process, setting.KeyGRPCPort))), "adminPort": int(number(a.Spec.Process, setting.KeyAdminPort)),
		"graceSeconds": a.GraceSeconds(), "probeTimeoutSeconds": a.ProbeTimeout(), "targetCPU": decimal(float64(a.TargetPercent())),
		"cpu": decimal(a.number(setting.KeyCPULimit)), "memory": gibibytes(a.number(setting.KeyMemoryLimit)),
	})
	for _, p := range a.Probes {
		a.values[p.Key("PeriodSeconds")], a.values[p.Key("FailureThreshold")] = p.Period, p.Failures
	}
	for _, app := range a.Apps {
		a.values[app.Component+"MinReplicas"], a.values[app.Component+"MaxReplicas"] = app.Min, app.Max
	}
}

func gibibytes(bytes float64) string { return decimal(bytes/(1<<30)) + "Gi" }

func (a *containerApps) addRules() {
	for _, each := range a.scaleRules() {
		rule := appRule{scaleRule: each, Computed: map[string]string{}, Auth: map[string]string{}}
		if rule.ByClientSecret {
			a.signInByClientSecret(&rule)
		} else if deployInfo(rule.broker).Azure != nil {
			rule.Computed["namespace"], rule.UsesIdentity, a.HasScalerIdentity = a.Output(moduleSymbol(rule.broker), "name"), true, true
		}
		maps.Copy(rule.Secrets, rule.AccessKeys)
		for parameter, secret := range rule.Secrets {
			rule.Auth[parameter] = secretName(secret.Name)
		}
		a.values[rule.MetadataKey()] = rule.Metadata
		a.Rules, a.Secrets = append(a.Rules, rule), rule.appendSecrets(a.Secrets)
	}
}

// signInByClientSecret fills in the rule's values that depend on the broker's namespace, whose name isn't known until it is deployed.
func (a *containerApps) signInByClientSecret(rule *appRule) {
	symbol := moduleSymbol(rule.broker)
	address, quote := "${"+a.Output(symbol, "address")+"}", a.byFormat("'", `"`)
	tenant := a.byFormat("${environment().authentication.loginEndpoint}${tenant().tenantId}",
		"https://login.microsoftonline.com/${azurerm_user_assigned_identity.service.tenant_id}")
	for parameter, value := range map[string]string{"scopes": "https://" + address + "/.default", "oauthTokenEndpointUri": tenant + "/oauth2/v2.0/token"} {
		rule.Auth[parameter] = secretName(rule.Secrets[parameter].Name)
		a.ScalerValues[rule.Auth[parameter]] = quote + value + quote
		delete(rule.Secrets, parameter)
	}
	rule.Computed["bootstrapServers"], rule.FromEnv = quote+address+":9093"+quote, nil
	delete(rule.Metadata, "bootstrapServersFromEnv")

	principal := parameter{
		Name: "scalerPrincipalIdOf" + names.Field(rule.broker.Name), Variable: rule.broker.Prefix() + "SCALER_PRINCIPAL_ID",
		Help: "The object id of the service principal that reads the backlog of " + rule.broker.Name + ".",
	}
	a.addParameter(principal)
	a.Modules[slices.IndexFunc(a.Modules, func(m azureModule) bool { return m.Symbol == symbol })].ScalerPrincipal = principal.Name
}

// addPolicies adds a resiliency policy for each client that Container Apps retries, and returns those clients' URLs by variable. The
// URLs use the app's name, since a policy applies only to calls made by that name.
func (a *containerApps) addPolicies() map[string]string {
	addresses := map[string]string{}
	for _, c := range a.components {
		if c.Text(setting.KeyRetriedBy) != deployrules.ContainerApps {
			continue
		}
		p := resiliencyPolicy{Symbol: "policyFor" + names.Field(c.Name), Label: dnsLabel(c.Name, maxAppNameLength/2), Parameter: "appIdOf" + names.Field(c.Name)}
		a.addParameter(parameter{
			Name: p.Parameter, Variable: c.Prefix() + "APP_ID",
			Help: "The resource id of the container app that " + c.Name + " calls, in the same environment. Its policy applies to all its callers.",
		})
		addresses[c.Variable(setting.KeyURL)] = a.byFormat("'http://${last(split("+p.Parameter+", '/'))}'", `"http://${basename(var.`+snakeCase(p.Parameter)+`)}"`)
		a.values[p.Symbol] = policyNumbers(c)
		a.Policies, a.moduleFiles = append(a.Policies, p), append(a.moduleFiles, "resiliency")
	}
	return addresses
}

// policyNumbers returns the values of a client's resiliency policy. The response timeout has room for all attempts, since Microsoft
// doesn't document whether it covers one attempt or all.
func policyNumbers(c *spec.Component) map[string]any {
	retries, attempt := number(c, setting.KeyMaxRetries), number(c, setting.KeyAttemptTimeout)
	milliseconds := func(key string) int { return int(number(c, key) / float64(time.Millisecond)) }
	return map[string]any{
		"connectSeconds": roundUp(seconds(attempt)), "responseSeconds": roundUp(seconds((retries+1)*attempt + retries*number(c, setting.KeyBackoffMax))),
		"retries": int(retries), "firstDelayMs": milliseconds(setting.KeyBackoffBase), "maxDelayMs": milliseconds(setting.KeyBackoffMax),
		"errors": int(number(c, setting.KeyBreakerFailures)), "ejectSeconds": roundUp(seconds(number(c, setting.KeyBreakerOpen))),
	}
}

// HasScraper reports whether each replica has a Prometheus sidecar.
func (a *containerApps) HasScraper() bool { return a.Setting(setting.KeyScrapeMetrics) == "true" }

func (a *containerApps) addScraper() {
	if !a.HasScraper() {
		return
	}
	if !a.Terraform {
		a.moduleFiles = append(a.moduleFiles, "metrics")
	}
	a.addParameter(parameter{Name: "metricsUrl", Help: "The remote-write URL that the Prometheus sidecar sends its samples to."})
	a.addParameter(parameter{
		Name: "metricsRuleId", Optional: true,
		Help: "The resource id of the data collection rule, if that URL is an Azure Monitor workspace's. The sidecar then signs in as the service.",
	})
	a.values["scrapeInterval"] = decimal(seconds(a.number(setting.KeyScrapeInterval))) + "s"
	a.values["scraperCPU"], a.values["scraperMemory"] = decimal(deployrules.ScraperCores), gibibytes(deployrules.ScraperCores*deployrules.BytesPerCore)
}
