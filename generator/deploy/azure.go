package deploy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/catalog/deployrules"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

const maxAppNameLength = 32

// azure is the template data that the Azure platforms share. Bicep and Terraform are both rendered from it.
type azure struct {
	deployment
	extraEnv
	Title     string
	Terraform bool
	// Parameters are the inputs that the user supplies, besides the environment variables in Settings.
	Parameters []parameter
	Modules    []azureModule
	Zones      []catalog.PrivateZone
	// RequiredSettings are the Settings that no environment supplies either, so the user must always give them.
	RequiredSettings []variable
	// HasScalerIdentity is set if a scale rule signs in with a managed identity. The rule gets an identity
	// separate from the service's.
	HasScalerIdentity bool

	moduleFiles []string
	// values holds everything in the files that can differ by environment, under its key in the parameter "overrides". varying marks
	// the keys that some environment does override.
	values  map[string]any
	varying map[string]bool
}

// azurePlatform is the data of one platform's main.bicep or main.tf.
type azurePlatform interface{ shared() *azure }

func (a *azure) shared() *azure { return a }

// parameter is an input of main.bicep, or of the Terraform module. Name is in Bicep's camel case.
type parameter struct {
	Name, Help string
	// Variable is the environment variable that main.bicepparam reads it from.
	Variable string
	IsCount  bool
	Optional bool
}

// azureModule is the call of a module that creates one dependency.
type azureModule struct {
	catalog.AzureResource
	Symbol, Label string // the component's name in the code, and in Azure
	// Arguments maps the key of each of the module's Sizes to the deployment parameter that supplies it.
	Arguments map[string]string
	// ScalerPrincipal is the parameter with the principal that reads the backlog, if that isn't a managed identity.
	ScalerPrincipal string
}

func isTerraform(c *spec.Component) bool { return c.Text(setting.KeyFormat) == deployrules.Terraform }

func newAzure(d deployment, title string) *azure {
	a := &azure{
		deployment: d, Title: title, Terraform: isTerraform(d.config), varying: map[string]bool{},
		values: map[string]any{"image": d.Setting(setting.KeyImage), "external": d.Setting(setting.KeyIngress) == "external"},
	}
	a.addParameter(parameter{Name: "registryId", Optional: true, Help: "The resource id of an Azure container registry to pull from. Leave it empty for a public image."})
	if !a.Terraform { // Bicep needs a module for each resource group that it changes
		a.moduleFiles = []string{"registry", "secrets"}
	}
	return a
}

// addResources adds the dependencies, the gateway and the alerts. The two maps hold the environment variables that the platform sets:
// texts as plain text, and expressions in Bicep's or Terraform's syntax.
func (a *azure) addResources(texts, expressions map[string]string) {
	for name, text := range texts {
		if _, computed := expressions[name]; !computed {
			expressions[name] = a.Literal(text)
		}
	}
	for _, c := range a.components {
		if deployInfo(c).Azure != nil {
			m := a.addModule(c)
			expressions[c.Variable(setting.KeyURL)] = a.Output(m.Symbol, "address")
			expressions["AZURE_CLIENT_ID"] = a.byFormat("identity.properties.clientId", "azurerm_user_assigned_identity.service.client_id")
		}
	}
	a.extraEnv = a.listExtraEnv(expressions)
	a.RequiredSettings = slices.Clone(a.Settings)
	a.addGateway()
	a.addQueueAlerts()
}

// addVault must be called last, since any secret makes the vault required.
func (a *azure) addVault() {
	a.addParameter(parameter{Name: "keyVaultId", Optional: len(a.Secrets) == 0, Help: "The resource id of the Key Vault that holds the secrets. It must use Azure RBAC."})
}

func (a *azure) addParameter(p parameter) {
	if p.Variable == "" {
		p.Variable = names.Variable(p.Name)
	}
	if !slices.ContainsFunc(a.Parameters, func(other parameter) bool { return other.Name == p.Name }) {
		a.Parameters = append(a.Parameters, p)
	}
}

// addZone adds a private DNS zone, and the modules and parameter that its private endpoints need.
func (a *azure) addZone(zone catalog.PrivateZone) {
	if !slices.Contains(a.Zones, zone) {
		a.Zones = append(a.Zones, zone)
	}
	a.moduleFiles = append(a.moduleFiles, "private-endpoint", "private-zone")
	a.addParameter(parameter{Name: "endpointSubnetId", Help: "The resource id of a subnet for private endpoints, in a network that the service can reach."})
}

