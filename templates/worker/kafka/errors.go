package kafka

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/resgen/resgen/templates/worker/broker"
)

const createItYourself = "create the topic yourself, under a name that the cluster accepts"

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// explain redacts an SDK error and adds advice on how to fix it.
func (c *client) explain(cause error) error {
	if cause == nil {
		return nil
	}
	// A refused request is always ErrMisconfigured. A refused sign-in is too, but only if no request has ever succeeded.
	err, remedy, transient := c.cluster.Redactor.Error(cause), requestRemedy(cause), false
	if remedy == "" {
		remedy, transient = signInRemedy(cause, c.settings), c.signedIn.Load()
	}
	if c.cluster.Remedy != nil {
		remedy = cmp.Or(c.cluster.Remedy(cause), remedy)
	} else if _, hungUp := errors.AsType[*kgo.ErrFirstReadEOF](cause); hungUp && !transient { // a node that restarts hangs up in the same way
		remedy, transient = fmt.Sprintf("if this persists, check that the scheme in %sURL and %[1]sSASL_MECHANISM suit the listener", c.settings.EnvPrefix), true
	}
	if remedy == "" {
		return err
	}
	return broker.Refusal(err, remedy, transient)
}

func signInRemedy(cause error, s broker.Settings) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](cause)
	_, notTLS := errors.AsType[tls.RecordHeaderError](cause)
	alert, _ := errors.AsType[*net.OpError](cause)
	switch {
	case errors.Is(cause, kerr.SaslAuthenticationFailed):
		return "check " + s.EnvPrefix + "USERNAME and " + s.EnvPrefix + "PASSWORD"
	case errors.Is(cause, kerr.UnsupportedSaslMechanism):
		return "set " + s.EnvPrefix + "SASL_MECHANISM to one that this listener has enabled"
	case errors.Is(cause, kerr.IllegalSaslState):
		return fmt.Sprintf("give a SASL listener's port in %sURL, or unset %[1]sSASL_MECHANISM, %[1]sUSERNAME and %[1]sPASSWORD", s.EnvPrefix)
	case alert != nil && alert.Op == "remote error" && strings.Contains(alert.Err.Error(), "certificate"):
		return fmt.Sprintf("set %sTLS_CERT_FILE and %[1]sTLS_KEY_FILE to a client certificate that the cluster trusts", s.EnvPrefix)
	case strings.Contains(cause.Error(), "tls alert record"): // the SDK has no type for this error
		return "the listener uses TLS, so write kafkas:// before each server in " + s.EnvPrefix + "URL"
	case untrusted:
		return fmt.Sprintf(broker.UntrustedRemedy, s.EnvPrefix)
	case notTLS:
		return "give a TLS listener's port in " + s.EnvPrefix + "URL"
	}
	return ""
}

// envVarHint returns, in parentheses, the consumer's environment variable to change after a consumer group error, or "".
func envVarHint(cause error, q broker.Queue) string {
	switch {
	case isAny(cause, kerr.GroupAuthorizationFailed, kerr.InconsistentGroupProtocol):
		return " (" + q.EnvPrefix + "GROUP)"
	case errors.Is(cause, kerr.InvalidSessionTimeout):
		return " (" + q.EnvPrefix + "SESSION_TIMEOUT)"
	}
	return ""
}

func requestRemedy(cause error) string {
	switch {
	case isAny(cause, kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed):
		return "allow the user to read and write the topic and its dead letters, and to create them if the service declares them"
	case errors.Is(cause, kerr.GroupAuthorizationFailed):
		return "allow the user to read the group, or choose one that it may read"
	case errors.Is(cause, kerr.InvalidSessionTimeout):
		return "keep the session timeout between the cluster's group.min.session.timeout.ms and group.max.session.timeout.ms"
	case errors.Is(cause, kerr.InconsistentGroupProtocol):
		return "the group's other members don't offer the cooperative-sticky assignor, so stop them or choose another group"
	case isAny(cause, kerr.InvalidConfig, kerr.InvalidTopicException):
		return createItYourself
	}
	return ""
}
