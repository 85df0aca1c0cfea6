package audit

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/resgen/resgen/generator/gosource"
	"github.com/resgen/resgen/generator/lazyregexp"
)

var (
	generatedHeader = lazyregexp.New(`(?m)^# Code generated .*DO NOT EDIT`)
	// envFileName leaves out .env itself, which holds one developer's values and secrets.
	envFileName   = lazyregexp.New(`^\.?env\.(example|sample|dist|defaults?)$|^[^.].*\.env$`)
	envLine       = lazyregexp.New(`^\s*(?:export\s+)?(\w+)=["']?([\w.]+)["']?\s*(#.*)?$`)
	documentStart = lazyregexp.New(`^---(\s|$)`)
)

// fileNumbers lists the timeouts, counts and sizes in Kubernetes manifests, Helm values and env files, apart from generated ones. It
// also lists the files that can't be read, or that contain a manifest which isn't valid YAML.
func fileNumbers(module *gosource.Module) (numbers []Number, skipped []string) {
	for _, name := range module.OtherFiles {
		isYAML := path.Ext(name) == ".yaml" || path.Ext(name) == ".yml"
		if !isYAML && !envFileName.MatchString(path.Base(name)) {
			continue
		}
		text, err := module.ReadFile(name)
		if generatedHeader.Match(text) {
			continue
		}
		r := &fileReader{file: name, failed: err != nil}
		if isYAML {
			isValues := strings.HasPrefix(path.Base(name), "values") && slices.Contains(module.OtherFiles, path.Join(path.Dir(name), "Chart.yaml"))
			r.readYAML(text, isValues)
		} else {
			r.readEnv(text)
		}
		numbers = append(numbers, r.numbers...)
		if r.failed {
			skipped = append(skipped, name)
		}
	}
	return numbers, skipped
}

// fileReader collects the numbers in one file.
type fileReader struct {
	file    string
	numbers []Number
	failed  bool
	// linesBefore is the number of lines above the current YAML document, and object is that document's metadata.name.
	linesBefore int
	object      string
}

func (r *fileReader) readEnv(text []byte) {
	for i, line := range strings.Split(string(text), "\n") {
		if match := envLine.FindStringSubmatch(line); match != nil {
			if kind, value, ok := classify("", match[1], match[2]); ok {
				r.numbers = append(r.numbers, Number{Kind: kind, Value: value, Name: match[1], Source: EnvDefault, File: r.file, Line: i + 1})
			}
		}
	}
}

// readYAML parses each document separately, so that the others are still read if one is a template and isn't valid YAML.
func (r *fileReader) readYAML(text []byte, isHelmValues bool) {
	lines := bytes.SplitAfter(text, []byte("\n"))
	for start := 0; start < len(lines); {
		end := start + 1
		for end < len(lines) && !documentStart.Match(lines[end]) {
			end++
		}
		document := bytes.Join(lines[start:end], nil)
		var root yaml.Node
		isObject := bytes.Contains(document, []byte("apiVersion:")) && !bytes.Contains(document, []byte("kind: CustomResourceDefinition"))
		if (isObject || isHelmValues) && yaml.Unmarshal(document, &root) != nil {
			r.failed = true
		} else if len(root.Content) == 1 {
			top := root.Content[0]
			if kind := child(top, "kind").Value; isHelmValues || kind != "" && kind != "Secret" {
				r.linesBefore, r.object = start, child(child(top, "metadata"), "name").Value
				r.walk(top, []string{kind})
			}
		}
		start = end
	}
}

// child returns the value of a mapping's key, or an empty node.
func child(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; i+1 < len(mapping.Content) && mapping.Kind == yaml.MappingNode; i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return &yaml.Node{}
}

