package render

import (
	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

const orderingPackage = "ordering"

// brokerOf returns the expression for a consumer's or publisher's broker, wrapped in ordering.Keep if its messages are ordered.
func (r *renderer) brokerOf(c *spec.Component) jen.Code {
	b := fromDeps(fieldName(c.Linked(setting.KeyBroker)))
	if !catalog.IsOrdered(c) {
		return b
	}
	return r.runtimeSymbol(orderingPackage, "Keep").Call(b)
}

// serialPerOrderingKey wraps the expression that builds an ordered consumer's idempotency mode, so that two handlers never run
// at once for the same ordering key.
func (r *renderer) serialPerOrderingKey(c *spec.Component, mode jen.Code) jen.Code {
	if !catalog.IsOrdered(c) {
		return mode
	}
	return r.runtimeSymbol(consumerPackage, "OneAtATime").Call(mode)
}

// withOrderingKey wraps an ordered consumer's dev.Input, so that the sample command which `make run` prints includes an ordering key.
func (r *renderer) withOrderingKey(c *spec.Component, input jen.Code) jen.Code {
	if !catalog.IsOrdered(c) {
		return input
	}
	return r.runtimeSymbol("consumer/consumerdev", "WithOrderingKey").Call(input)
}
