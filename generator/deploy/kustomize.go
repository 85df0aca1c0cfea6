package deploy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v4"
)

// kustomizeOverlay is the data of an environment's kustomization.
type kustomizeOverlay struct {
	*kubernetes
	Patches []string
}

// kubernetesOverlay writes an environment as patches on the user's own kustomization, so that the user's changes apply to
// it too. The patches are the difference between the templates rendered with the base values and with the environment's, so
// no derived value is missed.
func (w *writer) kubernetesOverlay(base []File, d deployment) {
	rendered := &writer{}
	data := kustomizeOverlay{kubernetes: rendered.kubernetesResources(d)}
	w.errs = append(w.errs, rendered.errs...)
	for i, file := range rendered.files {
		patches, err := patchesBetween(base[i].Data, file.Data) // an environment can't add or remove a resource
		if err != nil {
			w.errs = append(w.errs, fmt.Errorf("rendering %s: %w", file.Path, err))
		} else if len(patches) > 0 {
			w.files = append(w.files, File{Path: file.Path, Data: append([]byte("# "+d.Header+"\n"), patches...)})
			data.Patches = append(data.Patches, path.Base(file.Path))
		}
	}
	w.add(d.Folder()+"/base/service.env", Resgen, "kubernetes/environment.env", data)
	w.add(d.Folder()+"/base/kustomization.yaml", Resgen, "kubernetes/environment.yaml", data)
	w.kubernetesUserFiles(data.kubernetes)
}

type fields = map[string]any

// patchesBetween returns a strategic merge patch for each resource that differs between two files.
func patchesBetween(before, after []byte) ([]byte, error) {
	var patches [][]byte
	for from, to := yaml.NewDecoder(bytes.NewReader(before)), yaml.NewDecoder(bytes.NewReader(after)); ; {
		var was, now fields
		if err := errors.Join(from.Decode(&was), to.Decode(&now)); errors.Is(err, io.EOF) {
			return bytes.Join(patches, []byte("---\n")), nil
		} else if err != nil {
			return nil, err
		}
		patch := changedFields(was, now)
		if len(patch) == 0 {
			continue
		}
		patch["apiVersion"], patch["kind"], patch["metadata"] = now["apiVersion"], now["kind"], now["metadata"]
		text, err := yaml.Dump(patch, yaml.WithIndent(2), yaml.WithLineWidth(-1), yaml.WithCompactSeqIndent(false))
		if err != nil {
			return nil, err
		}
		patches = append(patches, text)
	}
}

// mergeKeys names the fields that identify an item in the lists that Kubernetes merges. Any other list is replaced whole.
var mergeKeys = map[string][]string{"containers": {"name"}, "env": {"name"}, "ports": {"containerPort", "port"}}

func changedFields(was, now fields) fields {
	patch := fields{}
	for name := range was {
		if _, kept := now[name]; !kept {
			patch[name] = nil
		}
	}
	for name, value := range now {
		oldMap, wasMap := was[name].(fields)
		oldList, wasList := was[name].([]any)
		switch {
		case reflect.DeepEqual(was[name], value):
		case wasMap:
			patch[name] = changedFields(oldMap, value.(fields))
		case wasList && mergeKeys[name] != nil:
			patch[name] = changedItems(oldList, value.([]any), mergeKeys[name])
		default:
			patch[name] = value
		}
	}
	return patch
}

func changedItems(was, now []any, keys []string) (patch []any) {
	key := keys[slices.IndexFunc(keys, func(key string) bool { return now[0].(fields)[key] != nil })]
	find := func(list []any, item any) fields {
		if i := slices.IndexFunc(list, func(other any) bool { return other.(fields)[key] == item.(fields)[key] }); i >= 0 {
			return list[i].(fields)
		}
		return nil
	}
	for _, item := range now {
		if changed := changedFields(find(was, item), item.(fields)); len(changed) > 0 {
			changed[key] = item.(fields)[key]
			patch = append(patch, changed)
		}
	}
	for _, item := range was {
		if find(now, item) == nil {
			patch = append(patch, fields{key: item.(fields)[key], "$patch": "delete"})
		}
	}
	return patch
}
