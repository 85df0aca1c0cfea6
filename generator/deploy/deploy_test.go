package deploy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/templates/worker/natsbroker/natslimits"
)

const (
	base        = "deploy/kubernetes/base/"
	deployment  = base + "deployment.yaml"
	mainBicep   = "deploy/containerapps/main.bicep"
	composeFile = "deploy/compose/compose.yaml"
)

func TestGracePeriodsAndProbeTimeoutsCoverTheProcess(t *testing.T) {
	for _, c := range []struct{ kill, check, grace, timeout string }{
		{"40s", "1s", "40", "2"},
		{"40001ms", "999ms", "41", "1"},
		{"2m", "2500ms", "120", "3"},
	} {
		all := rendered(t, everyKind, "process.kill-deadline="+c.kill+" process.check-timeout="+c.check)
		all.expect(t, deployment, "terminationGracePeriodSeconds: "+c.grace+" ", "path: /readyz port: admin periodSeconds: 5 timeoutSeconds: "+c.timeout+" ")
		all.expect(t, mainBicep, "terminationGracePeriodSeconds: "+c.grace+" ", "'/readyz', port: 8081 } periodSeconds: 5 timeoutSeconds: "+c.timeout+" ")
		all.expect(t, composeFile, "stop_grace_period: "+c.grace+"s ", `/readyz"] timeout: `+c.timeout+"s ")
	}
}

func TestTheStartupProbeCoversStartupTimeout(t *testing.T) {
	all := rendered(t, oneFile, "deploy.kubernetes.startup-timeout=601s deploy.containerapps.startup-timeout=601s")
	all.expect(t, deployment, "startupProbe: httpGet: path: /livez port: admin periodSeconds: 5 timeoutSeconds: 1 failureThreshold: 121 ")
	all.expect(t, mainBicep, "'Startup' httpGet: { path: '/readyz', port: 9090 } periodSeconds: 61 timeoutSeconds: 1 failureThreshold: 10 ")
}

// Container Apps restarts a replica whose readiness probe fails, so that probe must not begin before the replica is ready.
func TestOnlyContainerAppsStartupProbeWaitsForReadiness(t *testing.T) {
	all := rendered(t, everyKind, "")
	all.expect(t, mainBicep, "'Startup' httpGet: { path: '/readyz'", "'Liveness' httpGet: { path: '/livez'")
	all.expect(t, deployment, "startupProbe: httpGet: path: /livez", "livenessProbe: httpGet: path: /livez")
}

func TestTheBaseImageIsSupported(t *testing.T) {
	rendered(t, imaged, "").expect(t, "Dockerfile", "FROM gcr.io/distroless/static-debian13:nonroot")
}

func TestTheAppCanPullInEitherRegistryMode(t *testing.T) {
	rendered(t, onAzure, "").expect(t, "deploy/containerapps/modules/registry.bicep",
		"'7f951dda-4ed3-4680-a7ca-43fe172d538d' // AcrPull", "'b93aa761-3e63-49ed-ac28-beffa264f7ac' // Container Registry Repository Reader")
}

func TestAPrivateZoneIsLinkedToBothNetworks(t *testing.T) {
	all := rendered(t, onAzure, "")
	all.expect(t, mainBicep, "endpointNetworkId: split(endpointSubnetId, '/subnets/')[0] appNetworkId: split(appSubnetId, '/subnets/')[0]",
		"var appSubnetId = appEnvironment.properties.?vnetConfiguration.?infrastructureSubnetId")
	all.expect(t, "deploy/containerapps/modules/private-zone.bicep", "? [endpointNetworkId] : [endpointNetworkId, appNetworkId]")
	rendered(t, oneFile, "").expect(t, mainBicep, "!appEnvironment")
}

