package deploy

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
)

// kubernetes is the data of the Kubernetes templates.
type kubernetes struct {
	deployment
	extraEnv
	Probes          map[string]probe // by the container's field
	Triggers        []kedaTrigger
	Authentications []kedaAuthentication
	// ScalerSecrets are the keys of the Secret that KEDA reads.
	ScalerSecrets []variable
	Resources     []string
}

type kedaTrigger struct {
	scaleRule
	Authentication string
}

type kedaAuthentication struct {
	Name, Identity string
	Secrets        map[string]catalog.ScalerSecret
}

// kubernetesWorkload is the data of one Deployment's templates.
type kubernetesWorkload struct {
	*kubernetes
	Workload workload
}

func (w *writer) kubernetes(d deployment) {
	first := len(w.files)
	k := w.kubernetesResources(d)
	resources := w.files[first:]
	if len(k.Triggers) > 0 {
		w.add(d.Folder()+"/base/keda-references.yaml", Resgen, "kubernetes/keda-references.yaml", k)
	}
	w.add(d.Folder()+"/base/service.env", Resgen, "kubernetes/service.env", k)
	w.add(d.Folder()+"/base/kustomization.yaml", Resgen, "kubernetes/base.yaml", k)
	w.kubernetesUserFiles(k)
	if errors.Join(w.errs...) != nil {
		return // a resource may be missing
	}
	for _, environment := range d.inEnvironments() {
		w.kubernetesOverlay(resources, environment)
	}
}

// kubernetesUserFiles writes the files that the user may edit, and the README that explains them.
func (w *writer) kubernetesUserFiles(k *kubernetes) {
	w.add(k.Folder()+"/README.md", Resgen, "kubernetes/README.md", k)
	w.add(k.Folder()+"/kustomization.yaml", User, "kubernetes/overlay.yaml", k)
	w.add(k.Folder()+"/overrides.env", User, "kubernetes/overrides.env", k)
}

func (w *writer) kubernetesResources(d deployment) *kubernetes {
	startup, liveness, readiness := d.probes(math.MaxInt32)
	k := &kubernetes{
		deployment: d, extraEnv: d.listExtraEnv(d.platformEnv("localhost")),
		Probes: map[string]probe{"startupProbe": startup, "livenessProbe": liveness, "readinessProbe": readiness},
	}
	k.addTriggers()

	resource := func(file, name string, data any) {
		w.add(d.Folder()+"/base/"+file, Resgen, name, data)
		k.Resources = append(k.Resources, file)
	}
	resource("serviceaccount.yaml", "kubernetes/serviceaccount.yaml", k)
	for i, each := range d.workloads() {
		prefix, data := "", kubernetesWorkload{k, each}
		if i > 0 {
			prefix = each.Part + "-"
		}
		own := func(file string) { resource(prefix+file, "kubernetes/"+file, data) }
		own("deployment.yaml")
		own("disruptionbudget.yaml")
		if each.ServesAPI {
			own("service.yaml")
		}
		if each.OnQueue {
			own("scaledobject.yaml")
		} else if each.OnCPU {
			own("autoscaler.yaml")
		}
	}
	if d.NeedsVolume() {
		resource("volumeclaim.yaml", "kubernetes/volumeclaim.yaml", k)
	}
	if len(d.DaprTargets()) > 0 {
		resource("resiliency.yaml", "resiliency.yaml", d.service)
	}
	return k
}

// addTriggers adds the KEDA triggers, and one TriggerAuthentication for each broker that needs an identity or a secret.
func (k *kubernetes) addTriggers() {
	for _, rule := range k.scaleRules() {
		t := kedaTrigger{scaleRule: rule}
		identity := deployInfo(rule.broker).Identity
		if rule.ByClientSecret {
			identity = ""
		}
		if identity != "" || len(rule.Secrets) > 0 {
			t.Authentication = k.Name + "-" + dnsLabel(rule.broker.Name, maxNameLength)
			if !slices.ContainsFunc(k.Authentications, func(a kedaAuthentication) bool { return a.Name == t.Authentication }) {
				k.Authentications = append(k.Authentications, kedaAuthentication{Name: t.Authentication, Identity: identity, Secrets: rule.Secrets})
			}
		}
		k.Triggers, k.ScalerSecrets = append(k.Triggers, t), rule.appendSecrets(k.ScalerSecrets)
	}
}

// Cores formats a setting as a Kubernetes quantity.
func (k *kubernetes) Cores(key string) string {
	cores := k.number(key)
	if cores == math.Trunc(cores) {
		return decimal(cores)
	}
	return fmt.Sprintf("%.0fm", cores*1000)
}

// Bytes formats a setting as a Kubernetes quantity.
func (k *kubernetes) Bytes(key string) string { return quantity(k.number(key), "", "Ki", "Mi", "Gi") }

// SignsInToAzure reports whether the pods need Azure's workload identity.
func (k *kubernetes) SignsInToAzure() bool {
	return slices.ContainsFunc(k.components, func(c *spec.Component) bool { return deployInfo(c).Identity == catalog.AzureIdentity })
}