func (a *azure) addWorkspace() {
	a.addParameter(parameter{Name: "workspaceId", Help: "The resource id of the Log Analytics workspace that takes logs and metrics."})
}

func (a *azure) addModule(c *spec.Component) azureModule {
	users := func(section *catalog.Section) (all []catalog.Answers) {
		for _, user := range a.usersOf(c, section) {
			all = append(all, user)
		}
		return all
	}
	m := azureModule{
		AzureResource: deployInfo(c).Azure(users(catalog.Consumers), users(catalog.Publishers)),
		Symbol:        moduleSymbol(c), Label: dnsLabel(c.Name, maxAppNameLength/2), Arguments: map[string]string{},
	}
	a.addZone(m.Zone)
	a.addWorkspace()
	for _, size := range m.Sizes {
		m.Arguments[size.Key] = size.Key + "Of" + names.Field(c.Name)
		a.addParameter(parameter{Name: m.Arguments[size.Key], Variable: c.Variable(names.Kebab(size.Key)), Help: fmt.Sprintf(size.Help, c.Name), IsCount: true})
	}
	for list, entities := range m.Lists {
		a.values[m.ListKey(list)] = entities.Sorted()
	}
	a.Modules, a.moduleFiles = append(a.Modules, m), append(a.moduleFiles, m.Module)
	return m
}

func moduleSymbol(c *spec.Component) string { return "hosted" + names.Field(c.Name) }

// ShortName is the prefix of Azure resource names. With the component's label and a hash added, they stay under 50 characters.
func (a *azure) ShortName() string { return dnsLabel(a.Name, maxAppNameLength/2) }

// azure writes a platform's files with the manifest's base values, and each environment's overrides for them.
func (w *writer) azure(d deployment, build func(deployment) azurePlatform) {
	data := build(d)
	a := data.shared()
	for _, each := range d.inEnvironments() {
		environment := build(each).shared()
		w.azureOverrides(a, environment)
		w.azureUserFiles(environment)
	}
	slices.Sort(a.moduleFiles)
	modules := slices.Compact(a.moduleFiles)
	if a.Terraform {
		for _, module := range modules {
			w.add(a.Folder()+"/service/modules/"+module+"/main.tf", Resgen, "azure/terraform/"+module+".tf", a)
		}
		w.add(a.Folder()+"/service/main.tf", Resgen, d.config.Name+"/main.tf", data)
		w.add(a.Folder()+"/service/variables.tf", Resgen, "azure/variables.tf", a)
	} else {
		for _, module := range modules {
			w.add(a.Folder()+"/modules/"+module+".bicep", Resgen, "azure/bicep/"+module+".bicep", a)
		}
		w.add(a.Folder()+"/main.bicep", Resgen, d.config.Name+"/main.bicep", data)
	}
	w.azureUserFiles(a)
}

// azureUserFiles writes the files that the user may edit, and the README that explains them.
func (w *writer) azureUserFiles(a *azure) {
	w.add(a.Folder()+"/README.md", Resgen, "azure/README.md", a)
	if a.Terraform {
		w.add(a.Folder()+"/main.tf", User, "azure/root.tf", a)
		w.add(a.Folder()+"/.gitignore", Shared, "azure/gitignore", a)
	} else {
		w.add(a.Folder()+"/main.bicepparam", User, "azure/main.bicepparam", a)
	}
}

// PlatformName is the platform's name, which is also the folder under deploy that holds the files all environments share.
func (a *azure) PlatformName() string { return a.config.Name }

func (a *azure) byFormat(bicep, terraform string) string {
	if a.Terraform {
		return terraform
	}
	return bicep
}

// Identifier returns a camel-case name unchanged for Bicep, and in snake case for Terraform.
func (a *azure) Identifier(name string) string { return a.byFormat(name, snakeCase(name)) }

// Literal formats a value in Bicep's or Terraform's syntax.
func (a *azure) Literal(value any) string { return a.byFormat(bicepLiteral(value), hclLiteral(value)) }

// Output refers to an output of a module.
func (a *azure) Output(module, output string) string {
	return a.byFormat(module+".outputs."+output, "module."+snakeCase(module)+"."+output)
}

func snakeCase(name string) string { return strings.ReplaceAll(names.Kebab(name), "-", "_") }
