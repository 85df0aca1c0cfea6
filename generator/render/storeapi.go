package render

import (
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// driverAPIOf returns the extra API, database/sql's or pgx's, that a store's driver setting asks for.
// It is zero if there is none, and for nil or a component that isn't a store.
func driverAPIOf(store *spec.Component) catalog.StoreAPI {
	if store == nil || !store.Kind().Store {
		return catalog.StoreAPI{}
	}
	return catalog.APIOf(store)
}

// driverPackage returns the runtime package whose Driver function is used to open the store.
func driverPackage(store *spec.Component) string {
	if api := driverAPIOf(store); api.Pgx {
		return api.Package
	}
	return store.Kind().Code.Driver
}

// usesPgx reports whether the component is a store whose transactions are a pgx.Tx, or keeps its records in such a store.
func usesPgx(c *spec.Component) bool {
	return driverAPIOf(c).Pgx || slices.ContainsFunc([]string{setting.KeyStore, setting.KeyOutbox}, func(link string) bool {
		return c.Setting(link) != nil && driverAPIOf(c.Linked(link)).Pgx
	})
}

// UsesPgx is usesPgx for templates.
func (p partData) UsesPgx() bool { return usesPgx(p.component) }

// packageForDriver returns the runtime package whose types the user's code sees: pkg itself, or, if c's store uses pgx,
// the package that wraps pkg for pgx, such as saga/pgxsaga.
func packageForDriver(c *spec.Component, pkg string) string {
	if usesPgx(c) {
		return pkg + "/pgx" + pkg
	}
	return pkg
}

// wrapForDriver returns code unchanged unless c's store uses pgx. Then it returns function(db, code), from pkg's pgx wrapper.
func (r *renderer) wrapForDriver(c *spec.Component, pkg, function string, code jen.Code) jen.Code {
	if !usesPgx(c) {
		return code
	}
	return r.runtimeSymbol(packageForDriver(c, pkg), function).Call(fromDeps(fieldName(c.Linked(setting.KeyStore))).Dot("DB"), code)
}

// wrappedFields names, by section, the field in which a pgx wrapper embeds the value that it wraps.
var wrappedFields = map[*catalog.Section]string{catalog.Publishers: "Outbox", catalog.Sagas: "Saga"}

// withoutPgxWrapper returns the expression for a component in Deps, without its pgx wrapper if it has one.
// Other runtime packages accept only the wrapped type.
func withoutPgxWrapper(c *spec.Component) *jen.Statement {
	if inner := wrappedFields[c.Section]; inner != "" && usesPgx(c) {
		return fromDeps(fieldName(c)).Dot(inner)
	}
	return fromDeps(fieldName(c))
}