func TestMountedFilesReachTheProcessOnEveryPlatform(t *testing.T) {
	all := rendered(t, everyKind, "")
	all.expect(t, deployment, `MAPS_TLS_CA_FILE value: "/files/maps-tls-ca-file"`, "- name: files mountPath: /files readOnly: true",
		`secretName: "every-kind-files"`, "- key: MAPS_TLS_CA_FILE path: maps-tls-ca-file", "- key: SIGNING_KEY_FILE path: signing-key-file")
	all.expect(t, "deploy/kubernetes/README.md", "--from-file=MAPS_TLS_CA_FILE=", "a PEM file of roots")
	all.expect(t, composeFile, `MAPS_TLS_CA_FILE: "/files/maps-tls-ca-file"`, "- ./files:/files:ro")
	all.expect(t, "deploy/compose/files/.gitignore", "* !.gitignore")
	all.expect(t, ".dockerignore", "deploy/compose/files")
	all.expect(t, mainBicep, "var mountedFiles = [ 'EVENTS_CREDENTIALS_FILE' 'MAPS_TLS_CA_FILE' 'SIGNING_KEY_FILE' ]",
		"{ volumeName: 'files', mountPath: '/files' }", "{ secretRef: 'maps-tls-ca-file', path: 'maps-tls-ca-file' }")

	both := rendered(t, oneFile, "deploy.containerapps.mounted-files=A_FILE,A_FILE deploy.compose.mounted-files=A_FILE")
	both.expect(t, mainBicep, "{ volumeName: 'data', mountPath: '/data' } { volumeName: 'files'", "mountedFiles = [ 'A_FILE' ]", "!keyVaultId string = ''")
	both.expect(t, composeFile, "volumes: - app:/data - ./files:/files:ro")
}

func TestADeploymentWithNoMountedFilesHasNoMount(t *testing.T) {
	for path, text := range rendered(t, oneFile, "") {
		if strings.Contains(path, "/files/") || strings.HasPrefix(path, "deploy/") && (strings.Contains(text, "/files") || strings.Contains(text, "mountedFiles")) {
			t.Errorf("%s mentions mounted files", path)
		}
	}
}

func TestSizesKeepTheirValueInEachPlatformsUnits(t *testing.T) {
	all := rendered(t, imaged, "")
	all.expect(t, deployment, `requests: cpu: "100m" memory: "100000000" limits: cpu: "500m"`, `GOMEMLIMIT value: "85MiB"`)
	all.expect(t, composeFile, `cpus: "0.5" memory: 100000000b`)
	rendered(t, oneFile, "").expect(t, mainBicep, "cpu: json('0.25') memory: '0.5Gi'", "GOMEMLIMIT: '300000000B'")
}

func TestSecretsAndDeferredValuesAreOnlyReferenced(t *testing.T) {
	all := rendered(t, everyKind, "process.max-in-flight=env")
	all.expect(t, deployment,
		`- name: DB_URL valueFrom: secretKeyRef: name: "every-kind" key: DB_URL`,
		`- name: MAX_IN_FLIGHT valueFrom: configMapKeyRef: name: "every-kind" key: MAX_IN_FLIGHT`, "!LOG_LEVEL")
	all.expect(t, base+"service.env", "IDLE_TIMEOUT=90s", "!MAX_IN_FLIGHT", "!_URL")
	all.expect(t, mainBicep, "MAX_IN_FLIGHT: string", "'DB_URL' 'MAPS_URL'", "!MAX_IN_FLIGHT: '", "!'BUS_URL'")
	all.expect(t, composeFile, `MAX_IN_FLIGHT: "${MAX_IN_FLIGHT:?`, `MAPS_URL: "${MAPS_URL:?`, `POSTGRES_PASSWORD: "${DB_CONTAINER_PASSWORD:?`)
	all.expect(t, ".dockerignore", "**/.env")
}

func TestAValueThatMayNotMatterIsNotRequired(t *testing.T) {
	const deferred = " clients.payments.backoff-base=env"
	rendered(t, shipped, deferred).expect(t, deployment, "key: PAYMENTS_BACKOFF_BASE")
	rendered(t, shipped, "clients.payments.max-retries=env"+deferred).expect(t, deployment, "key: PAYMENTS_MAX_RETRIES", "!PAYMENTS_BACKOFF_BASE")
}

