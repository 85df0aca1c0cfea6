package servers

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
)

const sqsAccount = "123456789012"

// SQS is an emulator of Amazon SQS: moto or ElasticMQ. A restart would lose its messages, which are in memory, so tests simulate an
// outage by cutting its connections.
type SQS struct {
	// ReportsRetention says that a queue's attributes include its MessageRetentionPeriod, as on SQS.
	ReportsRetention bool

	t       testing.TB
	address string
}

// StartMoto starts moto with no queues. It is slow with thousands of messages, and can lose one that is sent during
// concurrent deletes.
func StartMoto(t testing.TB) *SQS {
	t.Helper()
	program, port := Find(t, "moto_server", ".ci/tools/install moto"), FreePort(t)
	Start(t, Command{
		Path: program, Args: []string{"-H", "127.0.0.1", "-p", strconv.Itoa(port)}, Ready: Listening(Address(port)),
		Env: []string{"AWS_EC2_METADATA_DISABLED=true"},
	})
	return &SQS{ReportsRetention: true, t: t, address: Address(port)}
}

// StartElasticMQ starts ElasticMQ with no queues. It enforces SQS's limits, and can take a chaos run's load.
func StartElasticMQ(t testing.TB) *SQS {
	t.Helper()
	port := FreePort(t)
	command := java(t, "elasticmq",
		"-Drest-sqs.bind-hostname=127.0.0.1", fmt.Sprint("-Drest-sqs.bind-port=", port), "-Dgenerate-node-address=true",
		"-Daws.region=us-east-1", "-Daws.accountId="+sqsAccount, "org.elasticmq.server.Main")
	command.Ready, command.StopSignal = Listening(Address(port)), os.Kill // it has nothing to save
	Start(t, command)

	// The first use of each action loads many classes, which on a busy machine would outlast a test's timeout.
	s := &SQS{t: t, address: Address(port)}
	const queue = "warm-up"
	s.CreateQueue(queue, nil)
	s.call("SendMessage", map[string]any{"QueueUrl": s.URL() + "/" + queue, "MessageBody": "x"}, new(any))
	s.call("ReceiveMessage", map[string]any{"QueueUrl": s.URL() + "/" + queue}, new(any))
	s.Depth(queue)
	return s
}

// Address is the host and port. Clients ignore the addresses in responses, so a test can put a proxy in front.
func (s *SQS) Address() string { return s.address }

// URL is the value for a broker's environment variable, such as EVENTS_URL.
func (s *SQS) URL() string { return "http://" + s.address + "/" + sqsAccount }

// FakeAWS returns environment variables that give a process fake credentials, and keep the AWS SDK from looking for real ones.
func FakeAWS() map[string]string {
	return map[string]string{
		"AWS_ACCESS_KEY_ID": "fake", "AWS_SECRET_ACCESS_KEY": "fake", "AWS_SESSION_TOKEN": "", "AWS_REGION": "us-east-1",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	}
}

// CreateQueue makes one queue, which is FIFO if its name ends in .fifo. A consumer also needs a second queue for its dead letters.
func (s *SQS) CreateQueue(name string, attributes map[string]string) {
	s.t.Helper()
	all := map[string]string{}
	if strings.HasSuffix(name, ".fifo") {
		all["FifoQueue"] = "true"
	}
	maps.Copy(all, attributes)
	s.call("CreateQueue", map[string]any{"QueueName": name, "Attributes": all}, new(any))
}

// RedrivePolicy returns queue attributes that make SQS itself move a message to the deadLetters queue after maxReceives receives.
func (s *SQS) RedrivePolicy(deadLetters string, maxReceives int) map[string]string {
	return map[string]string{"RedrivePolicy": fmt.Sprintf(
		`{"deadLetterTargetArn":"arn:aws:sqs:us-east-1:%s:%s","maxReceiveCount":%d}`, sqsAccount, deadLetters, maxReceives)}
}

// Depth counts a queue's messages, hidden or not.
func (s *SQS) Depth(name string) (depth int) {
	s.t.Helper()
	counts := []string{"ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible", "ApproximateNumberOfMessagesDelayed"}
	var answer struct{ Attributes map[string]json.Number }
	s.call("GetQueueAttributes", map[string]any{"QueueUrl": s.URL() + "/" + name, "AttributeNames": counts}, &answer)
	for _, count := range answer.Attributes {
		n, _ := strconv.Atoi(count.String())
		depth += n
	}
	return depth
}

// call speaks SQS's JSON protocol, which keeps the SDK out of every test that imports this package.
func (s *SQS) call(action string, input, output any) {
	s.t.Helper()
	body, _ := json.Marshal(input)
	request, _ := http.NewRequest(http.MethodPost, "http://"+s.address, bytes.NewReader(body))
	request.Header.Set("Content-Type", "application/x-amz-json-1.0")
	request.Header.Set("X-Amz-Target", "AmazonSQS."+action)
	// Neither server checks the signature, but moto finds the service and the region here.
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=fake/20260101/us-east-1/sqs/aws4_request, SignedHeaders=host, Signature=fake")
	answer, err := send(request, http.StatusOK)
	if err == nil {
		err = json.Unmarshal(answer, output)
	}
	if err != nil {
		s.t.Errorf("SQS: %s: %v", action, err)
	}
}
