package deploy

import (
	"fmt"
	"strings"

	"github.com/resgen/resgen/generator/lazyregexp"
)

var hclEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "${", `\u0024{`, "%{", `\u0025{`, "\n", `\n`, "\r", `\r`, "\t", `\t`)

func hclLiteral(value any) string {
	return literal(value, " = ", func(text string) string { return `"` + hclEscapes.Replace(text) + `"` })
}

// oneLineArgument matches an argument whose value doesn't continue on the next line.
var oneLineArgument = lazyregexp.New(`^( *[\w"$-]+) += (.*[^\[{(])$`)

// alignArguments lines up the equals signs of consecutive arguments, as `terraform fmt` would.
func alignArguments(text string) string {
	lines := strings.Split(text, "\n")
	for start := 0; start < len(lines); start++ {
		var run [][]string
		width := 0
		for _, line := range lines[start:] {
			argument := oneLineArgument.FindStringSubmatch(line)
			if argument == nil {
				break
			}
			run, width = append(run, argument), max(width, len(argument[1]))
		}
		for _, argument := range run {
			lines[start] = fmt.Sprintf("%-*s = %s", width, argument[1], argument[2])
			start++
		}
	}
	return strings.Join(lines, "\n")
}
