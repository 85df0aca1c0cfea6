package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// answerFlags are the flags through which a command takes the values of settings.
type answerFlags struct {
	cmd *cobra.Command
	// keysWithFlag lists, for each section, the settings that have their own flag on this command.
	keysWithFlag map[*catalog.Section][]string
	sets         []string
	sources      spec.Sources
	latencies    latencyFlags
	oneByOne     bool
	// renew lists the components whose proposed values `resgen propose` recomputes.
	renew []*spec.Component
}

func newAnswerFlags(cmd *cobra.Command) *answerFlags {
	cmd.Flags().SortFlags = false
	return &answerFlags{cmd: cmd, keysWithFlag: map[*catalog.Section][]string{}}
}

// declareSettings gives each setting of a section its flag.
func (c *cli) declareSettings(a *answerFlags, section *catalog.Section, except ...string) {
	for _, s := range section.AllSettings() {
		if s.Place == catalog.Environment || slices.Contains(except, s.Key) || slices.Contains(a.keysWithFlag[section], s.Key) {
			continue
		}
		a.keysWithFlag[section] = append(a.keysWithFlag[section], s.Key)
		flag := a.cmd.Flags().VarPF(&textFlag{placeholder: s.Placeholder()}, s.Key, "", flagUsage(s))
		if s.Type == setting.Bool {
			flag.Value, flag.NoOptDefVal = &textFlag{placeholder: "bool"}, "true"
		}
		completeFlag(a.cmd, s.Key, completeFrom(func(typed string) []cobra.Completion { return c.listValues(section, s, typed) }))
	}
}

// declareSources adds the flags that can give a value to any setting.
func (c *cli) declareSources(a *answerFlags) {
	flags := a.cmd.Flags()
	flags.StringArrayVar(&a.sets, "set", nil, "give any setting as `PATH=VALUE`, such as clients.payments.max-retries=N")
	flags.StringVar(&a.sources.Like, "like", "", "take missing numbers from the component `NAME`")
	flags.StringVar(&a.sources.ProfileFile, "profile", "", "take missing numbers from the profile in `FILE`")
	flags.BoolVar(&a.sources.AcceptProposal, acceptFlag[2:], false, "accept the numbers that resgen proposes from your facts, such as peak-rate")
	flags.BoolVar(&a.sources.LibraryDefaults, "library-defaults", false, "take missing numbers from the libraries' documented defaults")
	flags.BoolVar(&a.sources.Defer, "defer", false, "leave the numbers still missing to deploy time")
	flags.BoolVar(&a.oneByOne, "one-by-one", false, "at a terminal, ask for each number instead of proposing them")
	cobra.CheckErr(a.cmd.MarkFlagFilename("profile", "yaml", "yml"))
	completeFlag(a.cmd, "set", c.completePaths)
	completeFlag(a.cmd, "like", c.completeNames(catalog.Named()...))
}

func flagUsage(s *catalog.Setting) string {
	switch {
	case s.Default != "":
		return fmt.Sprintf("%s (default %s)", s.Help, s.Default)
	case s.Optional:
		return s.Help + " (optional)"
	}
	return s.Help
}

// textFlag keeps a value as typed, so that all bad values can be reported at once, with the messages of package catalog.
type textFlag struct{ text, placeholder string }

func (f *textFlag) String() string        { return f.text }
func (f *textFlag) Type() string          { return f.placeholder }
func (f *textFlag) Set(text string) error { f.text = text; return nil }

// given calls visit for each setting of a section whose own flag is on the command line.
func (a *answerFlags) given(section *catalog.Section, visit func(key string, value spec.Value)) {
	for _, key := range a.keysWithFlag[section] {
		if flag := a.cmd.Flags().Lookup(key); flag.Changed {
			visit(key, spec.Value{Text: flag.Value.String(), At: spec.Origin{Flag: "--" + key}})
		}
	}
}

// applyFlags records the flags of a component's own settings.
func (a *answerFlags) applyFlags(s *spec.Spec, target *spec.Component) (problems spec.Problems) {
	a.given(target.Section, func(key string, value spec.Value) {
		problems = append(problems, problemAt(value.At, setAnswer(s, target, key, value))...)
	})
	return problems
}

// applySets records the values of --set.
func (a *answerFlags) applySets(s *spec.Spec) spec.Problems {
	return applyAssignments(s, "--set ", a.sets)
}

// applyAssignments records PATH=VALUE pairs. prefix is the flag that came before each pair, if any, for error messages.
func applyAssignments(s *spec.Spec, prefix string, assignments []string) (problems spec.Problems) {
	// A pair such as consumers.x.broker=events:nats creates a component, which an earlier pair may name.
	var waiting []string
	for _, assignment := range assignments {
		path, _, _ := strings.Cut(assignment, "=")
		if _, _, err := s.Locate(path); err != nil {
			waiting = append(waiting, assignment)
			continue
		}
		problems = append(problems, assign(s, prefix, assignment)...)
	}
	for _, assignment := range waiting {
		problems = append(problems, assign(s, prefix, assignment)...)
	}
	return problems
}

func assign(s *spec.Spec, prefix, assignment string) spec.Problems {
	path, text, hasValue := strings.Cut(assignment, "=")
	at := spec.Origin{Flag: prefix + strings.TrimSpace(path)}
	if !hasValue {
		return problemf(at, "has no value; write PATH=VALUE, with no space around the =")
	}
	if first, _, _ := strings.Cut(path, "."); first == "keep" || first == "waive" {
		return problemf(at, "is a list, not a setting; edit it in resgen.yaml, and run \"resgen sync\"")
	}
	if spec.IsEnvironmentPath(path) {
		return problemAt(at, s.Override(path, spec.Value{Text: text, At: at}))
	}
	component, key, err := s.Locate(path)
	if err != nil {
		return problemAt(at, err)
	}
	return problemAt(at, setAnswer(s, component, key, spec.Value{Text: text, At: at}))
}

// setAnswer records a value. If the value refers to a component as NAME:KIND, it also creates that component.
func setAnswer(s *spec.Spec, component *spec.Component, key string, value spec.Value) error {
	all := component.Section.AllSettings()
	i := slices.IndexFunc(all, func(s *catalog.Setting) bool { return s.Key == key && s.Link != nil })
	if i >= 0 && strings.Contains(value.Text, ":") {
		linked, err := ensureComponent(s, catalog.SectionByKey(all[i].Link.Section), value)
		if err != nil {
			return err
		}
		value.Text = linked.Name
	}
	component.Set(key, value)
	return nil
}

// ensureComponent creates the component that NAME or NAME:KIND describes, if it is absent.
func ensureComponent(s *spec.Spec, section *catalog.Section, value spec.Value) (*spec.Component, error) {
	name, kind, hasKind := strings.Cut(value.Text, ":")
	component, err := s.Add(section, strings.TrimSpace(name), value.At)
	if err != nil || !hasKind {
		return component, err
	}
	if section.KindKey == "" {
		return nil, fmt.Errorf("a %s has no kind; give only its name", section.Noun)
	}
	switch known := component.Kind(); {
	case known == nil:
		component.Set(section.KindKey, spec.Value{Text: kind, At: value.At})
	case known != section.Kind(kind):
		return nil, fmt.Errorf("%s is %s already, not %s; leave the %s out, or choose another name", component, known.Name, kind, section.KindKey)
	}
	return component, nil
}
