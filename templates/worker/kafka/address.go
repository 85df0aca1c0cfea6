package kafka

import (
	"crypto/tls"
	"fmt"
	"net/url"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/resgen/resgen/templates/worker/broker"
)

// maxRequest is in bytes: the server's default socket.request.max.bytes, above which it closes the connection with no
// error.
const maxRequest = 104_857_600

// schemes maps a URL scheme to whether it means TLS. It includes the security protocols that cloud consoles print before
// a host.
var schemes = map[string]bool{"kafka": false, "kafkas": true, "plaintext": false, "sasl_plaintext": false, "ssl": true, "sasl_ssl": true}

func (s Settings) cluster() (Cluster, error) {
	seeds, secure, insecure, valid := parseSeeds(s.URL)
	if !valid {
		return Cluster{}, fmt.Errorf("%sURL is not a list of Kafka servers; write HOST:PORT, or kafkas://HOST:PORT for TLS, "+
			"with commas between, and put credentials in %[1]sUSERNAME and %[1]sPASSWORD", s.EnvPrefix)
	}
	config, err := s.ConfigFor(s.EnvPrefix)
	switch {
	case err != nil:
		return Cluster{}, err
	case insecure && (secure || config != nil):
		return Cluster{}, fmt.Errorf("%sURL names a server without TLS, but another of its servers or one of %[1]sTLS_* asks for TLS; write kafkas:// for each", s.EnvPrefix)
	case secure && config == nil:
		config = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	options := []kgo.Opt{kgo.SeedBrokers(seeds...)}
	if config != nil {
		options = append(options, kgo.DialTLSConfig(config))
	}
	if s.Mechanism+s.Username+s.Password != "" {
		mechanism, err := s.saslMechanism()
		if err != nil {
			return Cluster{}, err
		}
		options = append(options, kgo.SASL(mechanism))
	}
	return Cluster{Options: options, MaxRequest: maxRequest, Redactor: broker.NewRedactor(append(seeds, s.Username, s.Password)...)}, nil
}

// parseSeeds parses a list of bootstrap servers. It also reports whether any scheme means TLS, and whether any means plaintext.
func parseSeeds(list string) (seeds []string, secure, insecure, valid bool) {
	for server := range strings.SplitSeq(list, ",") {
		server = strings.TrimSuffix(strings.TrimSpace(server), "/")
		if scheme, rest, found := strings.Cut(server, "://"); found {
			wantsTLS, known := schemes[strings.ToLower(scheme)]
			if !known {
				return nil, false, false, false
			}
			server, secure, insecure = rest, secure || wantsTLS, insecure || !wantsTLS
		}
		if parsed, err := url.Parse("//" + server); err != nil || parsed.Host != server || parsed.Hostname() == "" || parsed.Port() == "" {
			return nil, false, false, false
		}
		seeds = append(seeds, server)
	}
	return seeds, secure, insecure, true
}

func (s Settings) saslMechanism() (sasl.Mechanism, error) {
	if s.Username == "" || s.Password == "" {
		return nil, fmt.Errorf("SASL needs %sSASL_MECHANISM, %[1]sUSERNAME and %[1]sPASSWORD; set all three or none", s.EnvPrefix)
	}
	switch strings.ToUpper(strings.TrimSpace(s.Mechanism)) {
	case "PLAIN":
		return plain.Auth{User: s.Username, Pass: s.Password}.AsMechanism(), nil
	case "SCRAM-SHA-256":
		return scram.Auth{User: s.Username, Pass: s.Password}.AsSha256Mechanism(), nil
	case "SCRAM-SHA-512":
		return scram.Auth{User: s.Username, Pass: s.Password}.AsSha512Mechanism(), nil
	}
	return nil, fmt.Errorf("%sSASL_MECHANISM must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512", s.EnvPrefix)
}