func TestASplitRunsEachRoleOnceAndKeepsTheAPIsSelector(t *testing.T) {
	const selector = `name: "shipped" spec: # replicas is left out, or each apply would undo the autoscaler's work. ` +
		`selector: matchLabels: app.kubernetes.io/name: "shipped" app.kubernetes.io/component: api`
	all := rendered(t, shipped, "")
	all.expect(t, deployment, selector, `ROLE value: "api"`)
	all.expect(t, base+"autoscaler.yaml", "minReplicas: 3 maxReplicas: 6", "averageUtilization: 70")
	all.expect(t, base+"background-deployment.yaml", `ROLE value: "order-placed,print-label,order-shipped"`, "!name: http")
	all.expect(t, base+"background-scaledobject.yaml", "minReplicaCount: 2 maxReplicaCount: 10",
		natslimits.StreamName("orders.placed"), natslimits.DurableName("shipped", "order-placed"))
	all.expect(t, base+"background-disruptionbudget.yaml", "maxUnavailable: 1", "component: background")
	all.expect(t, base+"service.yaml", "component: api", "!9090")

	whole := rendered(t, shipped, "deploy.kubernetes.split= deploy.kubernetes.background-replicas= deploy.kubernetes.background-max-replicas=")
	whole.expect(t, deployment, selector, "!ROLE")
	whole.expect(t, base+"kustomization.yaml", "scaledobject.yaml", "!autoscaler.yaml", "!background")

	rendered(t, everyKind, "deploy.containerapps.split=true").expect(t, mainBicep, "value: 'api' }", ",views,report' }")
}

func TestTheFleetCountsEveryProcess(t *testing.T) {
	for changes, want := range map[string][2]int{
		"": {16, 10},
		"deploy.kubernetes.background-max-replicas=": {12, 6},
		"deploy.kubernetes.autoscale=queue":          {13, 10},
		"deploy.kubernetes.autoscale=none":           {5, 2},
		"deploy.kubernetes.split=false":              {6, 6},
	} {
		fleet := changed(t, shipped, changes).Find("kubernetes").Fleet()
		if got := [2]int{fleet.Max(), fleet.MaxInBackground()}; got != want {
			t.Errorf("%s: got %v, want %v", changes, got, want)
		}
	}
}

func TestASQLiteFileGetsAVolumeAndOneWriter(t *testing.T) {
	all := rendered(t, oneFile, "")
	all.expect(t, deployment, "type: Recreate", `value: "/data/astore`, "mountPath: /data", "persistentVolumeClaim:", "!secretKeyRef")
	all.expect(t, base+"volumeclaim.yaml", `storage: "5000000000"`)
	all.expect(t, composeFile, "- app:/data")
	all.expect(t, "Dockerfile", "--chown=65532:65532 /empty /data")
	rendered(t, shipped, "").expect(t, deployment, "maxUnavailable: 0", "!/data")
}

func TestAzureGrantsOnlyWhatEachQueueNeeds(t *testing.T) {
	rendered(t, onAzure, "consumers.invoices.lease=7500ms").expect(t, mainBicep,
		"{ name: 'invoices' lockDuration: 'PT7.5S' maxDeliveryCount: 2147483647 receive: true }",
		"{ name: 'receipts' send: true }", "topics: [ { name: 'catalogue' } ]", "topic: 'catalogue'", "identity: scaler.id")
	rendered(t, onAzure, "publishers.receipts.queue=Catalogue").expect(t, mainBicep, "topics: [ { name: 'catalogue' send: true } ]", "!name: 'Catalogue'")
	rendered(t, onAzure, "publishers.receipts.queue=invoices").expect(t, mainBicep, "receive: true send: true }")
	rendered(t, onAzure, "deploy.containerapps.autoscale=cpu deploy.containerapps.target-backlog=").expect(t, mainBicep, "!scaler", "!BCP081")
	rendered(t, everyKind, "").expect(t, mainBicep, "hubs: [ { name: 'clicks' receive: true } { name: 'clicks.dead' receive: true send: true } ]")
	rendered(t, oneFile, "").expect(t, mainBicep, "!endpointSubnetId", "!ingress")
}

func TestComposeOverridesSettingsThatAnEmptyBrokerCannotMeet(t *testing.T) {
	rendered(t, shipped, "").expect(t, composeFile, `EVENTS_REPLICAS: "1"`, `PRINT_LABEL_DECLARE: "true"`, "!ORDER_PLACED_DECLARE")
}

