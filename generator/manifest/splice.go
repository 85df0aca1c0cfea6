package manifest

import (
	"errors"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"go.yaml.in/yaml/v4"
)

// splicer collects one pass of text edits that bring a manifest closer to the wanted items.
type splicer struct {
	*source
	root       *yaml.Node
	indentStep string // one level of the file's own indentation
	edits      []udiff.Edit
	// dropped holds the nodes whose text an edit replaces or removes.
	dropped map[*yaml.Node]bool
}

func newSplicer(text string, root *yaml.Node) *splicer {
	sp := &splicer{source: newSource(text), root: root, indentStep: defaultIndentStep, dropped: map[*yaml.Node]bool{}}
	for _, e := range ownEntries(root, settingKey) {
		if isBlock(e.value, yaml.MappingNode) && e.value.Content[0].Column > e.key.Column {
			sp.indentStep = strings.Repeat(" ", e.value.Content[0].Column-e.key.Column)
			break
		}
	}
	return sp
}

// run returns the edited text, or the original if that already agrees with want.
func (sp *splicer) run(original string, want *item) (string, error) {
	switch {
	case sp.agrees(sp.root, want):
		return original, nil
	case isNull(sp.root):
		sp.editMap(sp.root, want, "", sp.lineCount())
	case isBlock(sp.root, yaml.MappingNode):
		first := sp.root.Content[0].Line
		sp.editMap(sp.root, want, sp.indent(first), first-1)
	default:
		return "", errors.New("it is written between braces")
	}
	sp.removeDanglingAliases(sp.root)
	edited, err := udiff.Apply(sp.text, sp.edits)
	if err == nil && edited == sp.text {
		err = errors.New("its layout is unusual")
	}
	return edited, err
}

// agrees reports whether a node has the same meaning as an item.
func (sp *splicer) agrees(node *yaml.Node, want *item) bool {
	switch node = resolve(node); {
	case want.shape == singleValue:
		node = withCommas(node)
		return isSingleValue(node) && want.hasValue(node.Value)
	case isNull(node):
		return len(want.children) == 0
	case want.shape == listOfValues:
		return slices.EqualFunc(node.Content, want.children, sp.agrees)
	}
	present, unwanted := sp.match(node, want)
	return len(unwanted) == 0 && !slices.ContainsFunc(want.children, func(child *item) bool {
		e, ok := present[child.key]
		return !ok && !child.omitted() || ok && !sp.agrees(e.value, child)
	})
}

// match divides a map's entries into those that want has, by key, and those that it lacks.
func (sp *splicer) match(mapping *yaml.Node, want *item) (present map[string]Entry, unwanted []Entry) {
	wanted := make(map[string]bool, len(want.children))
	for _, child := range want.children {
		wanted[child.key] = true
	}
	present = map[string]Entry{}
	for _, e := range entries(mapping, want.normalize) {
		if wanted[e.Name] {
			present[e.Name] = e
		} else if mapping != sp.root || !e.holdsAnchors() {
			unwanted = append(unwanted, e)
		}
	}
	return present, unwanted
}

// editMap edits a block map, or a null, whose keys have this indent and come after line number top.
func (sp *splicer) editMap(mapping *yaml.Node, want *item, indent string, top int) {
	present, unwanted := sp.match(mapping, want)
	own := ownEntries(mapping, want.normalize)
	spaced := want.named && len(own) > 1 && sp.isBlank(sp.endOf(own[len(own)-2])+1)
	after := top
	for _, e := range own {
		if e.isMerge() {
			after = sp.endOf(e)
			// YAML can't unset an inherited key. The merge key is removed, and the next pass writes out the keys that are still wanted.
			if slices.ContainsFunc(unwanted, func(e Entry) bool { return e.inherited }) {
				sp.remove(e)
			}
		}
	}
	for _, e := range unwanted {
		if !e.inherited {
			sp.remove(e)
		}
	}
	for _, child := range want.children {
		e, ok := present[child.key]
		switch agrees := ok && sp.agrees(e.value, child); {
		case ok && !e.inherited:
			if after = sp.endOf(e); !agrees {
				sp.editEntry(e, child)
			}
		case agrees || !ok && child.omitted():
		default:
			var text strings.Builder
			if want.named && len(own) > 0 {
				after = sp.endOf(own[len(own)-1])
			}
			if spaced {
				text.WriteString("\n")
			}
			child.print(&text, indent, sp.indentStep)
			sp.replaceLines(after+1, after, text.String())
		}
	}
}

func (sp *splicer) editEntry(e Entry, want *item) {
	indent := sp.indent(e.key.Line)
	switch {
	case want.omitted():
		sp.remove(e)
	case want.shape == singleValue:
		if !sp.setValue(e.value, want) {
			sp.rewrite(e, " "+want.literal()+want.annotate(sp.commentOn(e.key.Line)), "")
		}
	case want.shape == listOfValues && isBlock(e.value, yaml.SequenceNode):
		sp.editList(e, want)
	case isBlock(e.value, yaml.MappingNode):
		sp.editMap(e.value, want, sp.indent(e.value.Content[0].Line), e.key.Line)
	case want.shape == mapOfItems && isNull(e.value) && e.value.Value == "":
		sp.editMap(e.value, want, indent+sp.indentStep, e.key.Line)
	case want.shape == mapOfItems && e.value.Kind == yaml.AliasNode && e.value.Alias.Kind == yaml.MappingNode && !sp.dropped[e.value.Alias]:
		// Turn the alias into a merge key, so that the next pass can override single values.
		sp.rewrite(e, sp.commentOn(e.key.Line), indent+sp.indentStep+"<<: *"+e.value.Value+"\n")
	case sp.editFlow(e.value, want):
	default:
		var text strings.Builder
		want.print(&text, indent, sp.indentStep)
		_, below, _ := strings.Cut(strings.TrimPrefix(text.String(), "\n"), "\n")
		sp.rewrite(e, sp.commentsWithin(e), below)
	}
}

