package catalog

// Deployment is what one kind of dependency adds to the deployment files. Every field is optional. If none is set, the
// service reaches the dependency at an address that the user supplies.
type Deployment struct {
	// File marks a store that is a file on a volume.
	File bool
	// SpareConnections is how many connections a client's pool holds beyond max-concurrent, for its readiness check.
	SpareConnections int
	// Container describes the server that Compose runs under a host name. password is a reference to an environment
	// variable, which the user has to set only if the container's URL contains it.
	Container func(host, password string) Container
	// Trigger describes how KEDA measures a consumer's backlog.
	Trigger func(ScaledQueue) Trigger
	// Identity is KEDA's name for the workload identity that signs in to the dependency.
	Identity string
	// Azure describes the resource that an Azure deployment creates, given the consumers and publishers that use it.
	Azure func(consumers, publishers []Answers) AzureResource
	Dapr  DaprProtocol
}

// The values of Deployment.Identity.
const (
	AzureIdentity = "azure-workload"
	AWSIdentity   = "aws"
)

// Container is a store or broker that Compose runs. Compose interpolates its strings, so none may hold the user's text.
type Container struct {
	Image       string
	Command     []string
	Environment map[string]string
	Data        string   // the folder to keep on a volume
	Check       []string // a command that succeeds once the server is ready
	URL         string   // the address that the service connects to
	// Overrides holds, by key, values that replace the component's own where a single container can't satisfy those.
	Overrides map[string]string
}

// containerUser is the user name on every container that needs one.
const containerUser = "app"

// ScaledQueue is a consumer whose backlog decides the number of replicas.
type ScaledQueue struct {
	Service, Consumer string // their names
	Settings          Answers
	Backlog           string // the target number of queued messages per replica
	Namespace         string // the deployment's servicebus-namespace
	// BrokerPrefix is the prefix of the broker's environment variables.
	BrokerPrefix string
}

// Trigger is a KEDA trigger, which Container Apps calls a custom scale rule. Its maps are keyed by KEDA's parameters.
type Trigger struct {
	Type     string
	Metadata map[string]string
	Secrets  map[string]ScalerSecret
	// AccessKeys are further secrets for Container Apps, where KEDA can't use Deployment.Identity.
	AccessKeys map[string]ScalerSecret
	// FromEnv holds the secrets that KEDA reads only from the container's environment.
	FromEnv map[string]ScalerSecret
	// ByClientSecret marks a Kafka trigger that signs in to Entra ID as an application, since it can't use Deployment.Identity.
	ByClientSecret bool
}

// ScalerSecret is an environment variable that the user supplies for KEDA.
type ScalerSecret struct{ Name, Help string }

// DaprProtocol is how a kind of client reaches Dapr's sidecar, and which status codes Dapr should retry.
type DaprProtocol struct {
	Port int // the sidecar's default
	// RetryField is the field of the retry policy that lists RetryCodes, the codes that the process would retry itself.
	RetryField, RetryCodes string
}