func TestDaprsPolicyHasTheClientsNumbers(t *testing.T) {
	const policy = "deploy/dapr/resiliency.yaml"
	all := rendered(t, everyKind, "")
	all.expect(t, policy, `timeouts: "payments": 1s`, `"payments": maxRetries: 3 policy: exponential`, "maxInterval: 1.5s",
		`httpStatusCodes: "408,429,502-504"`, `"tax": maxRetries: 0 circuitBreakers: # Dapr keeps one for each path`, "trip: consecutiveFailures >= 5 timeout: 10s maxRequests: 2",
		`"payments-v2": timeout: "payments" retry: "payments" circuitBreaker: "payments"`, `"null": timeout: "tax"`, "!maps")
	all.expect(t, deployment, `dapr.io/app-id: "every-kind" dapr.io/block-shutdown-duration: 25s`, `PAYMENTS_URL value: "http://localhost:3500"`)
	all.expect(t, composeFile, `PAYMENTS_URL: "http://daprd:3500"`, `STOCK_URL: "http://daprd:50001"`)

	rendered(t, everyKind, "clients.payments.backoff-max=1s").expect(t, policy, `"payments": maxRetries: 3 policy: constant duration: 1s`)
	const brief = "clients.payments.backoff-base=10ms clients.payments.backoff-max="
	rendered(t, everyKind, brief+"499ms").expect(t, policy, `"payments": maxRetries: 3 policy: constant duration: 499ms`)
	rendered(t, everyKind, brief+"500ms").expect(t, policy, `"payments": maxRetries: 3 policy: exponential`)
	rendered(t, everyKind, "process.drain-delay=env").expect(t, deployment, "block-shutdown-duration: 40s")
}

func TestDaprsSidecarNeedsNoAPIToken(t *testing.T) {
	all := rendered(t, everyKind, "")
	all.expect(t, base+"serviceaccount.yaml", "automountServiceAccountToken: false")
	all.expect(t, deployment, `dapr.io/disable-builtin-k8s-secret-store: "true"`)
}

func TestInvalidDeploymentsAreRefused(t *testing.T) {
	const k, a = " deploy.kubernetes.", " deploy.containerapps."
	for _, c := range []struct{ file, changes, want string }{
		{shipped, k + "max-unavailable=0", "block every eviction"},
		{shipped, k + "cpu-request=1001m", "Kubernetes refuses the pod"},
		{shipped, k + "memory-request=257MiB", "Kubernetes refuses the pod"},
		{shipped, k + "go-memory-limit=256MiB", "killed before Go collects"},
		{shipped, " deploy.compose.memory-limit=256kB", "at least 6MiB"},
		{shipped, k + "probe-period=1500ms", "whole seconds"},
		{shipped, k + "target-cpu=0.705", "whole hundredths"},
		{shipped, k + "startup-timeout=4s", "before its second probe"},
		{shipped, k + "max-replicas=2", "fewest replicas exceed the most"},
		{shipped, k + "background-replicas=11", "fewest replicas exceed the most"},
		{shipped, k + "image=example.com/Shop", "not an image"},
		{shipped, k + "image=$(id)", "not an image"},
		{shipped, k + "image=https://user:hunter2@example.com/a", "is a URL"},
		{shipped, k + "replicas=env", "can't be left to deploy time"},
		{shipped, "process.admin-port=env", "files for compose are made from it"},
		{shipped, "consumers.print-label.queue=env", "files for kubernetes are made from it"},
		{imaged, k + "autoscale=queue", "no consumer reads a queue"},
		{imaged, k + "target-cpu=0.5", "applies only with autoscale: cpu or both"},
		{onAzure, a + "queue-alert-window=5m", "only with queue-alerts: true"},
		{imaged, k + "volume-size=big", "is not a size"},
		{oneFile, k + "split=true", "applies only to a service with an API"},
		{oneFile, k + "replicas=2", "is a SQLite file"},
		{oneFile, a + "autoscale=cpu" + a + "max-replicas=2", "is a SQLite file"},
		{onAzure, a + "cpu-limit=0.3", "quarters of a core"},
		{onAzure, a + "cpu-limit=1", "memory-limit 2GiB"},
		{onAzure, a + "cpu-limit=5" + a + "memory-limit=10GiB", "at most 4"},
		{onAzure, a + "probe-failures=11", "at most 10"},
		{onAzure, "consumers.invoices.lease=env", "files for appservice are made from it"},
		{onAzure, "publishers.receipts.queue=env", "files for appservice are made from it"},
		{everyKind, k + "servicebus-namespace=shop.servicebus.windows.net", "not a namespace"},
		{shipped, k + "mounted-files=/etc/ca.pem", "not the name of a variable"},
		{shipped, k + "mounted-files=DB_URL", "ends in _FILE"},
		{shipped, k + "mounted-files=env", "ends in _FILE"},
		{everyKind, "clients.tax.dapr-app-id=payments-v2", "one policy for each app"},
	} {
		s := changed(t, c.file, c.changes)
		broken, _ := s.Budget()
		if problems := slices.Concat(s.Validate(), broken); len(problems) != 1 || !strings.Contains(problems.Error(), c.want) {
			t.Errorf("%s: want one problem with %q, got:\n%v", c.changes, c.want, problems)
		}
	}
}

