package project

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/resgen/resgen/generator/openapi"
	"github.com/resgen/resgen/generator/render"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/generator/textfile"
)

// Documents reads the OpenAPI documents that a spec names, once each. It implements spec.Documents.
type Documents struct {
	// Locate returns the path of the file that a setting's value names.
	Locate func(spec.Value) (string, error)

	read map[string]readDocument
}

type readDocument struct {
	document *openapi.Document
	err      error
}

// DocumentsIn returns the documents of the project whose folder is root.
func DocumentsIn(root string) *Documents {
	return &Documents{Locate: func(file spec.Value) (string, error) {
		name := filepath.FromSlash(render.CleanPath(file.Text))
		if !filepath.IsLocal(name) {
			return "", errors.New("is outside the project, where other checkouts won't find it; give it to \"resgen set\", which keeps a copy")
		}
		return filepath.Join(root, name), nil
	}}
}

// Read implements spec.Documents.
func (d *Documents) Read(file spec.Value) (*openapi.Document, error) {
	file.Text = strings.TrimSpace(file.Text)
	name, err := d.Locate(file)
	if err != nil {
		return nil, err
	}
	if known, found := d.read[name]; found {
		return known.document, known.err
	}
	data, err := textfile.ReadAtMost(name, maxDocumentSize+1)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("doesn't exist; give the path of the API's OpenAPI file")
	} else if err != nil {
		return nil, fmt.Errorf("can't be read (%w); give the path of the API's OpenAPI file", underlyingError(err))
	}
	if len(data) > maxDocumentSize {
		return nil, fmt.Errorf("is larger than %d MiB, which is the limit; give a document with only the part of the API that you call", maxDocumentSize>>20)
	}
	if d.read == nil {
		d.read = map[string]readDocument{}
	}
	document, err := openapi.Parse(data)
	d.read[name] = readDocument{document, err}
	return document, err
}

// maxDocumentSize is several times the size of the largest public APIs' OpenAPI documents.
const maxDocumentSize = 32 << 20
