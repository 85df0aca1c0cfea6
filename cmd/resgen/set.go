package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

func (c *cli) setCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set PATH=VALUE...",
		Short: "Change settings of the project",
		Long: "Change settings in resgen.yaml, and regenerate the files that depend on them.\n\n" +
			"A path is process.SETTING, SECTION.NAME.SETTING, or a top-level key such as policy. The values are checked\n" +
			"together, so numbers that depend on each other can change in one command. If they break a rule, nothing\n" +
			"is written, and resgen prints a command that keeps your values and fits the others to them.\n\n" +
			"With --env, the values are overrides for that environment, which is created if it is new. The path\n" +
			"environments.NAME.PATH means the same, and can be mixed with paths of the base.",
		Example: "  resgen set clients.payments.attempt-timeout=DURATION clients.payments.total-timeout=DURATION\n" +
			"  resgen set process.port=env\n  resgen set --unset clients.payments.rate-limit\n" +
			"  resgen set --env prod deploy.kubernetes.replicas=N\n" +
			"  resgen set runtime=example.com/team/runtime --rewrite-imports\n" +
			"  resgen set --latencies payments=latencies.txt --percentile P",
		ValidArgsFunction: c.completePaths,
	}
	answers := newAnswerFlags(cmd)
	unset := cmd.Flags().StringArray("unset", nil, "take the setting at `PATH` out, to turn it off or restore its default")
	completeFlag(cmd, "unset", completeFrom(c.listOptionalPaths))
	environment := c.declareEnvironment(cmd, "change the overrides of the environment `NAME`, not the base values")
	c.declareSources(answers)
	answers.latencies.declare(cmd)
	answers.latencies.replace = true
	c.rewriteFlag(cmd)
	c.writeFlags(cmd)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args)+len(*unset)+len(answers.sets)+len(answers.latencies.files) == 0 {
			return usageErrorf("PATH=VALUE is missing")
		}
		if environment.name != "" && len(answers.latencies.files) > 0 {
			return usageErrorf("--latencies changes the base values, so it can't go with --env; " +
				"run it with --dry-run to see the value, and give that as PATH=VALUE")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		args, *unset, answers.sets = environment.qualify(args), environment.qualify(*unset), environment.qualify(answers.sets)
		head := []string{"set"}
		for _, path := range *unset {
			head = append(head, "--unset", path)
		}
		return c.revise(cmd.Context(), revision{
			answers: answers, head: head, action: "Change the project", headline: "Changed resgen.yaml.", offerRewrite: true,
			consequences: func(before, after *spec.Spec) []string {
				return append(describeChanges(before, after), c.warningRemedy(before, after)...)
			},
			explainError: func(err error, before, after *spec.Spec) error {
				return withSetRemedy(err, before, after, environment.name)
			},
			change: func(before, s *spec.Spec) spec.Problems {
				problems := slices.Concat(unsetPaths(s, *unset), applyAssignments(s, "", args), answers.applySets(s))
				dropInapplicable(before, s)
				return append(problems, refuseLayoutChange(before, s)...)
			},
		})
	}
	return cmd
}

func unsetPaths(s *spec.Spec, paths []string) (problems spec.Problems) {
	for _, path := range paths {
		if spec.IsEnvironmentPath(path) {
			problems = append(problems, problemAt(spec.Origin{Flag: "--unset " + path}, unsetOverride(s, path))...)
			continue
		}
		component, key, err := s.Locate(path)
		if err == nil {
			if !component.Named(key) && component.Setting(key) == nil {
				err = component.Check(key, "")
			}
			component.Unset(key)
		}
		problems = append(problems, problemAt(spec.Origin{Flag: "--unset " + path}, err)...)
	}
	return problems
}

// dropInapplicable removes the manifest's settings that no longer apply after another setting has changed, such as the
// store of a consumer that no longer needs one. Those given on the command line stay, so that validation reports them.
func dropInapplicable(before, s *spec.Spec) {
	for _, component := range s.All() {
		was := before.Counterpart(component)
		// Repeat, since removing a reference to a component also removes the settings that it added.
		for dropped := was != nil && component.SettingsKnown(); dropped; {
			dropped = false
			for _, key := range component.GivenKeys() {
				if given, _ := component.Given(key); given.At.Flag == "" && was.Setting(key) != nil && component.Setting(key) == nil {
					component.Unset(key)
					dropped = true
				}
			}
		}
	}
	dropInapplicableOverrides(before, s)
}

// refuseLayoutChange refuses to turn a generated service into an adopted module or back: the user's files would all be in the wrong place.
func refuseLayoutChange(before, s *spec.Spec) spec.Problems {
	was, now := before.Project.Kind(), s.Project.Kind()
	if was == nil || now == nil || (was == catalog.Adopted) == (now == catalog.Adopted) {
		return nil
	}
	given, _ := s.Project.Given(setting.KeyKind)
	return problemf(given.At, "can't change from %s to %s, since the two are laid out differently; "+
		"start again with \"resgen new\" or \"resgen init\", and move your code over", was.Name, now.Name)
}
