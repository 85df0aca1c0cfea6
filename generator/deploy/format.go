package deploy

import (
	"crypto/sha256"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/resgen/resgen/generator/names"
)

// templateFuncs quote values for each file format. Every value that a user wrote must pass through one of them.
var templateFuncs = template.FuncMap{
	"yaml":       strconv.Quote, // every Go escape is valid in YAML
	"bicep":      bicepLiteral,
	"hcl":        hclLiteral,
	"lower":      strings.ToLower,
	"snake":      snakeCase,
	"secretName": secretName,
}

var bicepEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "${", `\${`, "\n", `\n`, "\r", `\r`, "\t", `\t`)

func bicepLiteral(value any) string {
	return literal(value, ": ", func(text string) string { return "'" + bicepEscapes.Replace(text) + "'" })
}

// literal formats a string, an integer, a bool, or a list or map of those, on one line. A map's keys must be identifiers.
func literal(value any, assign string, quote func(string) string) string {
	var items []string
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.String:
		return quote(v.String())
	case reflect.Slice:
		for _, item := range v.Seq2() {
			items = append(items, literal(item.Interface(), assign, quote))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case reflect.Map:
		for key, item := range v.Seq2() {
			items = append(items, key.String()+assign+literal(item.Interface(), assign, quote))
		}
		slices.Sort(items)
		return "{ " + strings.Join(items, ", ") + " }"
	default:
		return fmt.Sprint(value)
	}
}

// secretName turns a variable's name into the name of a Container Apps secret, or of a mounted file.
func secretName(variable string) string { return names.Kebab(strings.ToLower(variable)) }

// dnsLabel converts a name to a DNS label of at most maxLength characters. A truncated one ends in a hash of the
// whole name, so that two long names stay distinct.
func dnsLabel(name string, maxLength int) string {
	name = names.Kebab(name)
	if len(name) <= maxLength {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	suffix := fmt.Sprintf("-%x", sum[:3])
	return strings.TrimRight(name[:maxLength-len(suffix)], "-") + suffix
}

// quantity writes bytes exactly, in the largest binary unit that divides them.
func quantity(bytes float64, units ...string) string {
	size, unit := int64(bytes), 0
	for size > 0 && size%1024 == 0 && unit < len(units)-1 {
		size, unit = size/1024, unit+1
	}
	return strconv.FormatInt(size, 10) + units[unit]
}

func decimal(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }

func seconds(nanoseconds float64) float64 { return nanoseconds / float64(time.Second) }

func roundUp(number float64) int { return int(math.Ceil(number)) }
