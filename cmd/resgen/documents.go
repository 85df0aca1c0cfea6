package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/openapi"
	"github.com/resgen/resgen/generator/project"
	"github.com/resgen/resgen/generator/render"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// documents finds the OpenAPI documents that a command's settings name, and copies those outside the project into it.
type documents struct {
	*project.Documents
	// sources holds the file that each document was read from, by the path at which the project is to keep it.
	sources map[string]string
	copies  []render.File
	notes   []string
}

// useDocuments lets s read documents. A path is relative to where it was given: the project's folder for its manifest,
// the folder of a --spec file, or the working directory. root is empty for a project that doesn't exist yet.
func (c *cli) useDocuments(s *spec.Spec, root string) *documents {
	d := &documents{sources: map[string]string{}}
	d.Documents = &project.Documents{Locate: func(file spec.Value) (string, error) {
		switch source, isKept := d.sources[file.Text]; {
		case isKept:
			return source, nil
		case root != "" && file.At.File == project.ManifestFile:
			return project.DocumentsIn(root).Locate(file)
		case file.At.File != "" && !filepath.IsAbs(file.Text):
			return realPath(filepath.Join(filepath.Dir(c.path(file.At.File)), filepath.FromSlash(render.CleanPath(file.Text)))), nil
		}
		return realPath(c.path(file.Text)), nil
	}}
	s.Documents = d
	return d
}

// planCopies makes each document's path in s relative to the project, and plans a copy of one that is outside it.
// A copy replaces another file only if mayReplace is set.
func (d *documents) planCopies(s *spec.Spec, root string, mayReplace bool) error {
	sources := map[string]string{}
	for _, client := range s.In(catalog.Clients) {
		if !catalog.UsesOpenAPI(client) {
			continue
		}
		given, _ := client.Given(setting.KeyOpenAPI)
		given.Text = strings.TrimSpace(given.Text)
		document, err := client.Document()
		if err != nil {
			return err
		}
		source, _ := d.Locate(given) // it has just been read
		kept, err := filepath.Rel(root, source)
		if kept = filepath.ToSlash(kept); err != nil || !filepath.IsLocal(kept) {
			if kept = render.ClientFolder(s, client) + "/openapi.yaml"; document.IsJSON() {
				kept = strings.TrimSuffix(kept, "yaml") + "json"
			}
			existing, err := os.ReadFile(filepath.Join(root, kept))
			if err == nil && !mayReplace && !bytes.Equal(withLF(existing), withLF(document.Data)) {
				return problemf(given.At, "the project has another document at %s; to replace it, run \"resgen set %s=FILE\"", kept, client.Path(setting.KeyOpenAPI))
			}
			d.copies = append(d.copies, render.File{Path: kept, Data: document.Data, Owner: render.Imported})
			if err != nil {
				d.notes = append(d.notes, fmt.Sprintf("the document is kept as %s; after you change or replace that file, run \"resgen sync\"", kept))
			}
		}
		if sources[kept] = source; kept != render.CleanPath(given.Text) || given.At.File == "" {
			given.Text = kept
			client.Set(setting.KeyOpenAPI, given)
		}
	}
	d.sources = sources
	return nil
}

// isSameDocument reports whether two clients' OpenAPI documents have the same content. It lets `add` be run twice with a
// file that the first run copied.
func isSameDocument(before, after *spec.Component) bool {
	first, errBefore := before.Document()
	second, errAfter := after.Document()
	return errBefore == nil && errAfter == nil && bytes.Equal(withLF(first.Data), withLF(second.Data))
}

func withLF(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) }

// addTo adds the copied documents to the files to write, and each client's safetyTable to what the command prints.
func (d *documents) addTo(want *project.Want, o *outcome, s *spec.Spec) {
	want.Output.Files = append(want.Output.Files, d.copies...)
	o.notes = append(o.notes, d.notes...)
	for _, client := range s.Sorted(catalog.Clients) {
		if catalog.UsesOpenAPI(client) {
			o.tables = append(o.tables, newSafetyTable(s, client))
		}
	}
}

// safetyTable says which of a client's OpenAPI operations are safe to retry.
type safetyTable struct {
	Client     string              `json:"client"`
	Operations []openapi.Operation `json:"operations"`
	// file is the generated Go file that holds the table. remarks are printed below the table.
	file    string
	remarks []string
}

func newSafetyTable(s *spec.Spec, client *spec.Component) safetyTable {
	document, _ := client.Document() // the project was rendered from it
	choices := client.OpenAPIChoices()
	table := safetyTable{Client: client.Name, Operations: document.Table(choices), file: render.OperationsFile(s, client)}
	for _, header := range document.LikelyKeyHeaders(choices) {
		table.remarks = append(table.remarks, fmt.Sprintf("If the API deduplicates on its header %s: resgen set %s=%[1]s", header, client.Path(setting.KeyIdempotencyHeader)))
	}
	if !catalog.RetriesInProcess(client) {
		table.remarks = append(table.remarks, fmt.Sprintf(
			"With retried-by: %s, that layer retries by its own policy and doesn't know this table, which only decides who gets a key.", client.Text(setting.KeyRetriedBy)))
	}
	table.remarks = append(table.remarks, fmt.Sprintf("To override a row: resgen set %s=OPERATION=key (or idempotent, or never)", client.Path(setting.KeyRetrySafety)))
	return table
}

// changedTables leaves out the tables that the command didn't change.
func changedTables(tables []safetyTable, changes []changeEntry) []safetyTable {
	return slices.DeleteFunc(tables, func(table safetyTable) bool {
		return !slices.ContainsFunc(changes, func(change changeEntry) bool { return change.Path == table.file })
	})
}

func (t safetyTable) String() string {
	rows := []string{"  OPERATION\tREQUEST\tSAFETY\tBECAUSE"}
	for _, o := range t.Operations {
		rows = append(rows, fmt.Sprintf("  %s\t%s %s\t%s\t%s", o.Name, o.Method, openapi.Printable(o.Path), o.Safety, openapi.Printable(o.Reason)))
	}
	return fmt.Sprintf("\nRetry safety of %s:\n%s%s\n", t.Client, alignColumns(rows), strings.Join(t.remarks, "\n"))
}