// editFlow changes the values of a flow-style map ({a: 1}) in place. If anything else has to change, it does nothing and
// returns false.
func (sp *splicer) editFlow(mapping *yaml.Node, want *item) bool {
	if mapping.Kind != yaml.MappingNode {
		return false
	}
	present, unwanted := sp.match(mapping, want)
	changed := slices.DeleteFunc(slices.Clone(want.children), func(child *item) bool {
		e, ok := present[child.key]
		return ok && sp.agrees(e.value, child)
	})
	if len(unwanted) > 0 || slices.ContainsFunc(changed, func(child *item) bool {
		e, ok := present[child.key]
		if !ok || e.inherited || child.shape != singleValue || child.given.Note != "" {
			return true
		}
		_, _, _, oneLine := sp.span(e.value)
		return !oneLine
	}) {
		return false
	}
	for _, child := range changed {
		sp.setValue(present[child.key].value, child)
	}
	return true
}

// editList keeps the lines that match the wanted values in order, deletes the others, and appends the remaining values.
func (sp *splicer) editList(e Entry, want *item) {
	rest := want.children
	for _, node := range e.value.Content {
		if len(rest) > 0 && sp.agrees(node, rest[0]) {
			rest = rest[1:]
			continue
		}
		sp.drop(node)
		sp.replaceLines(node.Line, sp.lastLine(node.Line, false), "")
	}
	for _, child := range rest {
		sp.replaceLines(sp.endOf(e)+1, sp.endOf(e), child.listLine(sp.indent(e.value.Content[0].Line)))
	}
}

// setValue replaces a one-line value and its trailing source comment. It returns false if the value covers several lines.
func (sp *splicer) setValue(node *yaml.Node, want *item) bool {
	start, end, after, ok := sp.span(node)
	if !ok {
		return false
	}
	text := want.literal()
	if node.Anchor != "" {
		text = "&" + node.Anchor + " " + text
	}
	if onlyComment.MatchString(after) || strings.TrimSpace(after) == "" {
		text, end = text+want.annotate(after), end+len(after)
	}
	if node.Kind == yaml.AliasNode {
		sp.drop(node)
	}
	sp.edits = append(sp.edits, udiff.Edit{Start: start, End: end, New: text})
	return true
}

// rewrite replaces all of an entry but its key: the rest of that line, and the lines below.
func (sp *splicer) rewrite(e Entry, restOfLine, below string) {
	sp.drop(e.value)
	sp.replaceLines(e.key.Line, sp.endOf(e), sp.indent(e.key.Line)+quote(resolve(e.key).Value)+":"+restOfLine+"\n"+below)
}

// commentsWithin gathers an entry's comments, so that they survive when it is rewritten.
func (sp *splicer) commentsWithin(e Entry) string {
	var comments strings.Builder
	for line, last := e.key.Line, sp.endOf(e); line <= last; line++ {
		if text := strings.TrimSpace(sp.commentOn(line)); text != "" {
			comments.WriteString(" " + text)
		}
	}
	return comments.String()
}

// remove deletes an entry, and the blank line above it if that only separated it from the previous entry.
func (sp *splicer) remove(e Entry) {
	sp.drop(e.key)
	sp.drop(e.value)
	first, last := e.key.Line, sp.endOf(e)
	if sp.isBlank(first-1) && (sp.isBlank(last+1) || last == sp.lineCount()) {
		first--
	}
	sp.replaceLines(first, last, "")
}

// replaceLines replaces the lines first to last with text. If last is first-1, it inserts text before first.
func (sp *splicer) replaceLines(first, last int, text string) {
	sp.edits = append(sp.edits, udiff.Edit{Start: sp.start(first), End: sp.start(last + 1), New: strings.ReplaceAll(text, "\n", sp.newline)})
}

func (sp *splicer) drop(node *yaml.Node) {
	sp.dropped[node] = true
	for _, child := range node.Content {
		sp.drop(child)
	}
}

// removeDanglingAliases takes out the aliases whose anchors this pass drops. The next pass writes out their values.
func (sp *splicer) removeDanglingAliases(mapping *yaml.Node) {
	for _, e := range ownEntries(mapping, strings.TrimSpace) {
		switch {
		case sp.dropped[e.value] || !sp.dangles(e.value):
		case isBlock(e.value, yaml.MappingNode):
			sp.removeDanglingAliases(e.value)
		case e.isMerge():
			sp.remove(e)
		case resolve(e.value).Kind == yaml.ScalarNode:
			start, end, _, _ := sp.span(e.value)
			text := e.value.Alias.Value
			if !plainText.MatchString(text) || e.value.Alias.Style != 0 {
				text = quote(text)
			}
			sp.edits = append(sp.edits, udiff.Edit{Start: start, End: end, New: text})
		default:
			sp.rewrite(e, sp.commentsWithin(e), "")
		}
	}
}

func (sp *splicer) dangles(node *yaml.Node) bool {
	return !sp.dropped[node] && (sp.dropped[node.Alias] || slices.ContainsFunc(node.Content, sp.dangles))
}
