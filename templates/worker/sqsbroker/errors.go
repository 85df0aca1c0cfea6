package sqsbroker

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/smithy-go"

	"github.com/resgen/resgen/templates/worker/broker"
)

// SQS's error codes. Many have two spellings: the JSON protocol's, and that of the query protocol before it.
var (
	missingQueue   = []string{"QueueDoesNotExist", "AWS.SimpleQueueService.NonExistentQueue"}
	denied         = []string{"AccessDenied", "AccessDeniedException"}
	badCredentials = []string{"InvalidClientTokenId", "UnrecognizedClientException", "SignatureDoesNotMatch", "InvalidSignatureException"}
	kmsKeyRefused  = []string{
		"KmsAccessDenied", "KMS.AccessDeniedException", "KmsDisabled", "KMS.DisabledException", "KmsNotFound", "KMS.NotFoundException",
	}
	badValue     = []string{"InvalidParameterValue", "InvalidParameterValueException"}
	badContents  = []string{"InvalidMessageContents"}
	staleReceipt = []string{"ReceiptHandleIsInvalid", "MessageNotInflight", "AWS.SimpleQueueService.MessageNotInflight"}
)

// hasCode ignores the namespace that ElasticMQ puts before a code.
func hasCode(err error, codes ...[]string) bool {
	answer, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(slices.Concat(codes...), strings.TrimPrefix(answer.ErrorCode(), "com.amazonaws.sqs#"))
}

// explain redacts an SDK error, and adds advice on the fix if SQS refused the call.
func (c *client) explain(what call, cause error) error {
	err := c.redact.Error(cause)
	var remedy string
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](cause)
	switch {
	case hasCode(cause, missingQueue):
		return broker.Misconfiguredf(
			"the queue %q doesn't exist, or this role may not see it; create it, or check its name and %sURL (%w)", what.queue, c.settings.EnvPrefix, err)
	case hasCode(cause, denied):
		remedy = fmt.Sprintf("allow this role sqs:%s on the queue %q", what.action, what.queue)
	case hasCode(cause, badCredentials):
		remedy = "check the AWS credentials, the region and this machine's clock"
	case hasCode(cause, kmsKeyRefused):
		remedy = fmt.Sprintf("allow this role kms:Decrypt and kms:GenerateDataKey on the key of the queue %q, and check that it is enabled", what.queue)
	case untrusted:
		remedy = "set AWS_CA_BUNDLE to the authority that signed the server's certificate"
	default:
		return err
	}
	_, succeeded := c.succeeded.Load(what)
	return broker.Refusal(err, remedy, succeeded)
}
