package rabbitmq

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/resgen/resgen/templates/worker/broker"
)

// timeoutsPerHeartbeat is the heartbeat interval as a multiple of the broker timeout. Dropping a connection increases the delivery
// count of every message that it holds, so one slow answer must not drop it. The server may negotiate a shorter heartbeat.
const timeoutsPerHeartbeat = 5

type node struct {
	address string
	uri     amqp.URI
}

// dialer connects to one node of a cluster, and moves on to the next after a failure.
type dialer struct {
	settings  Settings
	nodes     []node
	secure    *tls.Config // if nil, the URL's scheme decides whether TLS is used
	redact    broker.Redactor
	failures  atomic.Uint64
	connected atomic.Bool // whether any dial has succeeded
}

func newDialer(s Settings) (*dialer, error) {
	secure, err := s.ConfigFor(s.EnvPrefix)
	if err != nil {
		return nil, err
	}
	d := &dialer{settings: s, secure: secure, redact: broker.NewRedactor(s.URL)}
	for address := range strings.SplitSeq(s.URL, ",") {
		address = strings.TrimSpace(address)
		uri, err := amqp.ParseURI(address)
		// The SDK reads a missing host as localhost, and an unescaped / ? or # in a password as the end of the host.
		if parsed, _ := url.Parse(address); err != nil || parsed.Hostname() == "" || parsed.User == nil && strings.Contains(address, "@") {
			return nil, errors.New(s.EnvPrefix + "URL is not a RabbitMQ address; write amqp://USER:PASSWORD@HOST:PORT/VHOST, or amqps:// for TLS, " +
				"with commas between nodes, and percent-encode any punctuation in a password")
		}
		if secure != nil && uri.Scheme != "amqps" {
			return nil, fmt.Errorf("one of %sTLS_* is set, but %[1]sURL starts with amqp://; write amqps:// and the TLS port, or unset the variable", s.EnvPrefix)
		}
		d.nodes = append(d.nodes, node{address, uri})
	}
	return d, nil
}

// current returns the node to dial. Calling leave moves on to the next node, unless another caller has done so already.
func (d *dialer) current() (to node, leave func()) {
	failures := d.failures.Load()
	return d.nodes[failures%uint64(len(d.nodes))], func() { d.failures.CompareAndSwap(failures, failures+1) }
}

// dial also returns the socket, because closing it is the only way to interrupt the SDK's calls at once.
func (d *dialer) dial(to node, name string) (conn *amqp.Connection, socket net.Conn, err error) {
	properties := amqp.NewConnectionProperties()
	properties.SetClientConnectionName(name)
	config := amqp.Config{
		Properties: properties, Heartbeat: timeoutsPerHeartbeat * d.settings.Timeout,
		SASL: []amqp.Authentication{authWithFailureReason{to.signIn(), properties}},
		Dial: func(network, address string) (_ net.Conn, err error) {
			socket, err = amqp.DefaultDial(d.settings.Timeout)(network, address)
			return socket, err
		},
	}
	if d.secure != nil {
		config.TLSClientConfig = d.secure.Clone() // the SDK writes the host into it
		config.TLSClientConfig.ServerName = to.uri.ServerName
	}
	if conn, err = amqp.DialConfig(to.address, config); err != nil {
		return nil, nil, d.explain(err)
	}
	d.connected.Store(true)
	return conn, socket, nil
}

func (n node) signIn() amqp.Authentication {
	if slices.ContainsFunc(n.uri.AuthMechanism, func(name string) bool { return strings.EqualFold(name, "external") }) {
		return &amqp.ExternalAuth{}
	}
	return n.uri.PlainAuth()
}

// authWithFailureReason asks the broker to report a refused sign-in. Otherwise it only closes the connection, as it does
// when it is stopping. The SDK overwrites the client's capabilities just before it calls Response, so this is the place
// to add one.
type authWithFailureReason struct {
	amqp.Authentication
	properties amqp.Table
}

func (a authWithFailureReason) Response() string {
	if capabilities, ok := a.properties["capabilities"].(amqp.Table); ok {
		capabilities["authentication_failure_close"] = true
	}
	return a.Authentication.Response()
}

// explain redacts the error of a dial, and adds advice on the fix if the server refused the connection.
func (d *dialer) explain(cause error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](cause)
	_, notTLS := errors.AsType[tls.RecordHeaderError](cause)
	_, wrongUser := refusal(cause, amqp.AccessRefused)
	reason, notAllowed := refusal(cause, amqp.NotAllowed)
	var remedy string
	switch {
	case wrongUser:
		remedy = "check the user and password in " + d.settings.EnvPrefix + "URL"
	case notAllowed && !strings.Contains(reason, "limit"): // a connection limit is transient
		remedy = "check the virtual host at the end of " + d.settings.EnvPrefix + "URL, and that the user has permissions on it"
	case errors.Is(cause, amqp.ErrSASL):
		remedy = "enable PLAIN at the server, or EXTERNAL if " + d.settings.EnvPrefix + "URL has auth_mechanism=external"
	case untrusted:
		remedy = fmt.Sprintf(broker.UntrustedRemedy, d.settings.EnvPrefix)
	case notTLS:
		remedy = "give the server's TLS port in " + d.settings.EnvPrefix + "URL, or use amqp://"
	case errors.Is(cause, amqp.ErrCredentials), errors.Is(cause, amqp.ErrVhost): // the SDK only guesses at these causes
		return errors.New("connect: the connection ended while signing in")
	default:
		return fmt.Errorf("connect: %w", d.redact.Error(cause))
	}
	return broker.Refusal(fmt.Errorf("connect: %w", d.redact.Error(cause)), remedy, d.connected.Load())
}
