package render

import (
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// apiOf returns the API that a store has besides its own. It is zero for nil and for any other component.
func apiOf(store *spec.Component) catalog.StoreAPI {
	if store == nil || !store.Kind().Store {
		return catalog.StoreAPI{}
	}
	return catalog.APIOf(store)
}

// driverPackage has the function Driver that a store is opened with.
func driverPackage(store *spec.Component) string {
	if api := apiOf(store); api.Pgx {
		return api.Package
	}
	return store.Kind().Code.Driver
}

// usesPgx reports whether the component is a store whose transactions are a pgx.Tx, or keeps its records in one.
func usesPgx(c *spec.Component) bool {
	return apiOf(c).Pgx || slices.ContainsFunc([]string{setting.KeyStore, setting.KeyOutbox}, func(link string) bool {
		return c.Setting(link) != nil && apiOf(c.Linked(link)).Pgx
	})
}

// UsesPgx is usesPgx for templates.
func (p partData) UsesPgx() bool { return usesPgx(p.component) }

// packageForDriver is the runtime package that a component's user sees. On a store with pgx, that is one which wraps it.
func packageForDriver(c *spec.Component, runtime string) string {
	if usesPgx(c) {
		return runtime + "/pgx" + runtime
	}
	return runtime
}

// wrapForDriver passes code to a function of packageForDriver, together with the store, if that package is a wrapper.
func (r *renderer) wrapForDriver(c *spec.Component, runtime, function string, code jen.Code) jen.Code {
	if !usesPgx(c) {
		return code
	}
	return r.platform(packageForDriver(c, runtime), function).Call(fromDeps(field(c.Linked(setting.KeyStore))).Dot("DB"), code)
}

// wrappedFields names what a wrapper for pgx embeds, where Deps holds the wrapper and other generated code needs what is inside.
var wrappedFields = map[*catalog.Section]string{catalog.Publishers: "Outbox", catalog.Sagas: "Saga"}

// unwrapped returns a component from Deps as the rest of the runtime takes it.
func unwrapped(c *spec.Component) *jen.Statement {
	if inner := wrappedFields[c.Section]; inner != "" && usesPgx(c) {
		return fromDeps(field(c)).Dot(inner)
	}
	return fromDeps(field(c))
}
