package manifest

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// item is what one key of the manifest should hold. Write prints items, and Update edits an existing file to match them.
type item struct {
	key   string
	shape shape

	// A single value.
	given     spec.Value
	canonical string
	component *spec.Component  // nil unless the value is a setting
	setting   *catalog.Setting // nil if the section has no such setting

	// A map or a list.
	children  []*item
	normalize normalizer
	// section marks a top-level map or list, which has a blank line above it and is left out when empty.
	section bool
	// named marks a map whose keys and order the user chose. New keys are added at its end.
	named bool
}

type shape int

const (
	singleValue shape = iota
	mapOfItems
	listOfValues
)

// outline returns the tree of items that a manifest for s should hold.
func outline(s *spec.Spec) *item {
	top := &item{shape: mapOfItems, normalize: settingKey}
	version := textItem(versionKey, spec.Value{Text: strconv.Itoa(Version)})
	version.setting = &catalog.Setting{Type: setting.Count}
	top.children = append([]*item{version}, settingItems(s.Project)...)
	// Package catalog lists the kind first, but a person reading the file looks for the name first.
	rank := func(it *item) int {
		return -slices.Index([]string{setting.KeyModule, setting.KeyName, versionKey}, it.key)
	}
	slices.SortStableFunc(top.children, func(a, b *item) int { return cmp.Compare(rank(a), rank(b)) })

	for _, key := range spec.SectionKeys() {
		top.children = append(top.children, sectionItem(s, catalog.SectionByKey(key)))
	}
	keep := &item{key: keepKey, shape: listOfValues, section: true}
	for _, path := range s.Keep {
		keep.children = append(keep.children, textItem("", path))
	}
	waive := &item{key: waiveKey, shape: mapOfItems, section: true, named: true, normalize: strings.TrimSpace}
	for _, id := range slices.Sorted(maps.Keys(s.Waivers)) {
		waive.children = append(waive.children, textItem(id, s.Waivers[id]))
	}
	top.children = append(top.children, environmentsItem(s), keep, waive)
	return top
}

func sectionItem(s *spec.Spec, section *catalog.Section) *item {
	it := &item{key: section.Key, shape: mapOfItems, section: true, normalize: settingKey}
	if section.Single {
		it.children = settingItems(s.In(section)[0])
		return it
	}
	it.named, it.normalize = true, strings.TrimSpace
	for _, c := range s.In(section) {
		it.children = append(it.children, &item{key: c.Name, shape: mapOfItems, normalize: settingKey, children: settingItems(c)})
	}
	return it
}

func settingItems(c *spec.Component) []*item {
	var items []*item
	for _, key := range c.GivenKeys() {
		given, _ := c.Given(key)
		it := &item{key: key, given: given, canonical: cmp.Or(c.Text(key), given.Text), component: c, setting: c.Setting(key)}
		if it.setting == nil { // it may apply once the kind is known, and until then a number must still be written without quotes
			it.setting = c.Section.Setting(key)
		}
		items = append(items, it)
	}
	return items
}

func textItem(key string, value spec.Value) *item {
	return &item{key: key, given: value, canonical: value.Text}
}

// omitted reports whether a newly written manifest leaves the item out.
func (it *item) omitted() bool { return it.section && len(it.children) == 0 }

// hasValue reports whether text is the item's value, in any accepted spelling.
func (it *item) hasValue(text string) bool {
	if text == it.given.Text || text == it.canonical {
		return true
	}
	if it.setting == nil {
		return false
	}
	parsed, err := it.setting.Parse(text)
	return err == nil && parsed.Text == it.canonical
}
