// Package names turns a name that a user chose into Go identifiers, folder names and environment variable names.
package names

import (
	"errors"
	"fmt"
	"go/token"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/mod/module"
	"golang.org/x/text/unicode/norm"
)

// maxLength is that of a DNS label (RFC 1035, section 2.3.4), which brokers and Kubernetes also limit names to.
const maxLength = 63

var (
	wellFormed   = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*$`)
	afterAcronym = regexp.MustCompile(`([A-Z]+)([A-Z][a-z]{2})`)
	beforeUpper  = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	word         = regexp.MustCompile(`[A-Za-z0-9]+`)
)

var initialisms = strings.Fields(`acl api aws cdn cpu crm css csv db dns erp gcp grpc html http https iam id ip json jwt kv kyc
	ldap llm mq nats otp pdf rpc sdk sms smtp sql sqs ssh sso tcp tls ttl udp ui uri url uuid vat vm xml`)

// goFolders are folder names that the go command treats specially.
var goFolders = []string{"internal", "testdata", "vendor"}

func words(name string) []string {
	spaced := beforeUpper.ReplaceAllString(afterAcronym.ReplaceAllString(name, "$1 $2"), "$1 $2")
	return word.FindAllString(spaced, -1)
}

// Field returns the exported Go identifier for a name: OrderAPI for "order-api".
func Field(name string) string {
	var field strings.Builder
	for _, w := range words(name) {
		if slices.Contains(initialisms, strings.ToLower(w)) {
			w = strings.ToUpper(w)
		}
		field.WriteString(strings.ToUpper(w[:1]) + w[1:])
	}
	return field.String()
}

// Package returns the name of the Go package and its folder: orderapi for "order-api". Two components of a project can't
// have the same result.
func Package(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// Variable returns a name as it is spelled in environment variables: ORDER_API for "order-api".
func Variable(name string) string { return strings.ToUpper(strings.Join(words(name), "_")) }

// Kebab returns a name in lower case with hyphens: order-api for "OrderAPI".
func Kebab(name string) string { return strings.ToLower(strings.Join(words(name), "-")) }

// CheckProject refuses a name that can't be a folder under cmd/.
func CheckProject(name string) error {
	if strings.Contains(name, "/") && module.CheckPath(name) == nil {
		prefix, _, _ := module.SplitPathVersion(name)
		return fmt.Errorf("%q is a module path; pass it as --module, with a name such as %q",
			name, Kebab(prefix[strings.LastIndex(prefix, "/")+1:]))
	}
	if err := checkShape(name, "service"); err != nil {
		return err
	}
	if lower := strings.ToLower(name); lower == "dev" || slices.Contains(goFolders, lower) {
		return taken(name, "service", "cmd/"+lower+" means something else")
	}
	return nil
}

// CheckComponent refuses a name that can't be a Go package. The noun, such as "client", goes into the suggestion.
func CheckComponent(name, noun string) error {
	if err := checkShape(name, noun); err != nil {
		return err
	}
	switch pkg := Package(name); {
	case token.IsKeyword(pkg):
		return taken(name, noun, pkg+" is a Go keyword")
	case slices.Contains(goFolders, pkg) || slices.Contains([]string{"main", "init", "documentation"}, pkg):
		return taken(name, noun, "Go gives a package named "+pkg+" a special meaning")
	case slices.Contains([]string{"config", "custom", "log", "process", "service"}, pkg):
		return taken(name, noun, "the generated code has its own "+Field(pkg))
	}
	return nil
}

func taken(name, noun, reason string) error {
	return fmt.Errorf("the name %q can't be used, since %s; try %q", name, reason, Kebab(name)+"-"+noun)
}

func checkShape(name, noun string) error {
	switch {
	case name == "":
		return errors.New("the name is empty; give one such as \"my-" + noun + "\"")
	case !wellFormed.MatchString(name):
		return fmt.Errorf("the name %q must start with a letter, and hold only ASCII letters and digits with single - or _ between words; try %q",
			name, suggest(name, noun))
	case len(name) > maxLength:
		return fmt.Errorf("the name %q is longer than %d characters; shorten it", name, maxLength)
	case module.CheckFilePath(Package(name)) != nil:
		return taken(name, noun, "Windows reserves that folder name")
	}
	return nil
}

func suggest(name, noun string) string {
	unaccented := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, norm.NFD.String(name))
	switch plain := Kebab(unaccented); {
	case plain == "":
		return "my-" + noun
	case !wellFormed.MatchString(plain):
		return noun + "-" + plain
	default:
		return plain
	}
}
