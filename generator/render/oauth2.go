package render

import (
	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

const oauth2Package = "oauth2client"

// clientSettings is the type of a client's settings.
func (r *renderer) clientSettings(c *spec.Component) *jen.Statement {
	if catalog.UsesOAuth2(c) {
		return r.runtimeSymbol(c.Kind().Code.Package, "OAuth2Settings")
	}
	return r.runtimeSymbol(c.Kind().Code.Package, "Settings")
}

func tokensOf(c *spec.Component) *jen.Statement {
	return fromDeps(fieldName(c)).Dot("OAuth2Tokens").Call()
}

// connectTokens registers a client's OAuth2 token source as a separate check in /readyz, so that wrong credentials are
// reported before the first call.
func (r *renderer) connectTokens(c *spec.Component) []jen.Code {
	if !catalog.UsesOAuth2(c) {
		return nil
	}
	readiness := r.runtimeSymbol(servicePackage, names.Field(c.Text(setting.KeyReadiness)))
	return []jen.Code{onService("AddDependency", jen.Lit(c.Name+" token"), readiness, tokensOf(c))}
}

// tokenFakes lists the fakes of a client's token endpoints.
func (r *renderer) tokenFakes(c *spec.Component) (fakes []jen.Code) {
	if !catalog.UsesOAuth2(c) {
		return nil
	}
	add := func(name, prefix string) {
		fakes = append(fakes, r.runtimeSymbol(oauth2Package+"/oauth2standin", "New").Call(jen.Lit(name), jen.Lit(prefix)))
	}
	if add(c.Name, c.Prefix()); c.Setting(setting.KeyFallbackURL) != nil {
		add(c.Name+" fallback", c.Prefix()+"FALLBACK_")
	}
	return fakes
}