func TestDaprsSidecarKeepsItsPorts(t *testing.T) {
	const noDapr = " clients.payments.retried-by=mesh clients.tax.retried-by=mesh clients.stock.retried-by=mesh"
	for changes, want := range map[string]int{
		"process.admin-port=9090":          2, // Compose gives the sidecar an address of its own
		"process.port=3500":                2,
		"process.admin-port=9090" + noDapr: 0,
	} {
		broken, _ := changed(t, everyKind, changes).Budget()
		if got := strings.Count(broken.Error(), "Dapr's sidecar listens on"); got != want {
			t.Errorf("%s: want %d platforms to refuse it, got:\n%v", changes, want, broken)
		}
	}
}

func TestDeploymentWarnings(t *testing.T) {
	for _, c := range []struct{ file, changes, want string }{
		{shipped, "", ""},
		{onAzure, "", ""},
		{shipped, "deploy.kubernetes.max-unavailable=2", "evictions-leave-a-replica"},
		{imaged, "deploy.kubernetes.split=true", "nothing-to-split"},
		{oneFile, "", "sqlite-ephemeral"},
		{everyKind, "", "dapr-policy-unused"},
		{onAzure, "process.kill-deadline=601s", "grace-period-cap"},
		{everyKind, "clients.db.readiness=require", "readiness-restarts"},
		{imaged, "deploy.compose.mounted-files=PAYMENT_TLS_CA_FILE", "mounted-file-misspelt"},
		{imaged, "deploy.compose.mounted-files=PAYMENTS_TLS_CA_FILE,SIGNING_KEY_FILE", ""},
	} {
		_, warnings := changed(t, c.file, c.changes).Budget()
		var rules []string
		for _, warning := range warnings {
			if strings.HasPrefix(warning.Path, "deploy.") || warning.Rule == c.want {
				rules = append(rules, warning.Rule)
			}
		}
		if !slices.Contains(rules, c.want) && (c.want != "" || len(rules) > 0) {
			t.Errorf("%s %s: want the warning %q, got %q", c.file, c.changes, c.want, rules)
		}
	}
}

func TestAnAdoptedProgramHasNothingToDeploy(t *testing.T) {
	problems := changed(t, imaged, "kind="+catalog.Adopted.Name).Validate()
	if !strings.Contains(problems.Error(), "this program has its own") {
		t.Errorf("got %v", problems)
	}
}

// A broker with no Deploy would silently be left out of autoscaling.
func TestEveryBrokerAndStoreDeclaresItsDeployment(t *testing.T) {
	for _, broker := range catalog.Brokers.Kinds {
		if broker.Deploy.Trigger == nil {
			t.Errorf("%s has no Deploy.Trigger", broker.Name)
		}
	}
	for _, client := range catalog.Clients.Kinds {
		if client.Store && client.Deploy.Container == nil && !client.Deploy.File {
			t.Errorf("%s has no Deploy.Container", client.Name)
		}
	}
}

func TestTheImageCanBeBuiltOnAPrivateRuntimeModule(t *testing.T) {
	all := rendered(t, imaged, "runtime=example.com/team/runtime ci=github")
	all.expect(t, "Dockerfile", "ARG GOPRIVATE ARG GOPROXY COPY . . RUN --mount=type=secret,id=netrc,", `\ CGO_ENABLED=0 go build`, "!go mod download")
	all.expect(t, ".github/workflows/resgen.yml", "GOPRIVATE")
	rendered(t, imaged, "").expect(t, "Dockerfile", "RUN go mod download COPY . . RUN CGO_ENABLED=0 go build", "!GOPRIVATE")
}
