package spec

import (
	"fmt"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/openapi"
	"github.com/resgen/resgen/templates/base/setting"
)

// Documents finds the OpenAPI document that a value names. Its errors complete a sentence that starts with the file's name.
type Documents interface {
	Read(Value) (*openapi.Document, error)
}

// Document returns the OpenAPI document of a client that has one.
func (c *Component) Document() (*openapi.Document, error) {
	return c.readDocument(c.values[setting.KeyOpenAPI])
}

func (c *Component) readDocument(file Value) (*openapi.Document, error) {
	if c.spec.Documents == nil {
		return nil, fmt.Errorf("%s wasn't read, which is a bug in resgen", file.Text)
	}
	document, err := c.spec.Documents.Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s %w", file.Text, err)
	}
	return document, nil
}

// OpenAPIChoices returns the settings that decide how the client is generated from its OpenAPI document.
func (c *Component) OpenAPIChoices() openapi.Choices {
	return openapi.Choices{
		KeyHeader: c.Text(setting.KeyIdempotencyHeader), Operations: c.Text(setting.KeyOperations), Overrides: c.Text(setting.KeyRetrySafety),
	}
}

// checkWithDocument reports an OpenAPI document that can't be used, or a setting that doesn't match the document.
func (c *Component) checkWithDocument(key, text string) error {
	if c.spec.Documents == nil {
		return nil
	}
	if key == setting.KeyOpenAPI {
		file := c.values[key]
		if file.Text != text {
			file = Value{Text: text}
		}
		_, err := c.readDocument(file)
		return err
	}
	if !c.Named(setting.KeyOpenAPI) {
		return nil
	}
	document, err := c.Document()
	if err != nil {
		return nil // checking the setting openapi reports this error
	}
	switch choices := c.OpenAPIChoices(); key {
	case setting.KeyOperations:
		choices.Operations = text
		return document.CheckOperations(choices)
	case setting.KeyRetrySafety:
		choices.Overrides = text
		return document.CheckOverrides(choices)
	case setting.KeyIdempotencyHeader:
		choices.KeyHeader = text
		return document.CheckKeyHeader(choices)
	}
	return nil
}

func (c *Component) isAboutDocument(key string) bool {
	return key == setting.KeyOpenAPI || key == setting.KeyOperations || key == setting.KeyRetrySafety ||
		key == setting.KeyIdempotencyHeader && catalog.UsesOpenAPI(c)
}