// kubernetesFields recognises the fields that Kubernetes defines by the end of their YAML path, and gives the Kind of each.
var kubernetesFields = []kindPattern{
	{TerminationGrace, lazyregexp.New(`\.terminationGracePeriodSeconds$`)},
	{DrainDelay, lazyregexp.New(`\.preStop\.sleep\.seconds$`)},
	{Replicas, lazyregexp.New(`\.(replicas|replicaCount|minReplicas|minReplicaCount)$`)},
	{MaxReplicas, lazyregexp.New(`\.(maxReplicas|maxReplicaCount)$`)},
	{MaxUnavailable, lazyregexp.New(`^PodDisruptionBudget\.spec\.maxUnavailable$`)},
	{CPURequest, lazyregexp.New(`\.requests\.cpu$`)},
	{CPULimit, lazyregexp.New(`\.limits\.cpu$`)},
	{MemoryRequest, lazyregexp.New(`\.requests\.memory$`)},
	{MemoryLimit, lazyregexp.New(`\.limits\.memory$`)},
	{ProbePeriod, lazyregexp.New(`(?i)(liveness|readiness|startup)(Probe)?\.periodSeconds$`)},
	{ProbeTimeout, lazyregexp.New(`(?i)(liveness|readiness|startup)(Probe)?\.timeoutSeconds$`)},
	{ProbeFailures, lazyregexp.New(`(?i)(liveness|readiness)(Probe)?\.failureThreshold$`)},
}

// controllerLimits look like a service's timeouts and retries, but apply to a rollout or a Job.
var controllerLimits = []string{"progressDeadlineSeconds", "activeDeadlineSeconds", "startingDeadlineSeconds", "backoffLimit"}

var (
	quantity     = lazyregexp.New(`^[0-9]{1,10}(\.[0-9]+)?(m|[kMG]|[KMG]i)?$`)
	flagArgument = lazyregexp.New(`^--?([\w.-]+)(?:[= ](\S+))?$`)
	sleepCommand = lazyregexp.New(`\bsleep ([0-9]{1,5})s?\b`)
)

func (r *fileReader) walk(node *yaml.Node, keys []string) {
	switch node.Kind {
	case yaml.MappingNode:
		if name, value := child(node, "name"), child(node, "value"); name.Value != "" && value.Value != "" {
			r.add("", name.Value, value.Value, value) // an environment variable
		}
		for i := 0; i+1 < len(node.Content); i += 2 {
			r.walk(node.Content[i+1], append(slices.Clip(keys), node.Content[i].Value))
		}
	case yaml.SequenceNode:
		r.readCommand(node, keys)
		for _, item := range node.Content {
			if item.Kind != yaml.ScalarNode {
				r.walk(item, keys)
			}
		}
	case yaml.ScalarNode:
		r.readField(node, keys)
	}
}

// readCommand reads a container's flags, and the sleep in a preStop hook.
func (r *fileReader) readCommand(list *yaml.Node, keys []string) {
	var command []string
	for i, item := range list.Content {
		command = append(command, item.Value)
		if flag := flagArgument.FindStringSubmatch(item.Value); flag != nil && flag[2] != "" {
			r.add("", "--"+flag[1], flag[2], item)
		} else if flag != nil && i+1 < len(list.Content) {
			r.add("", "--"+flag[1], list.Content[i+1].Value, list.Content[i+1])
		}
	}
	if sleep := sleepCommand.FindStringSubmatch(strings.Join(command, " ")); sleep != nil && slices.Contains(keys, "preStop") {
		r.record(DrainDelay, "preStop sleep", sleep[1]+"s", list.Content[len(list.Content)-1])
	}
}

func (r *fileReader) readField(value *yaml.Node, keys []string) {
	if len(keys) < 2 {
		return
	}
	parent, key := keys[len(keys)-2], keys[len(keys)-1]
	switch kind, defined := kindOf(strings.Join(keys, "."), kubernetesFields); {
	case defined && quantity.MatchString(value.Value):
		text := value.Value
		if strings.HasSuffix(strings.ToLower(key), "seconds") {
			text += "s"
		} else if key == "memory" {
			text += "B" // Kubernetes writes 128Mi for 128MiB
		}
		r.record(kind, qualified(parent, key), text, value)
	case !defined && !slices.Contains(controllerLimits, key):
		r.add(parent, key, value.Value, value)
	}
}

// qualified returns "parent.key", or only the key if the parent is a generic one such as "spec".
func qualified(parent, key string) string {
	if slices.Contains([]string{"", "spec", "data", "annotations"}, parent) {
		return key
	}
	return parent + "." + key
}

func (r *fileReader) add(parent, name, text string, at *yaml.Node) {
	if kind, value, ok := classify(parent, name, text); ok {
		r.record(kind, qualified(parent, name), value, at)
	}
}

func (r *fileReader) record(kind Kind, name, value string, at *yaml.Node) {
	r.numbers = append(r.numbers, Number{
		Kind: kind, Value: value, Name: name, Source: Kubernetes, File: r.file, Line: r.linesBefore + at.Line, context: r.object,
	})
}
