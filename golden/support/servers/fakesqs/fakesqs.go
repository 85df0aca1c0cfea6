// Package fakesqs is a fake for SQS's standard queues, for tests that need only Go.
//
// It speaks the JSON protocol, with long polls, visibility timeouts, delays and receive counts. It has no FIFO queues or redrive
// policies, and checks no signature. Other tests check that SQS is called correctly, on the emulators ElasticMQ and moto.
package fakesqs

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Server is one account. Its methods may be called from any goroutine.
type Server struct {
	http    *httptest.Server
	running context.Context

	mu     sync.Mutex // guards the queues' state too
	queues map[string]*queue
}

// Start serves on a free loopback port until the test ends.
func Start(t testing.TB) *Server {
	running, stop := context.WithCancel(context.Background())
	s := &Server{running: running, queues: map[string]*queue{}}
	s.http = httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(func() {
		stop()
		s.http.Close()
	})
	return s
}

// Address is the host and port. No response contains it, so a test can put a proxy in front of the server.
func (s *Server) Address() string { return s.http.Listener.Addr().String() }

// URL is the value for a broker's environment variable, such as EVENTS_URL.
func (s *Server) URL() string { return s.http.URL + "/123456789012" }

// CreateQueue makes one queue. A consumer also needs one for its dead letters.
func (s *Server) CreateQueue(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queues[name] = &queue{changed: sync.NewCond(&s.mu), all: map[string]*message{}}
}

// Depth counts a queue's messages, hidden or not.
func (s *Server) Depth(name string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.queues[name].all)
}

// MissMessages makes every receive on the queue come back empty unless it waits at least minWait. SQS documents that
// a poll with a short wait is sometimes empty while messages remain.
func (s *Server) MissMessages(name string, minWait time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queues[name].minWait = minWait
}

// request has the parameters of every action.
type request struct {
	QueueURL            string `json:"QueueUrl"`
	MessageBody         string
	MessageAttributes   json.RawMessage
	DelaySeconds        int
	MaxNumberOfMessages int
	WaitTimeSeconds     int
	VisibilityTimeout   int
	ReceiptHandle       string
	Entries             []request
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	var input request
	output, errorCode := any(nil), "SerializationException"
	if json.NewDecoder(r.Body).Decode(&input) == nil {
		output, errorCode = s.act(strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AmazonSQS."), input)
	}
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	if errorCode != "" {
		w.WriteHeader(http.StatusBadRequest)
		output = map[string]string{"__type": "com.amazonaws.sqs#" + errorCode}
	}
	_ = json.NewEncoder(w).Encode(output) // the client may be gone
}

func (s *Server) act(action string, input request) (output any, errorCode string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queues[path.Base(input.QueueURL)]
	if q == nil && action != "ListQueues" {
		return nil, "QueueDoesNotExist"
	}
	switch action {
	case "ListQueues":
	case "GetQueueAttributes":
		visible := len(q.visible())
		return map[string]any{"Attributes": map[string]string{
			"ApproximateNumberOfMessages":           strconv.Itoa(visible),
			"ApproximateNumberOfMessagesNotVisible": strconv.Itoa(len(q.all) - visible),
		}}, ""
	case "SendMessage":
		return map[string]string{"MessageId": q.send(input)}, ""
	case "ReceiveMessage":
		if seconds(input.WaitTimeSeconds) < q.minWait {
			break
		}
		wait, cancel := context.WithTimeout(s.running, seconds(input.WaitTimeSeconds))
		defer cancel()
		return map[string]any{"Messages": q.receive(wait, max(input.MaxNumberOfMessages, 1), seconds(input.VisibilityTimeout))}, ""
	case "DeleteMessage":
		if m := q.latest(input.ReceiptHandle); m != nil { // SQS too may answer an old receipt with success
			delete(q.all, m.id)
		}
	case "ChangeMessageVisibility":
		if !q.changeVisibility(input) {
			return nil, "MessageNotInflight"
		}
	case "ChangeMessageVisibilityBatch":
		for _, entry := range input.Entries {
			q.changeVisibility(entry)
		}
	default:
		return nil, "UnsupportedOperation"
	}
	return struct{}{}, ""
}
